package client

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/ingle-sh/ingle/appliance/api"
)

// request is one API call.
type request struct {
	method  string
	path    string
	query   url.Values
	header  http.Header
	json    any       // a JSON body
	bytes   []byte    // or a raw one that can be sent again
	stream  io.Reader // or a raw one that cannot
	create  bool      // carries an idempotency key
	once    bool      // must not be repeated once it may have arrived
	patient bool      // as with Config.Patient
}

type onceKey struct{}

// shouldRetry repeats a request that cannot have taken effect, and any request
// that is safe to repeat after a lost connection, a gateway's error or a host's failure.
func shouldRetry(ctx context.Context, resp *http.Response, err error) (bool, error) {
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	repeatable := ctx.Value(onceKey{}) == nil
	if err != nil {
		if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
			return false, nil
		}
		op, ok := errors.AsType[*net.OpError](err)
		_, unsent := errors.AsType[unsentError](err)
		return repeatable || unsent || ok && op.Op == "dial", nil
	}
	fromAppliance := resp.Header.Get(api.HeaderInstallation) != ""
	switch resp.StatusCode {
	case http.StatusTooManyRequests:
		return repeatable && !fromAppliance, nil // send decides about the appliance's own
	case http.StatusServiceUnavailable:
		return repeatable || fromAppliance, nil
	case http.StatusBadGateway, http.StatusGatewayTimeout:
		return repeatable && (!fromAppliance || hostFailed(resp)), nil
	}
	return false, nil
}

// hostFailed reports whether an answer is api.CodeHostFailed, and leaves its body to be read again.
func hostFailed(resp *http.Response) bool {
	raw, reported := readError(resp)
	resp.Body = struct {
		io.Reader
		io.Closer
	}{bytes.NewReader(raw), resp.Body}
	return reported != nil && reported.Code == api.CodeHostFailed
}

// send returns a successful response, whose body the caller closes.
func (c *Client) send(ctx context.Context, r request) (*http.Response, error) {
	if strings.Contains(r.path+"/", "//") {
		return nil, errors.New("the name or ID is empty")
	}
	target := c.base + r.path
	if len(r.query) > 0 {
		target += "?" + r.query.Encode()
	}
	req, err := http.NewRequestWithContext(ctx, r.method, target, r.stream)
	if err != nil {
		return nil, err
	}
	maps.Copy(req.Header, r.header)
	req.Header.Set("User-Agent", c.userAgent)
	if c.team != "" {
		req.Header.Set(api.HeaderTeam, c.team)
	}
	if r.create {
		req.Header.Set(api.HeaderIdempotencyKey, rand.Text())
	}

	var patience time.Duration
	if r.patient || c.patient {
		patience = unavailableFor
	}
	return waitOutRefusals(req, patience, func(req *http.Request) (*http.Response, error) { return c.authorized(req, r) })
}

func (c *Client) attempt(req *http.Request, r request) (*http.Response, error) {
	resp, err := c.transmit(req, r)
	if err != nil {
		if failure, ok := errors.AsType[*url.Error](err); ok && c.fleet != nil {
			failure.URL = r.path // its cause names the endpoint, which need not be the first
		}
		if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
			return nil, fmt.Errorf("%w; set %s to the appliance's CA certificate", err, EnvCAFile)
		}
		return nil, err
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		defer resp.Body.Close()
		return nil, c.responseError(resp)
	}
	return resp, nil
}

func (c *Client) transmit(req *http.Request, r request) (*http.Response, error) {
	if r.stream != nil {
		req.Header.Set("Content-Type", "application/octet-stream")
		req.Header.Set("Expect", "100-continue")
		return c.retrying.HTTPClient.Do(req)
	}
	retryable := &retryablehttp.Request{Request: req}
	body := r.bytes
	if r.json != nil {
		var err error
		if body, err = json.Marshal(r.json); err != nil {
			return nil, err
		}
		req.Header.Set("Content-Type", "application/json")
	} else if body != nil {
		req.Header.Set("Content-Type", "application/octet-stream")
	}
	if body != nil {
		if err := retryable.SetBody(body); err != nil {
			return nil, err
		}
	}
	return c.retrying.Do(retryable)
}

// readError returns the start of a failure's body, and the error in it if that is an appliance's.
func readError(resp *http.Response) (raw []byte, _ *api.Error) {
	raw, _ = io.ReadAll(io.LimitReader(resp.Body, 1<<20)) // a cut body is reported as it is
	var body api.ErrorBody
	if resp.Header.Get(api.HeaderInstallation) != "" && json.Unmarshal(raw, &body) == nil {
		return raw, body.Error
	}
	return raw, nil
}

func (c *Client) responseError(resp *http.Response) error {
	raw, reported := readError(resp)
	if reported != nil {
		return reported
	}
	return fmt.Errorf("%s answered %s, and not as an Ingle appliance does: %.200q", c.Endpoint(), resp.Status, raw)
}

// do sends a request whose response has no body.
func (c *Client) do(ctx context.Context, r request) error {
	resp, err := c.send(ctx, r)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return c.checkOrigin(resp)
}

// open sends a request and returns the body of its response.
func (c *Client) open(ctx context.Context, r request) (io.ReadCloser, error) {
	resp, err := c.send(ctx, r)
	if err != nil {
		return nil, err
	}
	if err := c.checkOrigin(resp); err != nil {
		return nil, errors.Join(err, resp.Body.Close())
	}
	return resp.Body, nil
}

// checkOrigin keeps another server's success from passing for the appliance's.
func (c *Client) checkOrigin(resp *http.Response) error {
	if resp.Header.Get(api.HeaderInstallation) == "" {
		return c.responseError(resp)
	}
	return nil
}

func call[T any](ctx context.Context, c *Client, r request) (*T, error) {
	body, err := c.open(ctx, r)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	out := new(T)
	if err := json.NewDecoder(body).Decode(out); err != nil {
		return nil, fmt.Errorf("read the answer to %s %s: %w", r.method, r.path, err)
	}
	return out, nil
}

// list follows a list's cursors to its end.
func list[T any](ctx context.Context, c *Client, path string, filter url.Values) ([]T, error) {
	all := []T{}
	for cursor := ""; ; {
		got, err := page[T](ctx, c, path, filter, cursor, api.MaxPageSize)
		if err != nil {
			return nil, err
		}
		if all, cursor = append(all, got.Items...), got.NextCursor; cursor == "" {
			return all, nil
		}
	}
}

// page returns one page of a list. cursor is empty for the first, and limit is
// api.DefaultPageSize at zero.
func page[T any](ctx context.Context, c *Client, path string, filter url.Values, cursor string, limit int) (*api.Page[T], error) {
	query := params("cursor", cursor)
	maps.Copy(query, filter)
	if limit != 0 {
		query.Set("limit", strconv.Itoa(limit))
	}
	return call[api.Page[T]](ctx, c, request{method: http.MethodGet, path: path, query: query})
}

const pollEvery = 250 * time.Millisecond

// await polls an object, a long poll at a time, until done accepts it.
func await[T any](ctx context.Context, c *Client, path string, done func(*T) bool) (*T, error) {
	for {
		// A poll is not held while the object's host is lost.
		soonest := time.After(pollEvery)
		got, err := call[T](ctx, c, request{method: http.MethodGet, path: path, query: url.Values{"wait": {"2"}}, patient: true})
		if err != nil || done(got) {
			return got, err
		}
		select {
		case <-soonest:
		case <-ctx.Done():
		}
	}
}

// params builds a query from name and value pairs, leaving out empty values.
func params(pairs ...string) url.Values {
	query := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return query
}
