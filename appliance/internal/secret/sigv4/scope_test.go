package sigv4

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// checkError takes an empty want for no error.
func checkError(t *testing.T, name string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("%s: got %v, want %q", name, err, want)
	}
}

func TestRefusals(t *testing.T) {
	const minting = "real credential"
	for _, tc := range []struct{ service, line, body, header, want string }{
		{"sts", "POST /", "Action=GetCallerIdentity", "", ""},
		{"sts", "POST /", "Version=1&Action=AssumeRole", "Content-Type: text/plain", minting},
		{"sts", "POST /", "Action=GetCallerIdentity&%41ction=Get%53essionToken", "", minting},
		{"sts", "GET /?Action=GetFederationToken", "", "", minting},
		{"sts", "POST /", "x", "Content-Encoding: gzip", "encoded"},
		{"sts", "POST /", strings.Repeat("x", maxFormBytes+1), "", "1 MiB"},
		{"iam", "POST /", "Action=CreateAccessKey", "", minting},
		{"ecr", "POST /", "{}", "X-Amz-Target: AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken", minting},
		{"ecr", "POST /service/S/operation/GetAuthorizationToken", "", "", minting},
		{"codeartifact", "POST //v1/authorization%2Dtoken/?domain=d", "", "", minting},
		{"s3express", "GET /?session", "", "", minting},
		{"s3", "POST /", "Action=AssumeRole", "", minting},
		{"s3", "POST /?delete", "<Delete>100%</Delete>", "", ""},
		{"s3", "GET /b/AssumeRole", "", "", ""},
		{"s3", "GET /?AWSAccessKeyId=STANDIN", "", "", "Version 2"},
		{"s3", "GET /?X-Amz-Credential=x", "", "", "more than one"},
		{"s3", "PUT /b/k", "x", payloadHeader + ": " + signedChunks, "aws-chunked"},
		{"s3", "PUT /b/k", "100001;chunk-signature=" + guestSignature + "\r\n", payloadHeader + ": " + signedChunks, "1 MiB"},
		{"s3", "PUT /b/k", "x", payloadHeader + ": other", "neither"},
		{"transcribe", "POST /", "x", payloadHeader + ": STREAMING-AWS4-HMAC-SHA256-EVENTS", "event stream"},
	} {
		headers := []string{signedBy(tc.service, "host")}
		if tc.header != "" {
			headers = append(headers, tc.header)
		}
		c, out := request(t, strings.Replace(tc.line, " ", " a.test", 1), tc.body, headers...)
		checkError(t, tc.service+" "+tc.line, Scope{}.Sign(c, out, exampleKeys, exampleTime), tc.want)
	}
	c, _ := request(t, "GET a.test/", "", "Authorization: AWS4-ECDSA-P256-SHA256 Credential=STANDIN/20130524/s3/aws4_request")
	checkError(t, "SigV4a", Scope{}.Permits(c), "SigV4a")
	c, _ = request(t, "GET a.test/", "", signedBy("s3", "host"))
	checkError(t, "region", Scope{regions: []string{"eu-west-1"}}.Permits(c), "scope.regions has only eu-west-1")
	checkError(t, "service", Scope{services: []string{"sqs"}}.Permits(c), "scope.services has only sqs")
}

func TestUnsignedCalls(t *testing.T) {
	for _, tc := range []struct{ host, regions, services, want string }{
		{"b.s3.eu-west-1.amazonaws.com", "", "", "/eu-west-1/s3/"},
		{"b.s3-us-west-2.amazonaws.com", "", "", "/us-west-2/s3/"},
		{"iam.amazonaws.com", "", "", "/us-east-1/iam/"},
		{"bedrock-runtime.us-west-2.amazonaws.com", "", "", "/us-west-2/bedrock/"},
		{"minio.test", "Garage", "S3", "/garage/s3/"},
		{"minio.test", "a b", "s3", "not signed"},
		{"s3.eu-west-1.amazonaws.com", "us-east-1", "", "scope.regions"},
	} {
		s, _ := ParseScope(strings.Fields(tc.regions), strings.Fields(tc.services))
		c, out := request(t, "GET "+tc.host+"/", "")
		err := s.Sign(c, out, exampleKeys, exampleTime)
		if got := fmt.Sprint(err, out.Header["Authorization"]); !strings.Contains(got, tc.want) {
			t.Errorf("%+v: got %s", tc, got)
		}
	}
}

func TestIsEndpoint(t *testing.T) {
	for want, names := range map[bool]string{
		true: `sts s3 sqs.us-gov-west-1 a.b.s3.dualstack.eu-west-1 b.s3-accelerate api.ecr.us-east-1 1.ddb.us-east-1 1.s3-control.us-east-1`,
		false: `ec2-1-2-3-4.compute-1 ec2-1-2-3-4.eu-west-1.compute lb.eu-west-1.elb lb.elb.eu-west-1 s3.elb.eu-west-1 s3-1.eu-west-1.elb
			id.execute-api.us-east-1 db.id.us-east-1.rds id.gr7.us-east-1.eks d.us-east-1.es b.s3-website-us-east-1 a.s3-object-lambda.us-east-1`,
	} {
		for name := range strings.FieldsSeq(names) {
			if IsEndpoint(name+".amazonaws.com") != want || IsEndpoint(name+".notamazonaws.com") {
				t.Errorf("%s: want %v", name, want)
			}
		}
	}
}

func TestParseKeys(t *testing.T) {
	for value, want := range map[string]string{
		"id:hush": "", "id:hush:hush": "", "hush": "no secret access key", "id: hush": "space", ":hush": "access key ID",
		"id:hush:": "no session token", `{"a":"hush"}`: "JSON", "ASIAIOSFODNN7EXAMPLE:hush": "temporary access key",
	} {
		keys, err := ParseKeys(value)
		checkError(t, value, err, want)
		if text := fmt.Sprintf("%#v %v", keys, err); strings.Contains(text, "hush") {
			t.Error(text)
		}
	}
}

func FuzzParseKeys(f *testing.F) {
	f.Add("a:b:c")
	f.Fuzz(func(t *testing.T, value string) {
		keys, err := ParseKeys(value)
		if texts := keys.Texts(); err == nil && strings.Join(texts[:min(3, len(texts))], ":") != value {
			t.Errorf("%q reads as %q", value, texts)
		}
	})
}

func FuzzAdmit(f *testing.F) {
	f.Add("b.s3.amazonaws.com", strings.TrimPrefix(signedBy("s3", "host"), "Authorization: "), "a=b")
	f.Add("a.test", "", "X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=a/b/us-east-1/s3/aws4_request")
	s := Scope{regions: []string{"us-east-1"}, services: []string{"s3"}}
	f.Fuzz(func(t *testing.T, host, line, query string) {
		cl, _, err := s.admit(Call{host, http.MethodGet, "/", query, http.Header{"Authorization": {line}}})
		if err == nil && strings.ToLower(cl.region+"/"+cl.service) != "us-east-1/s3" {
			t.Errorf("admitted %+v", cl)
		}
	})
}
