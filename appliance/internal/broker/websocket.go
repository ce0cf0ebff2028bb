package broker

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/redact"
)

// upgrade completes a WebSocket handshake and relays until either side ends.
func (x *exchange) upgrade(out *http.Request, res *http.Response, redactor *redact.Redactor) *refusal {
	up, ok := res.Body.(io.ReadWriteCloser)
	if !ok || !isWebSocket(out.Header) || !isWebSocket(res.Header) {
		return refuse(api.CauseUpstream, "%s switched to a protocol that was not asked for", x.call.Host)
	}
	header := endToEnd(res.Header)
	header.Set("Connection", "Upgrade")
	header.Set("Upgrade", "websocket")

	x.start(res.StatusCode)
	guest, buffered, err := http.NewResponseController(x.w).Hijack()
	if err != nil {
		return refuse(api.CauseProtocol, "a WebSocket needs HTTP/1.1")
	}
	x.hijacked = true
	defer guest.Close()
	defer x.conn.session.onDone(out.Context(), func() {
		hangUp(x.conn)
		hangUp(up)
	})()

	// From here on a failure of either side is just the end of the WebSocket.
	_, _ = buffered.WriteString("HTTP/1.1 101 Switching Protocols\r\n")
	_ = header.Write(buffered)
	_, _ = buffered.WriteString("\r\n")
	_ = buffered.Flush()

	var sending sync.WaitGroup
	sending.Go(func() {
		_, _ = io.Copy(countingWriter{up, &x.entry.sent}, buffered.Reader)
		hangUp(up)
	})
	toGuest := countingWriter{guest, &x.entry.received}
	if redactor == nil {
		_, _ = io.Copy(toGuest, up)
	} else {
		err = redactor.Frames(toGuest, up)
	}
	hangUp(guest)
	hangUp(up)
	sending.Wait()
	if errors.Is(err, redact.ErrFrame) {
		return refuse(api.CauseUpstream, "%s sent %v", x.call.Host, err)
	}
	return nil
}

type countingWriter struct {
	to    io.Writer
	total *atomic.Int64
}

func (c countingWriter) Write(p []byte) (int, error) {
	n, err := c.to.Write(p)
	c.total.Add(int64(n))
	return n, err
}
