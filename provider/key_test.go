package provider_test

import (
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

const keyKind = "ingle_api_key"

var (
	oldKey, newKey = api.NewKey(), api.NewKey()
	heldKey        = api.APIKey{ID: objectID, PrincipalID: principalID, APIKeySpec: api.APIKeySpec{Name: "k", Role: api.RoleReadOnly, SHA256: api.KeyDigest(oldKey)}}

	keyless   = attrs{"name": "k", "principal": "ada", "role": "read_only"}
	keyConfig = with(keyless, attrs{"sha256": api.KeyDigest(oldKey)})
	hiddenKey = with(keyless, attrs{"key_wo": string(oldKey), "key_wo_version": 1})
)

func forBob(config attrs) attrs { return with(config, attrs{"principal": "bob"}) }

func keyAppliance(t *testing.T) string {
	return fakeAppliance(t, routes{"/": heldKey, "GET /v1/principals/bob": api.Principal{ID: otherID}})
}

// replacement plans both halves of one, as Terraform does.
func (d *driver) replacement(prior outcome, config attrs) outcome {
	d.t.Helper()
	d.plan(prior, config).replaces(true)
	return d.plan(d.absent(prior.kind), config)
}

func TestWhatReplacesAKey(t *testing.T) {
	endpoint := keyAppliance(t)
	run := func() *driver { return connect(t, endpoint) }
	byDigest := run().create(keyKind, keyConfig).says()
	hidden := run().create(keyKind, hiddenKey).says().has("sha256", nil).has("key_wo", nil)

	run().plan(hidden, with(hiddenKey, attrs{"key_wo": string(newKey), "role": "team_admin"})).says().replaces(false).has("sha256", nil)
	run().plan(hidden, with(hiddenKey, attrs{"key_wo_version": nil})).says().replaces(false)
	run().plan(hidden, keyConfig).says().replaces(false)
	run().plan(byDigest, hiddenKey).says().replaces(false).has("sha256", nil)
	run().plan(byDigest, with(keyless, attrs{"sha256": unknown})).says("not known until apply").replaces(false)

	run().replacement(byDigest, with(keyless, attrs{"sha256": api.KeyDigest(newKey)})).says()
	run().replacement(byDigest, with(keyless, attrs{"key_wo": string(newKey)})).says()
	run().replacement(hidden, with(keyless, attrs{"key_wo": string(newKey), "key_wo_version": 2})).says()
	run().replacement(hidden, with(keyless, attrs{"key_wo": unknown, "key_wo_version": 2})).says()
	run().plan(hidden, forBob(with(hiddenKey, attrs{"key_wo": string(newKey)}))).says("replaced at the same version")

	const twice = "cannot be used twice"
	run().replacement(hidden, with(hiddenKey, attrs{"key_wo_version": 2})).says(twice)
	run().replacement(hidden, forBob(hiddenKey)).says(twice)
	run().replacement(byDigest, forBob(keyConfig)).says(twice)
	tainted := run()
	tainted.read(hidden).says()
	tainted.plan(tainted.absent(keyKind), hiddenKey).says(twice)
}

func TestAKeyThatIsRevokedOrTaken(t *testing.T) {
	for want, config := range map[string]attrs{"will fail. A revoked": keyConfig, "will fail if this is the same key": hiddenKey} {
		state := connect(t, keyAppliance(t)).create(keyKind, config).says()
		d := connect(t, fakeAppliance(t, routes{"/": notFound}))
		d.read(state).isGone()
		d.plan(d.absent(keyKind), config).says("WARNING").says(want)
	}

	renamed := heldKey
	renamed.Name = "other"
	for want, listed := range map[string][]api.APIKey{
		"never accepted again, so bring a new one":       nil,
		"terraform import ingle_api_key.NAME payments/k": {heldKey},
		`in use as API key "other"`:                      {renamed},
	} {
		d := connect(t, fakeAppliance(t, routes{
			"POST /v1/api-keys": &api.Error{Code: api.CodeConflict, Field: "sha256"}, "GET /v1/api-keys": api.Page[api.APIKey]{Items: listed},
		}))
		d.create(keyKind, with(hiddenKey, attrs{"team": "payments"})).says(want)
	}
}

func TestTheProvidersOwnKeyIsWarnedOf(t *testing.T) {
	d := newDriver(t)
	d.configure(attrs{"endpoint": keyAppliance(t), "api_key": string(oldKey) + "\n", "ca_file": ""}, nil)
	state := d.read(d.create(keyKind, hiddenKey).says()).says()
	d.plan(state, with(hiddenKey, attrs{"name": "renamed"})).says()
	d.plan(state, with(hiddenKey, attrs{"expires_at": "2030-01-01T00:00:00Z"})).says("gives it another expiry")
	d.plan(state, with(hiddenKey, attrs{"role": "sandbox_user"})).says("gives it another role")
	d.plan(state, with(keyless, attrs{"key_wo": string(newKey), "key_wo_version": 2})).says("revokes it")
}

func TestKeyValidation(t *testing.T) {
	d := newDriver(t)
	d.validate(keyKind, keyless).says("No attribute specified")
	d.validate(keyKind, with(keyConfig, attrs{"key_wo": string(oldKey)})).says("2 attributes specified")
	d.validate(keyKind, with(keyConfig, attrs{"key_wo_version": 1})).says("cannot be specified when")
	d.validate(keyKind, with(keyConfig, attrs{"role": "admin"})).says("is not a role")
	d.validate(keyKind, with(keyConfig, attrs{"expires_at": "2030-01-01"})).says("not an RFC 3339 time")
	d.validate(keyKind, with(keyless, attrs{"sha256": "abc"})).says("is not a digest")
	for argument, want := range map[string]string{"sha256": "has a key, not its digest", "key_wo": "is not an API key"} {
		if o := d.validate(keyKind, with(keyless, attrs{argument: string(oldKey) + "\n"})).says(want); strings.Contains(o.diags[0].Detail, string(oldKey)) {
			t.Errorf("the refusal of %s quotes the key", argument)
		}
	}
}

func TestTrustValidation(t *testing.T) {
	d := newDriver(t)
	trust := attrs{"name": "t", "principal": "p", "role": "read_only", "issuer": "https://a.test", "audience": "a", "subject": "s"}
	d.validate("ingle_oidc_trust", with(trust, attrs{"issuer": "http://a.test"})).says("is not an https URL")
	d.validate("ingle_oidc_trust", with(trust, attrs{"subject": "*"})).says("would admit anybody")
	d.validate("ingle_oidc_trust", with(trust, attrs{"session_seconds": 59})).says("between 60 and")
}
