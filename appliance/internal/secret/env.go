package secret

import "github.com/ingle-sh/ingle/appliance/internal/store"

// CompleteEnv gives a guest that has only one of AWS's two key variables bound
// the same stand-in in the other, since AWS's tools insist on both.
func CompleteEnv(env map[string]string, bindings map[string]store.SecretBinding) {
	pair := [2]string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"}
	for i, variable := range pair {
		other := pair[1-i]
		if binding, bound := bindings[variable]; bound && env[other] == "" {
			env[other] = binding.StandIn
		}
	}
}
