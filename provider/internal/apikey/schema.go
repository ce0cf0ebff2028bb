package apikey

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
	"github.com/ingle-sh/ingle/provider/internal/principal"
)

func kind() lifecycle.Kind {
	return lifecycle.Kind{
		Type:        "ingle_api_key",
		Noun:        "API key",
		Scope:       lifecycle.Owned,
		Precious:    true,
		Description: "Gives a principal's key a role. The appliance is sent only the key's digest, and the state never has the key.",
		Attributes: principal.With("key", map[string]schema.Attribute{
			"role": principal.Role(),
			"expires_at": schema.StringAttribute{
				Optional:            true,
				MarkdownDescription: "When the key stops working, in RFC 3339. Unset means never. Changes in place, even once it has passed.",
				Validators:          check.Text("must be a time", checkExpiry),
			},
			"sha256": schema.StringAttribute{
				Optional: true, Computed: true,
				MarkdownDescription: "The digest that `ingle key generate` prints beside a key. Set this or `key_wo`. Another digest replaces the resource.",
				Validators:          append(check.Text("must be a digest", checkDigest), stringvalidator.ExactlyOneOf(path.MatchRoot("key_wo"))),
			},
			"key_wo": schema.StringAttribute{
				Optional: true, Sensitive: true, WriteOnly: true,
				MarkdownDescription: "The key itself. Terraform stores neither it nor its digest, and so cannot see it change: change `key_wo_version` with it.",
				Validators:          check.Text("must be an API key", func(key string) error { return api.CheckKey("key_wo", api.SecretValue(key)) }),
			},
			"key_wo_version": schema.Int64Attribute{
				Optional:            true,
				MarkdownDescription: "Another number replaces the resource with the key that `key_wo` has now.",
				Validators:          []validator.Int64{int64validator.ConflictsWith(path.MatchRoot("sha256"))},
			},
		}),
	}
}

func checkExpiry(at string) error {
	if _, err := time.Parse(time.RFC3339, at); err != nil {
		return fmt.Errorf("expires_at: %q is not an RFC 3339 time, such as 2030-01-31T00:00:00Z; leave it out for never", at)
	}
	return nil
}

var digestPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

// checkDigest does not quote what it refuses, which may be a key.
func checkDigest(digest string) error {
	switch {
	case strings.Contains(digest, api.KeyPrefix):
		return errors.New("sha256: has a key, not its digest; since others may have seen that key, run `ingle key generate` again and give only the digest")
	case !digestPattern.MatchString(digest):
		return errors.New("sha256: is not a digest; give the 64 lower-case hexadecimal digits that `ingle key generate` prints")
	}
	return nil
}
