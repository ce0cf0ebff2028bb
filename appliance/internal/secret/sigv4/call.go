package sigv4

import (
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const algorithm = "AWS4-HMAC-SHA256"

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// Call is a request as the guest made it. Path and Query are escaped.
type Call struct {
	Host, Method, Path, Query string
	Header                    http.Header
}

// claim is what a guest's signature says of itself. The signature is not
// verified: the stand-in that it names is the proof, and the key is no secret.
type claim struct {
	region, service string
	headers         []string
	signed          bool
	presigned       bool
}

// parseQuery takes a ';' for an ordinary character, as AWS does. It returns
// what parses even with an error.
func parseQuery(text string) (url.Values, error) {
	return url.ParseQuery(strings.ReplaceAll(text, ";", "%3B"))
}

// Names reports whether the call is signed under an access key ID, in any
// version, so that one that cannot be signed again is told why.
func (c Call) Names(keyID string) bool {
	query, _ := parseQuery(c.Query)
	return strings.HasPrefix(query.Get("X-Amz-Credential"), keyID+"/") || query.Get("AWSAccessKeyId") == keyID ||
		slices.ContainsFunc(c.Header["Authorization"], func(line string) bool {
			return strings.HasPrefix(line, "AWS4-") && strings.Contains(line, "Credential="+keyID+"/") || strings.HasPrefix(line, "AWS "+keyID+":")
		})
}

func parseClaim(header http.Header, query url.Values) (claim, error) {
	scheme, rest, _ := strings.Cut(header.Get("Authorization"), " ")
	inHeader, inQuery := strings.HasPrefix(scheme, "AWS4-"), query.Has("X-Amz-Credential")
	switch {
	case scheme == "AWS" || query.Has("AWSAccessKeyId"):
		return claim{}, errors.New(`it is signed with Signature Version 2; use version 4, as with Config(signature_version="s3v4") in boto3`)
	case inHeader && inQuery, len(header["Authorization"]) > 1, len(query["X-Amz-Credential"]) > 1:
		return claim{}, errors.New("it has more than one signature; send one")
	case inQuery:
		return newClaim(query.Get("X-Amz-Algorithm"), query.Get("X-Amz-Credential"), query.Get("X-Amz-SignedHeaders"), claim{presigned: true})
	case inHeader:
		fields := map[string]string{}
		for _, field := range strings.FieldsFunc(rest, func(r rune) bool { return r == ',' || r == ' ' }) {
			name, value, _ := strings.Cut(field, "=")
			fields[name] = value
		}
		return newClaim(scheme, fields["Credential"], fields["SignedHeaders"], claim{})
	}
	return claim{}, nil
}

// newClaim completes c.
func newClaim(scheme, credential, headers string, c claim) (claim, error) {
	parts := strings.Split(credential, "/")
	switch {
	case strings.HasPrefix(scheme, "AWS4-ECDSA"):
		return claim{}, errors.New("it is signed with SigV4a, which the broker cannot sign again; use a regional endpoint in place of a multi-region one")
	case scheme != algorithm:
		return claim{}, errors.New("its signing algorithm is not " + algorithm)
	// Some S3-compatible servers have no region.
	case len(parts) != 5 || parts[4] != "aws4_request" || parts[2] != "" && !namePattern.MatchString(parts[2]) || !namePattern.MatchString(parts[3]):
		return claim{}, errors.New("its credential is not KEY/DATE/REGION/SERVICE/aws4_request")
	}
	c.signed, c.region, c.service, c.headers = true, parts[2], parts[3], strings.Split(strings.ToLower(headers), ";")
	return c, nil
}

// isS3 reports whether the service signs paths and payloads as S3 does.
func (c claim) isS3() bool {
	return slices.Contains([]string{"s3", "s3express", "s3-outposts", "s3-object-lambda"}, strings.ToLower(c.service))
}
