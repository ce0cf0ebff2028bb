package divert

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

// sandboxHost matches the host of a sandbox's data routes, or of one of its ports.
var sandboxHost = regexp.MustCompile(`^(boxd|[0-9]{1,5})-([^.]+)\.[^.]*sandbox\.`)

// deliverer sends every request to the appliance, whatever host it names.
type deliverer struct {
	client    *client.Client
	transport http.RoundTripper
	endpoint  *url.URL
	// The program has standIn for key, and tokens that are sealed.
	key, standIn string
	seal         cipher.AEAD
}

func newDeliverer(cfg client.Config) (d *deliverer, err error) {
	// Some clients insist on the vendor's prefix.
	d = &deliverer{key: strings.TrimSpace(cfg.APIKey), standIn: "ss_live_" + api.StandInMark + rand.Text()}
	cfg.WrapTransport = func(transport http.RoundTripper) http.RoundTripper {
		d.transport = transport
		return transport
	}
	if d.client, err = client.New(cfg); err != nil {
		return nil, err
	}
	if d.endpoint, err = url.Parse(strings.TrimSpace(cfg.Endpoint)); err != nil {
		return nil, err
	}
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	d.seal, err = cipher.NewGCMWithRandomNonce(block)
	return d, err
}

func (d *deliverer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	proxy := &httputil.ReverseProxy{Transport: d.transport, FlushInterval: -1, ErrorLog: quiet, ErrorHandler: sendError}
	var kind, sandbox string
	if match := sandboxHost.FindStringSubmatch(hostname(r.Host)); match != nil {
		kind, sandbox = match[1], match[2]
	}
	if port, err := strconv.Atoi(kind); err == nil {
		if proxy.Rewrite, err = d.toPreview(r, sandbox, port); err != nil {
			sendError(w, r, err)
			return
		}
		proxy.ServeHTTP(w, r)
		return
	}

	proxy.Rewrite = func(r *httputil.ProxyRequest) {
		r.SetURL(d.endpoint)
		r.Out.Header.Del("Accept-Encoding")
		d.unmask(r.Out.Header)
		if sandbox != "" {
			r.Out.Header.Set("X-Superserve-Sandbox-Id", sandbox)
		}
	}
	if strings.HasPrefix(r.URL.Path, "/sandboxes") && r.Method == http.MethodPost {
		proxy.ModifyResponse = d.sealToken
	}
	// Clients read no answer until they have sent all of an upload, even one that was refused.
	body := r.Body
	r.Body = io.NopCloser(body)
	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/1 has it
	proxy.ServeHTTP(w, r)
	_, _ = io.Copy(io.Discard, body)
}

// toPreview readdresses a request to a port's preview. It adds no credential,
// since a guest will read it.
func (d *deliverer) toPreview(r *http.Request, sandbox string, port int) (func(*httputil.ProxyRequest), error) {
	preview, err := d.client.GetPreview(r.Context(), sandbox, port)
	if api.HasCode(err, api.CodeNotFound) {
		return nil, api.Errorf(api.CodeNotFound, "port %d of sandbox %s is not published; publish it with the client, or see `ingle preview --help`", port, sandbox)
	}
	if err != nil {
		return nil, err
	}
	origin, err := url.Parse(preview.URL)
	if err != nil {
		return nil, err
	}
	return func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host, r.Out.Host = d.endpoint.Scheme, d.endpoint.Host, origin.Host
		if r.In.Header.Get("Origin") == "https://"+r.In.Host {
			r.Out.Header.Set("Origin", preview.URL)
		}
		// For a program that has the vendor's names written in it.
		const vendorHeader, vendorParam = "X-Superserve-Preview-Token", "superserve_preview_token"
		if token := r.In.Header.Get(vendorHeader); token != "" {
			r.Out.Header.Del(vendorHeader)
			r.Out.Header.Set(api.HeaderPreviewToken, token)
		}
		r.Out.URL.RawQuery = strings.ReplaceAll("&"+r.In.URL.RawQuery, "&"+vendorParam+"=", "&"+api.ParamPreviewToken+"=")[1:]
	}, nil
}

// unmask puts the real key or token in place of the program's. Any other is left as it is.
func (d *deliverer) unmask(header http.Header) {
	if same(header.Get("X-API-Key"), d.standIn) {
		header.Set("X-API-Key", d.key)
	}
	if token := header.Get("X-Access-Token"); token != "" {
		header.Set("X-Access-Token", d.open(token))
	}
	const protocols = "Sec-WebSocket-Protocol"
	if values := header.Values(protocols); len(values) > 0 {
		offers := strings.Split(strings.Join(values, ","), ",")
		for i, offer := range offers {
			if token, ok := strings.CutPrefix(strings.TrimSpace(offer), "token."); ok {
				offers[i] = "token." + d.open(token)
			}
		}
		header.Set(protocols, strings.Join(offers, ","))
	}
}

func (d *deliverer) open(token string) string {
	sealed, _ := base64.RawURLEncoding.DecodeString(token) // what is not base64 does not open
	if plain, err := d.seal.Open(nil, nil, sealed, nil); err == nil {
		return string(plain)
	}
	return token
}

// sealToken seals the access token in a response, if there is one.
func (d *deliverer) sealToken(resp *http.Response) error {
	body, err := io.ReadAll(resp.Body)
	if err = errors.Join(err, resp.Body.Close()); err != nil {
		return err
	}
	var reply struct {
		Token string `json:"access_token"`
	}
	if json.Unmarshal(body, &reply) == nil && reply.Token != "" {
		sealed := base64.RawURLEncoding.AppendEncode(nil, d.seal.Seal(nil, nil, []byte(reply.Token), nil))
		body = bytes.ReplaceAll(body, []byte(reply.Token), sealed)
		resp.ContentLength = int64(len(body))
		resp.Header.Set("Content-Length", strconv.Itoa(len(body)))
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return nil
}

// sendError answers as the vendor would. Its own status is not 503, at which
// clients would send a command again.
func sendError(w http.ResponseWriter, _ *http.Request, err error) {
	reported, ok := errors.AsType[*api.Error](err)
	status := http.StatusBadGateway
	if ok {
		status = reported.Code.Status()
	} else {
		reported = &api.Error{Code: "internal_error", Message: fmt.Sprintf("ingle compat run got no answer from the appliance: %v", err)}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(api.ErrorBody{Error: reported}) // a failure means that the program has left
}
