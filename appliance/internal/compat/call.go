package compat

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

// call is one request. Only the API can tell whether its credential is good.
type call struct {
	*server
	ctx        context.Context
	w          http.ResponseWriter
	r          *http.Request
	credential string
	client     *client.Client
	// ref is the object that the path names.
	ref   string
	query url.Values
}

func (s *server) handler(route route, credential func(*http.Request) (string, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c := &call{server: s, ctx: r.Context(), w: w, r: r, ref: r.PathValue("ref")}
		var err error
		if c.credential, err = credential(r); err == nil {
			c.query, err = parseQuery(r.URL.RawQuery, strings.Fields(route.params))
		}
		if err == nil {
			c.client, err = s.connect(r, c.credential)
		}
		if err == nil {
			err = route.handle(c)
		}
		if err != nil {
			s.sendError(w, r, err)
		}
	}
}

func parseQuery(raw string, params []string) (url.Values, error) {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return nil, api.Invalid("query", "is malformed; percent-encode each value")
	}
	for name, values := range query {
		known := slices.ContainsFunc(params, func(param string) bool {
			return param == name || strings.HasSuffix(param, ".") && strings.HasPrefix(name, param)
		})
		if !known || len(values) > 1 {
			return nil, api.Invalid("query", "%.60q is unknown or repeated; this route takes each of %v once", name, params)
		}
	}
	return query, nil
}

// number returns a query parameter from lo to hi, or absent.
func (c *call) number(name string, lo, hi, absent int) (int, error) {
	if !c.query.Has(name) {
		return absent, nil
	}
	n, err := strconv.Atoi(c.query.Get(name))
	if err != nil || n < lo || n > hi {
		return 0, api.Invalid(name, "%.40q is not usable; give a whole number from %d to %d", c.query.Get(name), lo, hi)
	}
	return n, nil
}

// decode reads a JSON body. An empty one leaves into as it is.
func (c *call) decode(into any) error {
	data, err := io.ReadAll(io.LimitReader(c.r.Body, api.MaxJSONBytes+1))
	switch {
	case err != nil:
		return api.Invalid("body", "did not arrive whole; send it again")
	case len(data) > api.MaxJSONBytes:
		return api.Invalid("body", "is over %d bytes; put large content in a file", api.MaxJSONBytes)
	case len(bytes.TrimSpace(data)) == 0:
		return nil
	}
	return unmarshal(data, into)
}

// unmarshal refuses a field that would be ignored. Its errors never quote a
// value, which may be a secret.
func unmarshal(data []byte, into any) error {
	if !utf8.Valid(data) || !json.Valid(data) {
		return api.Invalid("body", "is not JSON in UTF-8; send one object")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if err == nil {
		return nil
	}
	if name, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return api.Invalid("body", "has the field %.60s, which Ingle cannot honour here; leave it out", name)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return api.Invalid(mismatch.Field, "has a value of the wrong type")
	}
	return api.Invalid("body", "is not a JSON object; send one")
}

// object is a response whose shape is used once.
type object = map[string]any

func (c *call) reply(status int, body any) error {
	c.w.Header().Set("Content-Type", "application/json")
	c.w.WriteHeader(status)
	_, _ = c.w.Write(marshal(body)) // a failure means that the caller has left
	return nil
}

// done sends an empty response, unless there was an error.
func (c *call) done(err error) error {
	if err == nil {
		c.w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// replyWindow sends the part of a list that limit and offset select.
func replyWindow[T any](c *call, all []T) error {
	limit, err := c.number("limit", 1, math.MaxInt32, len(all))
	if err != nil {
		return err
	}
	offset, err := c.number("offset", 0, math.MaxInt32, 0)
	if err != nil {
		return err
	}
	c.w.Header().Set("X-Total-Count", strconv.Itoa(len(all)))
	rest := all[min(offset, len(all)):]
	return c.reply(http.StatusOK, append([]T{}, rest[:min(limit, len(rest))]...))
}

// marshal returns one line of JSON. httpx also ends a line at U+0085, which
// package json leaves as it is.
func marshal(value any) []byte {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // the types of this package always encode
	return bytes.ReplaceAll(bytes.TrimSpace(line.Bytes()), []byte("\u0085"), []byte(`\u0085`))
}

// stamp is a time with six fractional digits, since Python before 3.11 reads only three or six.
type stamp time.Time

func (s stamp) MarshalText() ([]byte, error) {
	return time.Time(s).UTC().AppendFormat(nil, "2006-01-02T15:04:05.000000Z"), nil
}
