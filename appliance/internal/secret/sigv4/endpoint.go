package sigv4

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// globalRegion signs requests to endpoints that name no region.
const globalRegion = "us-east-1"

const regionText = `(?:[a-z]{2}|eusc)(?:-[a-z]+){1,2}-\d+`

var (
	regionPattern = regexp.MustCompile(`^` + regionText + `$`)
	s3Pattern     = regexp.MustCompile(`^s3(?:-accelerate|-external-1|(?:-accesspoint|-control)?(?:-fips)?|-(` + regionText + `))$`)

	// sharedServices answer at names with more labels before their own, such as
	// "api.ecr" or "ACCOUNT.ddb", and hand no request to a customer's server.
	sharedServices = []string{
		"ce", "codeartifact", "control-kinesis", "data-kinesis", "ddb", "dynamodb", "ecr", "ecr-public",
		"iot", "lex", "marketplace", "pricing", "s3", "sagemaker", "timestream",
	}

	// signingNames are the services whose host does not show the name to sign with.
	signingNames = map[string]string{
		"bedrock-runtime": "bedrock", "bedrock-agent": "bedrock", "bedrock-agent-runtime": "bedrock",
		"control-kinesis": "kinesis", "data-kinesis": "kinesis", "ddb": "dynamodb", "email": "ses",
	}
)

// endpoint is what a name of the form [PREFIX.]SERVICE[.dualstack][.REGION].amazonaws.com shows.
type endpoint struct {
	service, region string
	prefixed        bool
}

// awsLabels returns the labels of a name that come before AWS's domain.
func awsLabels(name string) ([]string, bool) {
	rest, ok := strings.CutSuffix("."+strings.TrimSuffix(name, ".cn"), ".amazonaws.com")
	return strings.Split(rest, ".")[1:], ok
}

func parseEndpoint(host string) (e endpoint, ok bool) {
	labels, ok := awsLabels(host)
	if n := len(labels); n > 0 && regionPattern.MatchString(labels[n-1]) {
		e.region, labels = labels[n-1], labels[:n-1]
	}
	if n := len(labels); n > 0 && labels[n-1] == "dualstack" {
		labels = labels[:n-1]
	}
	if !ok || len(labels) == 0 {
		return endpoint{}, false
	}
	e.service, e.prefixed = labels[len(labels)-1], len(labels) > 1
	if match := s3Pattern.FindStringSubmatch(e.service); match != nil {
		e.service, e.region = "s3", cmp.Or(e.region, match[1])
	}
	e.service = strings.TrimSuffix(e.service, "-fips")
	return e, true
}

// InAWS reports whether a name is AWS's domain or lies below it.
func InAWS(name string) bool {
	_, ok := awsLabels(name)
	return ok
}

// IsEndpoint reports whether AWS itself answers at a host. At the other names in
// its domain, such as those of EC2, load balancers and API Gateway, any of its
// customers could read the session token and a signed request.
func IsEndpoint(host string) bool {
	e, ok := parseEndpoint(host)
	return ok && (!e.prefixed || slices.Contains(sharedServices, e.service))
}

// HasEndpoints reports whether there are endpoints directly below a domain.
func HasEndpoints(domain string) bool { return IsEndpoint("x." + domain) }
