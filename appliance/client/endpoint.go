package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/ingle-sh/ingle/appliance/api"
)

// endpoints returns the base URLs that cfg names, without repeats.
func (cfg Config) endpoints() ([]string, error) {
	text := cfg.Endpoint
	if len(cfg.Endpoints) > 0 {
		if text != "" {
			return nil, errors.New("both an endpoint and a list of endpoints are set; remove one of the two")
		}
		text = strings.Join(cfg.Endpoints, ",")
	}
	if strings.TrimSpace(text) == "" {
		return nil, fmt.Errorf("no endpoint: set %s to the appliance's URL, such as https://ingle.example.com:7070", EnvEndpoint)
	}
	var bases []string
	given := strings.Split(text, ",")
	for i, endpoint := range given {
		// What is not a URL is not shown, as it may hold a password.
		name := "the endpoint"
		if len(given) > 1 {
			name = fmt.Sprintf("endpoint %d of %d", i+1, len(given))
		}
		u, err := url.Parse(strings.TrimSpace(endpoint))
		if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
			return nil, fmt.Errorf("%s is not a URL of the form https://HOST:PORT", name)
		}
		if u.Scheme == "http" && !isLoopback(u) {
			return nil, fmt.Errorf("endpoint %s would send the API key in clear text; use https://", u)
		}
		if base := strings.TrimRight(u.String(), "/"); !slices.Contains(bases, base) {
			bases = append(bases, base)
		}
	}
	return bases, nil
}

func isLoopback(u *url.URL) bool {
	addr, _ := netip.ParseAddr(u.Hostname()) // a name gives the zero address, which is not loopback
	return addr.IsLoopback() || strings.EqualFold(u.Hostname(), "localhost")
}

// Endpoint returns the base URL that the client has used last, or else its first.
func (c *Client) Endpoint() string {
	if c.fleet == nil {
		return c.base
	}
	c.fleet.mu.Lock()
	defer c.fleet.mu.Unlock()
	return c.fleet.bases[c.fleet.current]
}

// fleet chooses among several endpoints. An endpoint gets a request, and so a
// credential, only if it has just answered as the same installation as all before it.
type fleet struct {
	bases     []string
	next      http.RoundTripper
	userAgent string
	// beat is the head start that an endpoint has over the next, and the unit of every other time here.
	beat time.Duration
	// asking lets callers share a choice, or a check of one endpoint.
	asking singleflight.Group

	mu           sync.Mutex
	current      int
	failed       bool      // current has failed since it was chosen
	heard        time.Time // when current last answered
	installation string
}

// These count beats.
const (
	trustedBeats = 2 // how long an answer vouches for an endpoint
	checkBeats   = 5 // how long one has to answer a check
)

// choose returns the index of the endpoint to send a request to.
func (f *fleet) choose(ctx context.Context) (int, error) {
	f.mu.Lock()
	current, trusted := f.current, !f.failed && time.Since(f.heard) < trustedBeats*f.beat
	f.mu.Unlock()
	if trusted {
		return current, nil
	}
	select {
	case result := <-f.asking.DoChan("", func() (any, error) { return f.race() }):
		chosen, _ := result.Val.(int)
		return chosen, result.Err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// race checks the endpoints in turn, not waiting longer than a beat for any, and
// makes the first that passes current. The current one goes first, or last if it has failed.
func (f *fleet) race() (int, error) {
	f.mu.Lock()
	first := f.current
	if f.failed {
		first++
	}
	f.mu.Unlock()

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	errs, checked := make([]error, len(f.bases)), make(chan int, len(f.bases))
	for started, ended := 0, 0; ended < len(f.bases); {
		var headStart <-chan time.Time
		if started < len(f.bases) {
			go func(i int) {
				errs[i] = f.check(ctx, f.bases[i])
				checked <- i
			}((first + started) % len(f.bases))
			started, headStart = started+1, time.After(f.beat)
		}
		select {
		case <-headStart:
		case i := <-checked:
			if ended++; errs[i] == nil {
				f.mu.Lock()
				defer f.mu.Unlock()
				f.current, f.failed, f.heard = i, false, time.Now()
				return i, nil
			}
		}
	}
	return 0, fmt.Errorf("no endpoint can be used:\n%w", errors.Join(errs...))
}

// check asks an endpoint which installation it is, with no credential.
func (f *fleet) check(ctx context.Context, base string) error {
	ctx, cancel := context.WithTimeout(ctx, checkBeats*f.beat)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, base+"/health", nil)
	if err != nil {
		return err
	}
	req.Header.Set("User-Agent", f.userAgent)
	resp, err := f.next.RoundTrip(req)
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%s: no answer within %s", base, checkBeats*f.beat)
	} else if err != nil {
		return fmt.Errorf("%s: %w", base, err)
	}
	defer resp.Body.Close()
	_, _ = io.Copy(io.Discard, io.LimitReader(resp.Body, 1<<20)) // so that the connection is used again
	if resp.Header.Get(api.HeaderInstallation) == "" {
		return fmt.Errorf("%s answered %s, and not as an Ingle appliance does", base, resp.Status)
	}
	return f.admit(base, resp)
}

// admit refuses an answer from any installation but the first that answered.
func (f *fleet) admit(base string, resp *http.Response) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch got := resp.Header.Get(api.HeaderInstallation); {
	case f.installation == "":
		f.installation = got
	case got != "" && got != f.installation:
		return fmt.Errorf("%s leads to installation %.64q, and not to %.64q, which answered first; give only endpoints of one installation", base, got, f.installation)
	}
	return nil
}

// note records how a request to an endpoint went.
func (f *fleet) note(i int, failed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if i == f.current {
		f.failed, f.heard = f.failed || failed, time.Now()
	}
}
