package divert

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"
)

const connectWithin = time.Minute

// upstream carries the program's other traffic the way that its own
// environment would have.
type upstream struct {
	proxyFor func(*url.URL) (*url.URL, error)
	// forward serves the requests that come without CONNECT.
	forward http.Handler
}

func newUpstream(env environment) *upstream {
	all := env.either("all_proxy")
	config := httpproxy.Config{
		HTTPProxy: cmp.Or(env.either("http_proxy"), all), HTTPSProxy: cmp.Or(env.either("https_proxy"), all), NoProxy: env.either("no_proxy"),
	}
	u := &upstream{proxyFor: config.ProxyFunc()}
	u.forward = &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.RawQuery = r.In.URL.RawQuery
			for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
				r.Out.Header[name] = r.In.Header[name]
			}
		},
		Transport: &http.Transport{
			Proxy:              func(r *http.Request) (*url.URL, error) { return u.proxyFor(r.URL) },
			DisableCompression: true, IdleConnTimeout: time.Minute,
		},
		FlushInterval: -1, ErrorLog: quiet,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, "ingle compat run: "+err.Error(), http.StatusBadGateway)
		},
	}
	return u
}

// dial connects to a host and port.
func (u *upstream) dial(ctx context.Context, target string) (*bufferedConn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectWithin)
	defer cancel()
	via, err := u.proxyFor(&url.URL{Scheme: "https", Host: target})
	if err != nil {
		return nil, err
	}
	var dialer proxy.Dialer = proxy.Direct
	switch {
	case via == nil:
	case via.Scheme == "http" || via.Scheme == "https":
		return connectThrough(ctx, via, target)
	default:
		if dialer, err = proxy.FromURL(via, proxy.Direct); err != nil {
			return nil, err
		}
	}
	conn, err := dialer.(proxy.ContextDialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return nil, err
	}
	return &bufferedConn{Conn: conn, reader: conn}, nil
}

func connectThrough(ctx context.Context, via *url.URL, target string) (*bufferedConn, error) {
	var dialer proxy.ContextDialer = &net.Dialer{}
	port := "80"
	if via.Scheme == "https" {
		dialer, port = &tls.Dialer{}, "443"
	}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), port)))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if via.User != nil {
		password, _ := via.User.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(via.User.Username()+":"+password)))
	}
	buffer := bufio.NewReader(conn)
	var resp *http.Response
	if err = req.Write(conn); err == nil {
		resp, err = http.ReadResponse(buffer, req) //nolint:bodyclose // its body is the tunnel
	}
	if err == nil && resp.StatusCode/100 != 2 {
		err = fmt.Errorf("the proxy %s answered %s", via.Host, resp.Status)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return afterHeader(conn, buffer), nil
}
