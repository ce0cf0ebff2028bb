package api

import _ "embed" // for OpenAPI

// OpenAPI is the OpenAPI 3.0 document of the API, in YAML. The appliance
// serves it at /v1/openapi.yaml.
//
//go:embed openapi.yaml
var OpenAPI []byte
