// Package earlyreply answers an HTTP request whose body may still be arriving.
// The agent and the appliance both refuse uploads part-way.
package earlyreply

import (
	"io"
	"net/http"
	"strconv"
	"time"
)

// linger is how long a sender gets to notice the answer.
const linger = 5 * time.Second

// Send sends a whole response, and then drops the request's body until its
// sender stops. Closing at once would reset the connection, and the sender
// would see that in place of the answer. Write errors mean that it has left.
func Send(w http.ResponseWriter, r *http.Request, status int, body []byte) {
	control := http.NewResponseController(w)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	uploading := r.ContentLength != 0 && r.ProtoMajor == 1 && control.EnableFullDuplex() == nil
	if uploading {
		w.Header().Set("Connection", "close")
	}
	w.WriteHeader(status)
	_, _ = w.Write(body)
	if uploading && control.Flush() == nil && control.SetReadDeadline(time.Now().Add(linger)) == nil {
		_, _ = io.Copy(io.Discard, r.Body)
	}
}
