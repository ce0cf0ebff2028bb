package peer

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"strconv"
)

const (
	pingPath = "/peer/v1/ping"
	// headerClient marks a request as a client's that a host forwards, and has the client's address.
	headerClient    = "Ingle-Peer-Client"
	headerRequestID = "Ingle-Peer-Request-Id"
	headerVisit     = "Ingle-Peer-Visit"
)

// Handle adds a route under /peer/v1/, with a pattern of http.ServeMux. Only
// other hosts reach it: no request that they forward does, whatever its path.
func (n *Network) Handle(pattern string, h http.Handler) { n.routes.Handle(pattern, h) }

// Listener returns a listener whose connections carry only the requests of the fleet's hosts.
func (n *Network) Listener(plain net.Listener) net.Listener { return tls.NewListener(plain, n.tls) }

type (
	ownKey       struct{}
	forwardedKey struct{}
)

// Accept is the outermost handler of Listener, and must be that of no other. It
// answers pings, and marks the rest for Mount and Forwarded.
func (n *Network) Accept(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, forwarded := r.Header[headerClient]; {
		case forwarded:
			origin := Origin{RequestID: r.Header.Get(headerRequestID), Visit: r.Header.Get(headerVisit) == "true"}
			r = r.Clone(context.WithValue(r.Context(), forwardedKey{}, origin))
			r.RemoteAddr = r.Header.Get(headerClient)
			for _, name := range []string{headerClient, headerRequestID, headerVisit} {
				r.Header.Del(name)
			}
			next.ServeHTTP(w, r)
		case r.URL.Path == pingPath:
			w.WriteHeader(http.StatusNoContent)
		default:
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), ownKey{}, true)))
		}
	})
}

// Mount serves the routes of Handle to hosts' own requests, and passes all else to next.
func (n *Network) Mount(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Context().Value(ownKey{}) != nil {
			n.routes.ServeHTTP(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// Origin and the client's address are all that a host takes another's word for.
// It checks the client's credential for itself.
type Origin struct {
	RequestID string
	// Visit says that the request is for a preview, and not for the API.
	Visit bool
}

// mark overwrites whatever the client sent in these headers.
func (o Origin) mark(header http.Header, client string) {
	header.Set(headerClient, client)
	header.Set(headerRequestID, o.RequestID)
	header.Set(headerVisit, strconv.FormatBool(o.Visit))
}

// Forwarded reports whether another host forwarded a request.
func Forwarded(ctx context.Context) (Origin, bool) {
	origin, ok := ctx.Value(forwardedKey{}).(Origin)
	return origin, ok
}
