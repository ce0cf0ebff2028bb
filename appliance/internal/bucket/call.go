package bucket

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// The kinds of failure that a caller can tell apart.
var (
	ErrNoObject    = errors.New("the object is missing")
	ErrNoBucket    = errors.New("the bucket does not exist; create it, or correct its name")
	ErrDenied      = errors.New("access is denied; check the AWS credentials and what they permit")
	ErrUnreachable = errors.New("object storage does not answer")
)

var errNoCredentials = errors.New("there are no AWS credentials; give the host a role, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")

const maxAttempts = 5

// call repeats a request while it fails for a reason that may pass. The SDK's
// own retries would leave out the reading of a body.
func (b *Client) call(ctx context.Context, verb, key string, request func(context.Context) error) error {
	start := time.Now()
	for attempt := 1; ; attempt++ {
		err := b.attempt(ctx, request)
		if err == nil || codeOf(err) == "NoSuchKey" {
			b.last.Store(nil)
		}
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		passing, err := explain(err)
		if !passing || attempt == maxAttempts || time.Since(start) > b.patience*5/2 {
			err = fmt.Errorf("%s %s: %w", verb, b.URL(key), err)
			if !errors.Is(err, ErrNoObject) {
				b.failures.Add(1)
				b.last.Store(&err)
			}
			return err
		}
		wait := b.patience / 120 << attempt
		select {
		case <-time.After(wait + rand.N(wait/2)):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (b *Client) attempt(ctx context.Context, request func(context.Context) error) error {
	// This ends a transfer that trickles, which is never silent for long.
	ctx, cancel := context.WithTimeout(ctx, 20*b.patience)
	defer cancel()
	// They are cached. Within a request, a failure to get them would pass for the bucket's.
	if _, err := b.credentials.Retrieve(ctx); err != nil {
		return fmt.Errorf("%w (%w)", errNoCredentials, err)
	}
	return request(ctx)
}

// Failures counts the calls that have failed, and returns the last call's error if it was one. A missing object is no failure.
func (b *Client) Failures() (count int64, last error) {
	if p := b.last.Load(); p != nil {
		last = *p
	}
	return b.failures.Load(), last
}

// explain gives the SDK's error a kind and a short text, and says whether another attempt may succeed.
func explain(err error) (passing bool, _ error) {
	if errors.Is(err, errNoCredentials) {
		return false, err
	}
	if send, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
		cause := send.Err
		if inner := errors.Unwrap(cause); inner != nil {
			cause = inner // without the request's URL
		}
		return true, fmt.Errorf("%w (%w)", ErrUnreachable, cause)
	}
	status := 0
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		status = response.HTTPStatusCode()
	}
	refusal, ok := errors.AsType[smithy.APIError](err)
	if _, cut := errors.AsType[net.Error](err); !ok && cut {
		return true, fmt.Errorf("%w (%w)", ErrUnreachable, err)
	} else if !ok {
		return true, err
	}
	code := refusal.ErrorCode()
	switch {
	case code == "NoSuchKey":
		return false, ErrNoObject
	case code == "NoSuchBucket":
		return false, ErrNoBucket
	case code == "PermanentRedirect" || code == "AuthorizationHeaderMalformed":
		return false, fmt.Errorf("the bucket is in another region; set AWS_REGION (%s)", code)
	case code == "AccessDenied" || status == http.StatusUnauthorized || status == http.StatusForbidden:
		return false, fmt.Errorf("%w (%.64q)", ErrDenied, code)
	}
	passing = status < 300 || status >= 500 || status == http.StatusTooManyRequests || code == "RequestTimeout"
	return passing, fmt.Errorf("object storage answered %.64q: %.200q", code, refusal.ErrorMessage())
}

func codeOf(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}

// firstRefusal finds a failure in the answer to a delete, whose status is 200 all the same.
func firstRefusal(failures []types.Error) error {
	for _, f := range failures {
		if code := aws.ToString(f.Code); code != "NoSuchKey" {
			return &smithy.GenericAPIError{Code: code, Message: aws.ToString(f.Message)}
		}
	}
	return nil
}

// impatient makes a transport drop a connection that is silent for a time,
// which finds an outage soon and still lets a slow link finish.
func impatient(t *http.Transport, patience time.Duration) *http.Transport {
	dialer := &net.Dialer{Timeout: patience}
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &watchedConn{conn, patience}, nil
	}
	t.IdleConnTimeout, t.MaxIdleConnsPerHost = patience*3/4, 32
	return t
}

type watchedConn struct {
	net.Conn
	patience time.Duration
}

func (c *watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.patience)) // fails only once closed, as the read then does
	return c.Conn.Read(p)
}

func (c *watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.patience))
	return c.Conn.Write(p)
}
