package client

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

// crowded returns a client of a host that refuses some requests, and then
// answers with the size of the body.
func crowded(t *testing.T, refusals int32, temporary bool) (*Client, *atomic.Int32) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(api.HeaderInstallation, "test")
		var answer any = api.ErrorBody{Error: &api.Error{Code: api.CodeNoCapacity, Message: "no room", Temporary: temporary}}
		if requests.Add(1) <= refusals {
			w.WriteHeader(http.StatusTooManyRequests)
		} else {
			size, _ := io.Copy(io.Discard, r.Body)
			answer = api.FileInfo{Size: size}
		}
		_ = json.NewEncoder(w).Encode(answer)
	}))
	t.Cleanup(server.Close)
	c, err := New(Config{Endpoint: server.URL, APIKey: "key"})
	if err != nil {
		t.Fatal(err)
	}
	return c, &requests
}

func TestAnUploadWaitsOutTemporaryRefusals(t *testing.T) {
	c, requests := crowded(t, 2, true)
	info, err := c.WriteFile(t.Context(), "a", "/file", "", strings.NewReader("whole"))
	if err != nil || info.Size != 5 || requests.Load() != 3 {
		t.Errorf("got %+v and %v after %d requests", info, err, requests.Load())
	}
}

func TestALastingRefusalIsNotRepeated(t *testing.T) {
	c, requests := crowded(t, 1, false)
	if _, err := c.CreateSandbox(t.Context(), api.SandboxSpec{}); !api.HasCode(err, api.CodeNoCapacity) || requests.Load() != 1 {
		t.Errorf("got %v after %d requests", err, requests.Load())
	}
}

func TestTheWaitForRoomEndsWithItsContext(t *testing.T) {
	c, _ := crowded(t, 1000, true)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if _, err := c.CreateSandbox(ctx, api.SandboxSpec{}); !api.HasCode(err, api.CodeNoCapacity) || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
