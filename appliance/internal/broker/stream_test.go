package broker

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/ingle-sh/ingle/appliance/api"
)

func TestGRPC(t *testing.T) {
	for target, want := range map[string]string{"api.test:443": realValue, "plain.test:80": "own"} {
		r := newRig(t, withSecret(allow(anyUse), realValue))
		server, service := grpc.NewServer(), health.NewServer()
		healthpb.RegisterHealthServer(server, service)
		r.serveWeb(func(w http.ResponseWriter, req *http.Request) {
			if got := req.Header.Get("Authorization"); got != "Bearer "+want {
				t.Errorf("the upstream got %q", got)
			}
			server.ServeHTTP(w, req)
		})
		transport, token := insecure.NewCredentials(), want
		if want == realValue {
			transport, token = credentials.NewTLS(r.guestTLS("")), standIn
		}
		conn := must(grpc.NewClient("passthrough:///"+target, grpc.WithTransportCredentials(transport),
			grpc.WithContextDialer(func(_ context.Context, address string) (net.Conn, error) { return r.guestDial(address) })))
		t.Cleanup(func() { hangUp(conn) })
		client, ctx := healthpb.NewHealthClient(conn), metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token)

		if _, err := client.Check(ctx, &healthpb.HealthCheckRequest{Service: "none"}); status.Code(err) != codes.NotFound {
			t.Errorf("%s: an error came as %v", target, err)
		}
		watch := must(client.Watch(ctx, &healthpb.HealthCheckRequest{}))
		for _, state := range []healthpb.HealthCheckResponse_ServingStatus{healthpb.HealthCheckResponse_SERVING, healthpb.HealthCheckResponse_NOT_SERVING} {
			service.SetServingStatus("", state)
			if got := must(watch.Recv()).GetStatus(); got != state {
				t.Errorf("%s: got %v, want %v", target, got, state)
			}
		}

		r.session.Update(allow(api.EgressRule{Host: "*.test", Methods: []string{"GET"}}))
		_, err := client.Check(t.Context(), &healthpb.HealthCheckRequest{})
		if got := status.Convert(err); got.Code() != codes.PermissionDenied || !strings.HasPrefix(got.Message(), "ingle: no egress rule") {
			t.Errorf("%s: a refusal came as %v", target, err)
		}
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// heapWatch discards what is written, and notes the most that the heap held meanwhile.
type heapWatch struct{ written, peak uint64 }

func (h *heapWatch) Write(p []byte) (int, error) {
	const every = 32 << 20
	if h.written/every != (h.written+uint64(len(p)))/every {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		h.peak = max(h.peak, stats.HeapAlloc)
	}
	h.written += uint64(len(p))
	return len(p), nil
}

// checkBodiesStream sends size bytes each way with a secret, and bounds the
// heap of the guest, the broker and the upstream together.
func checkBodiesStream(t *testing.T, protocol string, size int64) {
	r := newRig(t, withSecret(allow(anyUse), realValue))
	r.tcp.patience = 20 * time.Minute
	var up, down heapWatch
	r.serveWeb(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Length", strconv.FormatInt(must(io.Copy(&up, req.Body)), 10))
		_, _ = io.CopyN(w, zeros{}, req.ContentLength)
	}, protocol)
	req := request("PUT", "https://api.test", io.LimitReader(zeros{}, size), bearer)
	req.ContentLength = size
	runtime.GC()
	res, err := r.client(protocol).Transport.RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	got := must(io.Copy(&down, res.Body))
	peak := fmt.Sprintf("%d MiB", max(up.peak, down.peak)>>20)
	if t.Log("the heap held at most", peak); got != size || res.ContentLength != size || max(up.peak, down.peak) > 48<<20 {
		t.Errorf("got %d of %d bytes, with %s of heap", got, res.ContentLength, peak)
	}
}

func TestLargeBodiesTakeConstantMemory(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) { checkBodiesStream(t, protocol, 96<<20) })
}
