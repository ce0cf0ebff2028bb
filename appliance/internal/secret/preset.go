package secret

import "github.com/ingle-sh/ingle/appliance/api"

// Presets returns the well-known services, by name.
func Presets() []api.SecretPreset { return []api.SecretPreset{} }
