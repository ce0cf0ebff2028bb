package daemon

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/metrics"
)

// servers answer on an appliance's sockets from before it has started.
type servers struct {
	*door
	sockets  *sockets
	measures *metrics.Metrics
	// failed has the error of a socket that no longer accepts.
	failed chan error

	all     []*http.Server
	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

// serve also keeps the certificates fresh, and reloads them at each hangup.
func serve(sockets *sockets, measures *metrics.Metrics, hangups <-chan os.Signal, log *slog.Logger) *servers {
	s := &servers{door: newDoor(sockets.site, log), sockets: sockets, measures: measures, failed: make(chan error, len(sockets.bound()))}
	for _, socket := range sockets.all {
		s.start(socket, s.door)
	}
	if sockets.metrics != nil {
		mux := http.NewServeMux()
		mux.Handle("GET /metrics", measures.Handler(log))
		mux.HandleFunc(readyPath, s.ready)
		s.start(sockets.metrics, mux)
		log.Info("metrics", "url", sockets.metrics.url()+"/metrics")
	}
	s.life, s.stop = context.WithCancel(context.Background())
	if sockets.certificates != nil {
		s.running.Go(func() { sockets.certificates.keepFresh(s.life, hangups, measures.Certificate, log) })
	}
	return s
}

func (s *servers) start(socket *socket, handler http.Handler) {
	server := &http.Server{
		Handler: handler, BaseContext: socketContext,
		ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 256 << 10,
	}
	s.all = append(s.all, server)
	s.running.Go(func() { s.failed <- server.Serve(socket) })
}

// finishRequests refuses new requests, and waits for those in flight until the
// grace or another signal.
func (s *servers) finishRequests(grace time.Duration) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	s.shut()
	s.log.Info("stopping")
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	s.running.Go(func() {
		// timeout(1) and the like signal a process and then its group, which counts once.
		for began := time.Now(); ctx.Err() == nil; {
			select {
			case <-signals:
				if time.Since(began) > 100*time.Millisecond {
					cancel()
				}
			case <-ctx.Done():
			}
		}
	})
	if !s.drain(ctx) {
		s.log.Warn("ending the requests that are still in flight")
	}
}

// close gives the last answers a moment to leave. It can be repeated.
func (s *servers) close() {
	s.shut()
	s.stop()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	for _, server := range s.all {
		if server.Shutdown(ctx) != nil {
			_ = server.Close() // its listener is closed already
		}
	}
	s.running.Wait()
}
