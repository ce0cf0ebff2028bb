package sigv4

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go/encoding/httpbinding"
)

const (
	timeFormat = "20060102T150405Z"
	// presignedLife bounds a URL that is signed again, since it is used at once.
	presignedLife = 15 * time.Minute
)

// signing is one request's signature in the making.
type signing struct {
	claim
	keys Keys
	now  time.Time
}

// Sign signs out, the request that is sent for c, if the scope permits it. It
// may read and replace the body.
func (s Scope) Sign(c Call, out *http.Request, keys Keys, now time.Time) error {
	cl, query, err := s.admit(c)
	if err != nil {
		return err
	}
	if cl.presigned {
		if err := renew(query, now); err != nil {
			return err
		}
	}
	if err := checkForm(cl, out); err != nil {
		return err
	}
	for _, name := range []string{"Authorization", "X-Amz-Date", "X-Amz-Security-Token"} {
		out.Header.Del(name)
	}
	for _, name := range []string{"Algorithm", "Credential", "Date", "Security-Token", "Signature", "SignedHeaders"} {
		query.Del("X-Amz-" + name)
	}
	out.URL.RawQuery = query.Encode()
	g := signing{claim: cl, keys: keys, now: now.UTC()}
	payload, err := g.payload(out, query)
	if err != nil {
		return err
	}
	if err := g.sign(out, payload); err != nil || payload != signedChunks && payload != signedTrailer {
		return err
	}
	return g.signChunks(out, payload)
}

// renew refuses a presigned URL that has expired, and shortens the life of any other.
func renew(query url.Values, now time.Time) error {
	signed, err := time.Parse(timeFormat, query.Get("X-Amz-Date"))
	seconds, badLife := strconv.ParseUint(cmp.Or(query.Get("X-Amz-Expires"), "900"), 10, 31)
	if err != nil || badLife != nil {
		return errors.New("its presigned URL has no valid X-Amz-Date or X-Amz-Expires")
	}
	life := time.Duration(seconds) * time.Second
	if now.After(signed.Add(life)) {
		return errors.New("its presigned URL has expired; make a new one")
	}
	query.Set("X-Amz-Expires", strconv.Itoa(int(min(life, presignedLife).Seconds())))
	return nil
}

// payload returns what stands for the body in the signature.
func (g signing) payload(out *http.Request, query url.Values) (string, error) {
	declared := out.Header.Get(payloadHeader)
	switch {
	case g.presigned && g.isS3():
		return cmp.Or(query.Get(payloadHeader), declared, unsignedPayload), nil
	case declared != "":
		return declared, nil
	case g.isS3():
		out.Header.Set(payloadHeader, unsignedPayload)
		return unsignedPayload, nil
	}
	return hashBody(out)
}

// sign signs a copy of out, since the signer takes in every header that it sees.
func (g signing) sign(out *http.Request, payload string) error {
	target := *out.URL
	if g.isS3() {
		target.RawPath = escapeSegments(out.URL.EscapedPath())
		out.URL.RawPath = target.RawPath
	} else {
		target.RawPath = normalPath(out.URL.EscapedPath())
		target.Path, _ = url.PathUnescape(target.RawPath) // it came from EscapedPath
	}
	draft := &http.Request{Method: out.Method, URL: &target, Host: out.Host, Header: http.Header{}}
	for name, values := range out.Header {
		if lower := strings.ToLower(name); strings.HasPrefix(lower, "x-amz-") || slices.Contains(g.headers, lower) || !g.signed && lower == "content-type" {
			draft.Header[name] = values
		}
	}
	if slices.Contains(g.headers, "content-length") {
		draft.ContentLength = out.ContentLength
	}
	signer := v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping, o.DisableHeaderHoisting = g.isS3(), true })
	if g.presigned {
		signed, _, err := signer.PresignHTTP(out.Context(), g.keys.credentials, draft, payload, g.service, g.region, g.now)
		if err != nil {
			return fmt.Errorf("presign: %w", err)
		}
		_, out.URL.RawQuery, _ = strings.Cut(signed, "?")
	} else {
		if err := signer.SignHTTP(out.Context(), g.keys.credentials, draft, payload, g.service, g.region, g.now); err != nil {
			return fmt.Errorf("sign: %w", err)
		}
		out.URL.RawQuery = target.RawQuery
		maps.Copy(out.Header, draft.Header)
	}
	out.Host = strings.TrimSuffix(out.Host, ":443") // as it was signed
	return nil
}

func (g signing) signChunks(out *http.Request, payload string) error {
	_, signature, _ := strings.Cut(out.Header.Get("Authorization"), " Signature=")
	seed, err := hex.DecodeString(signature)
	if err != nil || g.presigned || out.Body == nil {
		return errors.New("it announces signed chunks, which need a body and an Authorization header")
	}
	// The first chunk is read now, while a fault can still be told to the guest.
	body := newChunks(out.Body, g, seed, payload)
	if body.err = body.next(); body.err != nil && !errors.Is(body.err, io.EOF) {
		return body.err
	}
	out.Body = body
	return nil
}

// escapeSegments spells a path in the one way that S3 and a signer agree on.
func escapeSegments(escaped string) string {
	segments := strings.Split(escaped, "/")
	for i, segment := range segments {
		decoded, _ := url.PathUnescape(segment) // it came from EscapedPath
		segments[i] = httpbinding.EscapePath(decoded, true)
	}
	return strings.Join(segments, "/")
}

// normalPath returns a path as every service but S3 reads it for the signature.
func normalPath(escaped string) string {
	clean := path.Clean("/" + escaped)
	if clean != "/" && strings.HasSuffix(escaped, "/") {
		clean += "/"
	}
	return clean
}
