package sigv4

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

// The keys, the time and the signatures here are from AWS's published examples.
var (
	exampleKeys, _ = ParseKeys("AKIAIOSFODNN7EXAMPLE:wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY")
	exampleTime    = time.Date(2013, 5, 24, 0, 0, 0, 0, time.UTC)
	guestSignature = strings.Repeat("0", 64)
)

func signedBy(service, headers string) string {
	return "Authorization: AWS4-HMAC-SHA256 Credential=STANDIN/20010101/us-east-1/" + service + "/aws4_request,SignedHeaders=" + headers + ", Signature=" + guestSignature
}

func request(t testing.TB, line, body string, headers ...string) (Call, *http.Request) {
	t.Helper()
	method, target, _ := strings.Cut(line, " ")
	out, err := http.NewRequestWithContext(t.Context(), method, "https://"+target, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	for _, h := range headers {
		name, value, _ := strings.Cut(h, ": ")
		out.Header.Add(name, value)
	}
	return Call{out.URL.Hostname(), method, out.URL.EscapedPath(), out.URL.RawQuery, out.Header.Clone()}, out
}

func checkSigned(t *testing.T, c Call, out *http.Request, keys Keys, now time.Time, want string) {
	t.Helper()
	if err := (Scope{}).Sign(c, out, keys, now); err != nil || !strings.Contains(out.Header.Get("Authorization"), want) {
		t.Errorf("%s: got %q, %v; want %s", out.URL, out.Header.Get("Authorization"), err, want)
	}
}

func TestS3Examples(t *testing.T) {
	for _, tc := range []struct {
		line, body, want string
		headers          []string
	}{
		{"GET /test.txt", "", "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41", []string{"Range: bytes=0-9", "Accept: */*"}},
		{"GET :443/?lifecycle", "", "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543", []string{"X-Amz-Security-Token: the guest's"}},
		{"GET /?prefix=J&max-keys=2", "", "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7", nil},
		{
			"PUT /test$file.text", "Welcome to Amazon S3.", "98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd",
			[]string{"Date: Fri, 24 May 2013 00:00:00 GMT", "X-Amz-Storage-Class: REDUCED_REDUNDANCY"},
		},
	} {
		headers := append(tc.headers, signedBy("s3", "date;host;range"), fmt.Sprintf("%s: %x", payloadHeader, sha256.Sum256([]byte(tc.body))))
		c, out := request(t, strings.Replace(tc.line, " ", " examplebucket.s3.amazonaws.com", 1), tc.body, headers...)
		checkSigned(t, c, out, exampleKeys, exampleTime, tc.want)
	}
}

func TestSuiteExamples(t *testing.T) {
	keys, _ := ParseKeys("AKIDEXAMPLE:wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY")
	now := time.Date(2015, 8, 30, 12, 36, 0, 0, time.UTC)
	for _, path := range []string{"/", "//", "/example/.."} {
		c, out := request(t, "GET example.amazonaws.com"+path, "", signedBy("service", "host"))
		checkSigned(t, c, out, keys, now, "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31")
	}
	c, out := request(t, "POST example.amazonaws.com/", "Param1=value1", signedBy("service", "content-type;host"), "Content-Type: application/x-www-form-urlencoded")
	checkSigned(t, c, out, keys, now, "ff11897932ad3f4e8b18135d722051e5ac45fc38421b1da7b9d196a0fe09473a")
}

func TestPresigned(t *testing.T) {
	const line = "GET examplebucket.s3.amazonaws.com/test.txt?X-Amz-Expires=86400"
	_, out := request(t, line, "")
	g := signing{claim{region: "us-east-1", service: "s3", signed: true, presigned: true}, exampleKeys, exampleTime}
	if err := g.sign(out, unsignedPayload); err != nil || !strings.HasSuffix(out.URL.RawQuery, "=aeeed9bbccd4d02ee5c0109b86d86835f995330da4c265957d157751f604d404") {
		t.Error(out.URL, err)
	}

	c, guest := request(t, line+"&X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=STANDIN%2F20130523%2Fus-east-1%2Fs3%2Faws4_request&X-Amz-Date=20130523T120000Z&X-Amz-SignedHeaders=host&X-Amz-Signature=0", "")
	_, want := request(t, strings.Replace(line, "86400", "900", 1), "")
	if err := g.sign(want, unsignedPayload); err != nil {
		t.Fatal(err)
	}
	if err := (Scope{}).Sign(c, guest, exampleKeys, exampleTime); err != nil || !c.Names("STANDIN") || guest.URL.RawQuery != want.URL.RawQuery {
		t.Error(guest.URL, err)
	}
	checkError(t, "late", Scope{}.Sign(c, guest, exampleKeys, exampleTime.Add(13*time.Hour)), "expired")
}

func exampleChunks(first, second, last, tail string) string {
	const format = "10000;chunk-signature=%s\r\n%s\r\n400;chunk-signature=%s\r\n%s\r\n0;chunk-signature=%s\r\n%s"
	return fmt.Sprintf(format, first, strings.Repeat("a", 65536), second, strings.Repeat("a", 1024), last, tail)
}

func TestChunkedExamples(t *testing.T) {
	check := func(tail, seed, want string, headers ...string) {
		t.Helper()
		headers = append(headers, "Content-Encoding: aws-chunked", "X-Amz-Decoded-Content-Length: 66560", "X-Amz-Storage-Class: REDUCED_REDUNDANCY")
		c, out := request(t, "PUT s3.amazonaws.com/examplebucket/chunkObject.txt", exampleChunks(guestSignature, guestSignature, guestSignature, tail), headers...)
		out.Body = io.NopCloser(iotest.OneByteReader(out.Body))
		checkSigned(t, c, out, exampleKeys, exampleTime, seed)
		if got, err := io.ReadAll(out.Body); err != nil || string(got) != want {
			t.Errorf("got a body that ends %q, %v", got[max(0, len(got)-250):], err)
		}
	}
	check("\r\n", "4f232c4386841ef735655705268965c44a0e4690baa4adea153f7db9fa80a0a9", exampleChunks(
		"ad80c730a21e5b8d04586a2213dd63b9a0e99e0e2307b0ade35a65485a288648",
		"0055627c9e194cb4542bae2aa5492e3c1575bbb81b612b7d234b86a503ef5497",
		"b6c6ea8a5354eaf15b3cb7646744f4275b71ea724fed81ceb9323e279d449df9", "\r\n",
	), signedBy("s3", "content-encoding;content-length"), payloadHeader+": "+signedChunks)
	for _, end := range []string{"\r\n", "\n\r\n", "\n"} {
		trailer := "x-amz-checksum-crc32c:sOO8/Q==" + end + trailerSignature
		check(trailer+guestSignature+"\r\n\r\n", "106e2a8a18243abcf37539882f36619c00e2dfc72633413f02d3b74544bfeb8e", exampleChunks(
			"b474d8862b1487a5145d686f57f013e54db672cee1c953b3010fb58501ef5aa2",
			"1c1344b170168f8e65b41376b44b20fe354e373826ccbbe2c1d40a8cae51e5c7",
			"2ca2aba2005185cf7159c6277faf83795951dd77a3a99e6e65d5c9f85863f992",
			trailer+"d81f82fc3505edab99d459891051a732e8730629a2e4a59689829ca17fe2e435\r\n\r\n",
		), signedBy("s3", "content-encoding"), payloadHeader+": "+signedTrailer, "X-Amz-Trailer: x-amz-checksum-crc32c")
	}
}

func TestDeclaredPayloadsAreNotRead(t *testing.T) {
	keys, _ := ParseKeys("id:key:token")
	for _, mode := range []string{unsignedPayload, unsignedTrailer, guestSignature} {
		c, out := request(t, "PUT s3.amazonaws.com/b/k", "body", signedBy("s3", "host"), payloadHeader+": "+mode)
		out.Body = io.NopCloser(iotest.ErrReader(io.ErrClosedPipe))
		checkSigned(t, c, out, keys, exampleTime, "host;x-amz-content-sha256;x-amz-date;x-amz-security-token,")
	}
}

func TestHashBody(t *testing.T) {
	for _, size := range []int{0, 1, maxMemoryBytes, 3 * maxMemoryBytes} {
		body := bytes.Repeat([]byte("x"), size)
		out := &http.Request{Body: io.NopCloser(bytes.NewReader(body)), ContentLength: -1}
		sum, err := hashBody(out)
		kept, _ := io.ReadAll(out.Body)
		if err != nil || sum != fmt.Sprintf("%x", sha256.Sum256(body)) || !bytes.Equal(kept, body) || out.ContentLength != int64(size) || out.Body.Close() != nil {
			t.Errorf("%d bytes: got %d, %v", size, len(kept), err)
		}
	}
	_, _, err := spool(bytes.NewReader(make([]byte, maxHashedBytes+1)))
	checkError(t, "long", err, "64 MiB")
}

func FuzzChunks(f *testing.F) {
	chunk := ";chunk-signature=" + guestSignature + "\r\n"
	f.Add("1"+chunk+"a\r\n0"+chunk+"\r\n", false)
	f.Add("0"+chunk+"a:b\r\n"+trailerSignature+guestSignature+"\r\n\r\n", true)
	f.Fuzz(func(t *testing.T, body string, trailed bool) {
		c := newChunks(io.NopCloser(strings.NewReader(body)), signing{keys: exampleKeys}, nil, signedChunks)
		c.trailed = trailed
		if got, err := io.ReadAll(c); len(got) > len(body) || err == nil && len(got) != len(body) {
			t.Errorf("%d bytes became %d", len(body), len(got))
		}
	})
}
