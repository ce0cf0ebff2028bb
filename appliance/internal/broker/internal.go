package broker

import (
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
	"github.com/ingle-sh/ingle/appliance/internal/secret"
)

// InternalHost is the name at which a guest reaches the broker itself. A
// request for /SECRET/PATH there becomes one for PATH to the secret's host,
// over TLS and with the secret. /SECRET@HOST/PATH picks among its hosts.
const InternalHost = "broker.internal"

// route returns the call that a call to InternalHost stands for, and any other as it is.
func (g Grants) route(c call) (call, *refusal) {
	if c.Host != InternalHost {
		return c, nil
	}
	first, rest, _ := strings.Cut(strings.TrimPrefix(c.Path, "/"), "/")
	ref, host, hasHost := strings.Cut(first, "@")
	i := slices.IndexFunc(g.Secrets, func(s secret.Grant) bool { return s.Name == ref || s.ID == ref })
	if i < 0 {
		i = slices.IndexFunc(g.Secrets, func(s secret.Grant) bool { return s.Variable == ref })
	}
	if i < 0 {
		return c, refuse(api.CauseSecret, "the path does not start with a secret of this sandbox; ask for http://%s/SECRET/PATH, where SECRET is the name of a bound secret or of its variable", InternalHost)
	}
	grant := g.Secrets[i]
	if fromWebPage(c.Header) && !slices.ContainsFunc(c.Marks(), func(mark string) bool { return strings.HasSuffix(grant.StandIn, mark) }) {
		return c, refuse(api.CauseSecret, "the request comes from a web page, which can use secret %s only by sending its stand-in", grant.Name).about(grant.ID)
	}
	d, ok := grant.Home()
	if hasHost {
		t, err := egress.ParseTarget("", host)
		d = egress.Destination{Host: t.Host.Name, Port: t.Port}
		if d.Port == 0 {
			d.Port = 443
		}
		ok = err == nil && !t.Host.Wildcard && d.Host != "" && grant.Covers(d)
	}
	if !ok {
		return c, refuse(api.CauseSecret, "secret %s is for %s; name one such host, as in http://%s/%[1]s@HOST/PATH",
			grant.Name, strings.Join(grant.Hosts(), ", "), InternalHost).about(grant.ID)
	}
	c.Destination, c.Path, c.secure, c.named = d, "/"+rest, true, grant.ID
	return c, nil
}

// fromWebPage reports whether a browser has marked a request as another site's.
func fromWebPage(header http.Header) bool {
	return slices.ContainsFunc(slices.Concat(header["Origin"], header["Referer"]), func(from string) bool {
		u, err := url.Parse(from)
		return err != nil || u.Hostname() != InternalHost
	})
}

// authority returns the Host of a request to d over TLS.
func authority(d egress.Destination) string {
	if d.Port == 443 {
		return d.Host
	}
	return net.JoinHostPort(d.Host, strconv.Itoa(int(d.Port)))
}

// keepInternal points a response's redirects and links to its own host at
// InternalHost, so that the caller can follow them.
func (x *exchange) keepInternal(header http.Header) {
	first, _, _ := strings.Cut(strings.TrimPrefix(x.r.URL.EscapedPath(), "/"), "/")
	outside, inside := "https://"+authority(x.call.Destination)+"/", "http://"+InternalHost+"/"+first+"/"
	for i, location := range header["Location"] {
		if strings.HasPrefix(location, "/") && !strings.HasPrefix(location, "//") {
			location = outside + location[1:]
		}
		if path, ok := strings.CutPrefix(location, outside); ok {
			header["Location"][i] = inside + path
		}
	}
	for i, links := range header["Link"] {
		header["Link"][i] = strings.ReplaceAll(links, "<"+outside, "<"+inside)
	}
}
