package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/labstack/echo/v4"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// call is a request from a known caller.
type call struct {
	echo.Context
	ctx    context.Context
	caller store.Caller
	team   string
	ref    string
	query  url.Values
	entry  *callEntry
}

func newCall(c echo.Context, caller store.Caller, entry *callEntry) (call, error) {
	query, err := url.ParseQuery(c.Request().URL.RawQuery)
	if err != nil {
		return call{}, api.Invalid("query", "%s; percent-encode each value", clip(err.Error()))
	}
	return call{Context: c, ctx: c.Request().Context(), caller: caller, team: caller.TeamID, ref: refOf(c), query: query, entry: entry}, nil
}

// refOf returns the name or ID in a request's path. Echo leaves it as it was
// sent if the path has escapes that it need not have, as an e-mail address may.
func refOf(c echo.Context) string {
	ref := c.Param("ref")
	if plain, err := url.PathUnescape(ref); err == nil && c.Request().URL.RawPath != "" {
		return plain
	}
	return ref
}

// checkQuery refuses a parameter that is not among params.
func (c call) checkQuery(params []string) error {
	for name, values := range c.query {
		known := slices.ContainsFunc(params, func(param string) bool {
			return param == name || strings.HasSuffix(param, ".") && strings.HasPrefix(name, param)
		})
		if !known {
			return api.Invalid(clip(name), "is not a parameter of this route; remove it. It takes: %v", params)
		}
		if len(values) > 1 {
			return api.Invalid(clip(name), "is given more than once; give it once")
		}
	}
	_, err := c.wait()
	return err
}

// number returns a query parameter from lo to hi, or absent.
func (c call) number(name string, lo, hi, absent int64) (int64, error) {
	if !c.query.Has(name) {
		return absent, nil
	}
	n, err := strconv.ParseInt(c.query.Get(name), 10, 64)
	if err != nil || n < lo || n > hi {
		return 0, api.Invalid(name, "%q is not usable; give a whole number from %d to %d", clip(c.query.Get(name)), lo, hi)
	}
	return n, nil
}

func (c call) flag(name string) (bool, error) {
	if value := c.query.Get(name); c.query.Has(name) && value != "true" && value != "false" {
		return false, api.Invalid(name, "%q is not usable; give true or false", clip(value))
	}
	return c.query.Get(name) == "true", nil
}

func (c call) wait() (time.Duration, error) {
	seconds, err := c.number("wait", 0, api.MaxWaitSeconds, 0)
	return time.Duration(seconds) * time.Second, err
}

func (c call) page() (store.Page, error) {
	limit, err := c.number("limit", 1, api.MaxPageSize, api.DefaultPageSize)
	return store.Page{After: c.query.Get("cursor"), Limit: int(limit)}, err
}

// upload is a request's body. It keeps its own error, which a consumer such as
// a guest's agent would report as its failure.
type upload struct {
	ctx  context.Context
	body io.Reader
	err  atomic.Pointer[error]
}

func (c call) upload(limit int64) (*upload, error) {
	if c.Request().ContentLength > limit {
		return nil, &http.MaxBytesError{Limit: limit}
	}
	return &upload{ctx: c.ctx, body: http.MaxBytesReader(c.Response().Writer, c.Request().Body, limit)}, nil
}

// Read fails once the call has lost its right. A write that has begun is finished
// whatever becomes of its context, so a body that is held back must not start one.
func (u *upload) Read(p []byte) (int, error) {
	n, err := u.body.Read(p)
	if refusal := refusalOf(u.ctx); refusal != nil {
		n, err = 0, refusal
	}
	if err != nil && !errors.Is(err, io.EOF) {
		u.err.Store(&err)
	}
	return n, err
}

// blame returns the body's error, if it had one, in place of a consumer's.
func (u *upload) blame(consumer error) error {
	own := u.err.Load()
	if own == nil || consumer == nil {
		return consumer
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](*own); tooLarge {
		return *own
	}
	return cmp.Or[error](refusalOf(u.ctx), api.Invalid("body", "did not arrive whole (%v); send it again", *own))
}

func (c call) bytes(limit int64) ([]byte, error) {
	body, err := c.upload(limit)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(body)
	return data, body.blame(err)
}

// decode reads a JSON body strictly. Its errors never quote a value, which may be a secret.
func (c call) decode(into any) error {
	data, err := c.bytes(api.MaxJSONBytes)
	if err != nil {
		return err
	}
	if !utf8.Valid(data) {
		return api.Invalid("body", "is not UTF-8; encode it as UTF-8")
	}
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	if !bytes.HasPrefix(data, []byte("{")) {
		return api.Invalid("body", "is not a JSON object; send one, such as {}")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return explainJSON(err)
	}
	if decoder.InputOffset() < int64(len(data)) {
		return api.Invalid("body", "has text after the JSON object; send exactly one")
	}
	return nil
}

func explainJSON(err error) error {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		// The path also names the Go structs that are embedded along it.
		path := slices.DeleteFunc(strings.Split(mismatch.Field, "."), func(name string) bool {
			return name == "" || unicode.IsUpper(rune(name[0]))
		})
		want := map[reflect.Kind]string{
			reflect.String: "a string", reflect.Int: "a whole number", reflect.Float64: "a number", reflect.Bool: "true or false", reflect.Slice: "a list",
		}[mismatch.Type.Kind()]
		if want == "" {
			want = "an object"
		}
		got, _, _ := strings.Cut(mismatch.Value, " ")
		return api.Invalid(strings.Join(path, "."), "has a JSON %s; use %s there", got, want)
	}
	if quoted, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return api.Invalid(clip(strings.Trim(quoted, `"`)), "is not a field of this request; remove it, or see /v1/openapi.yaml for its name")
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return api.Invalid("body", "is not valid JSON; correct it at byte %d", syntax.Offset)
	}
	return api.Invalid("body", "is not valid JSON; check that it is complete")
}

// reply sends a result as JSON, unless there was an error.
func (c call) reply(result any, err error) error {
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, result)
}

// done sends an empty response, unless there was an error.
func (c call) done(err error) error {
	if err != nil {
		return err
	}
	return c.NoContent(http.StatusNoContent)
}

// stream sends and closes a body, unless there was an error.
func (c call) stream(contentType string) func(io.ReadCloser, error) error {
	return func(body io.ReadCloser, err error) error {
		if err != nil {
			return err
		}
		defer body.Close()
		c.Response().Header().Set(echo.HeaderContentType, contentType)
		c.Response().WriteHeader(http.StatusOK)
		_, err = io.CopyBuffer(c.Response(), struct{ io.Reader }{body}, make([]byte, 256<<10))
		return err
	}
}
