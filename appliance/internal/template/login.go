package template

import (
	"context"
	"fmt"
	"strings"
	"unicode"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/image"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const (
	maxUsernameBytes = 256
	maxPasswordBytes = 16 << 10
)

// setLogin stores, keeps or drops a template's registry password, as a spec asks.
func (s *Service) setLogin(t *store.Template, spec api.TemplateSpec) error {
	auth := spec.RegistryAuth
	if auth == nil {
		if t.SealedPassword != nil {
			t.Login, t.SealedPassword = store.RegistryLogin{}, nil
			t.LoginRevision++
		}
		return nil
	}
	if err := checkLogin(spec); err != nil {
		return err
	}
	registry, err := image.Registry(spec.FromImage)
	if err != nil {
		return api.Invalid("from_image", "%v", err)
	}
	login := store.RegistryLogin{Registry: registry, Username: auth.Username}
	same := t.Login == login
	if auth.Password == "" && !same {
		return api.Invalid("registry_auth.password", "is required, since none is stored for %s at %s; send it", auth.Username, registry)
	}
	if same {
		// One that cannot be opened is simply replaced.
		if stored, _ := s.Keyring.Open(t.SealedPassword, t.LoginContext()); auth.Password == "" || string(stored) == string(auth.Password) {
			return nil
		}
	}
	t.SealedPassword, err = s.Keyring.Seal([]byte(auth.Password), t.LoginContext())
	t.Login = login
	t.LoginRevision++
	return err
}

func checkLogin(spec api.TemplateSpec) error {
	switch auth := spec.RegistryAuth; {
	case spec.FromImage == "":
		return api.Invalid("registry_auth", "goes with from_image; remove it")
	case auth.Username == "" || len(auth.Username) > maxUsernameBytes || strings.ContainsFunc(auth.Username, func(r rune) bool { return r == ':' || unicode.IsControl(r) }):
		return api.Invalid("registry_auth.username", "is not usable; give 1 to %d bytes, with no colon or line break", maxUsernameBytes)
	case len(auth.Password) > maxPasswordBytes:
		return api.Invalid("registry_auth.password", "is too long; use at most %d bytes", maxPasswordBytes)
	case strings.HasPrefix(string(auth.Password), "\ufeff"):
		return api.Invalid("registry_auth.password", "starts with a byte-order mark; save its file without one")
	}
	return nil
}

// login returns what the build logs in to its image's registry with, if anything.
func (b *builder) login(ctx context.Context) (*api.RegistryAuth, error) {
	if b.build.Spec.RegistryAuth == nil {
		return nil, nil
	}
	t, err := b.Store.Templates.Get(ctx, b.run.template.TeamID, b.run.template.ID)
	if err != nil {
		return nil, err
	}
	// An update that failed may have left the login of another registry.
	if registry, _ := image.Registry(b.build.Spec.FromImage); t.Login.Registry != registry {
		return nil, fmt.Errorf("registry_auth: no password is stored for %s; send it with an update", registry)
	}
	password, err := b.Keyring.Open(t.SealedPassword, t.LoginContext())
	if err != nil {
		return nil, fmt.Errorf("registry_auth: %w", err)
	}
	// A password that was read from a file ends with a line break.
	return &api.RegistryAuth{Username: t.Login.Username, Password: api.SecretValue(strings.TrimRight(string(password), "\r\n"))}, nil
}
