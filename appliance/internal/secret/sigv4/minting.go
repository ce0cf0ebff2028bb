package sigv4

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

const maxFormBytes = 1 << 20

// mintingPattern matches the actions whose purpose is to give the caller a
// credential, or to install one that it chose. It cannot be complete.
var mintingPattern = regexp.MustCompile(`(?i)^(` + strings.Join([]string{
	// STS
	`AssumeRole\w*`, "AssumeRoot", "GetSessionToken", "GetFederationToken", "GetDelegatedAccessToken",
	"GetWebIdentityToken", "GetServiceBearerToken",
	// IAM
	"CreateAccessKey", "(Create|Update)LoginProfile", "(Create|Reset)ServiceSpecificCredential",
	"UploadSSHPublicKey", "UploadSigningCertificate",
	// ECR, Cognito, Redshift, Lake Formation, EMR, Lightsail, Systems Manager
	"GetAuthorizationToken", "GetCredentialsForIdentity", "GetOpenIdTokenForDeveloperIdentity",
	"GetClusterCredentials(WithIAM)?", `GetTemporary\w+Credentials`, "GetClusterSessionCredentials",
	"CreateBucketAccessKey", "CreateContainerServiceRegistryLogin", "GetAccessToken", "CreateActivation",
}, "|") + `)$`)

// mintingPaths are such actions of REST services, by signing name.
var mintingPaths = []struct {
	service, action string
	path            *regexp.Regexp
}{
	{"codeartifact", "GetAuthorizationToken", regexp.MustCompile(`^/v1/authorization-token$`)},
	{"eks-auth", "AssumeRoleForPodIdentity", regexp.MustCompile(`/assume-role-for-pod-identity$`)},
	{"s3", "GetDataAccess", regexp.MustCompile(`^/v20180820/accessgrantsinstance/dataaccess$`)},
	{"s3", "MinIO's admin API", regexp.MustCompile(`^/minio/admin/v\d+/`)},
}

// formServices have such actions and take the action in a form body.
var formServices = []string{"sts", "iam", "redshift"}

func errMinting(action string) error {
	return fmt.Errorf("%.60s can give the sandbox a real credential; make that call outside, and store its result as a secret", action)
}

func checkPurpose(c Call, cl claim, query url.Values) error {
	service := strings.ToLower(cl.service)
	decoded, _ := url.PathUnescape(c.Path) // the broker sends no path that does not decode
	decoded = path.Clean(decoded)
	for _, m := range mintingPaths {
		if m.service == service && m.path.MatchString(strings.ToLower(decoded)) {
			return errMinting(m.action)
		}
	}
	if cl.isS3() && query.Has("session") {
		return errMinting("CreateSession")
	}
	actions := actionsIn(query)
	for _, line := range c.Header["X-Amz-Target"] {
		for target := range strings.SplitSeq(line, ",") {
			actions = append(actions, target[strings.LastIndexAny(target, ".#")+1:])
		}
	}
	if !cl.isS3() && service != "execute-api" {
		actions = append(actions, path.Base(decoded)) // as in /service/NAME/operation/ACTION
	}
	if service == "redshift-serverless" && slices.Contains(actions, "GetCredentials") {
		return errMinting("GetCredentials")
	}
	return checkActions(actions)
}

func actionsIn(values url.Values) (actions []string) {
	for name, list := range values {
		if name = strings.TrimSpace(name); strings.EqualFold(name, "Action") || strings.EqualFold(name, "Operation") {
			actions = append(actions, list...)
		}
	}
	return actions
}

func checkActions(actions []string) error {
	for _, action := range actions {
		if action = strings.TrimSpace(action); mintingPattern.MatchString(action) {
			return errMinting(action)
		}
	}
	return nil
}

// checkForm looks for an action in the body, whatever its Content-Type says, and
// puts the body back. S3-compatible servers take STS's actions at their root.
func checkForm(cl claim, out *http.Request) error {
	atRoot := cl.isS3() && out.Method == http.MethodPost && path.Clean(out.URL.Path) == "/" && !out.URL.Query().Has("delete")
	if out.Body == nil || !atRoot && !slices.Contains(formServices, strings.ToLower(cl.service)) {
		return nil
	}
	if len(out.Header["Content-Encoding"]) > 0 || strings.HasPrefix(out.Header.Get(payloadHeader), "STREAMING-") ||
		strings.Contains(strings.ToLower(strings.Join(out.Header["Content-Type"], ",")), "multipart/") {
		return errors.New("its body is encoded, which could hide its action; send a plain form")
	}
	body, err := io.ReadAll(io.LimitReader(out.Body, maxFormBytes+1))
	if err != nil {
		return errBody
	}
	if len(body) > maxFormBytes {
		return fmt.Errorf("its body is over the %d MiB that the broker reads to find its action", maxFormBytes>>20)
	}
	out.Body = io.NopCloser(bytes.NewReader(body))
	form, err := url.ParseQuery(strings.ReplaceAll(string(body), ";", "&"))
	if err != nil {
		return errors.New("its body is not a valid form, which could hide its action")
	}
	return checkActions(actionsIn(form))
}
