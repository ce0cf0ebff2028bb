package mcp

import (
	"cmp"
	"context"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

func previewTools() []tool {
	return []tool{
		define(tool{
			name: "create_preview", title: "Expose a port at a URL", effect: destroys, openWorld: true,
			onSandbox: true, tokens: true, keyOnly: []string{"access"},
			description: "Give a URL at which a person can open the web server on a port of the sandbox, even one that listens only on localhost. " +
				"A private preview's URL has a new token in it, and works for whoever has it until that expires. " +
				"A port that has a preview keeps the settings that are left out.",
		}, createPreview),
		define(tool{
			name: "delete_preview", title: "End a preview", effect: destroys, idempotent: true, onSandbox: true,
			description: "End a port's preview and all of its tokens.",
		}, func(ctx context.Context, c *call, in portInput) (none, error) {
			return none{}, c.DeletePreview(ctx, c.sandbox, in.Port)
		}),
	}
}

type previewView struct {
	Port   int    `json:"port"`
	Access string `json:"access"`
	URL    string `json:"url"`
}

func describePreview(p api.Preview) previewView {
	return previewView{Port: p.Port, Access: cmp.Or(p.Access, api.PreviewPrivate), URL: p.URL}
}

type portInput struct {
	Port int `json:"port"`
}

type previewInput struct {
	portInput
	Access           string `json:"access,omitempty" jsonschema:"private (the default) or public. A public one lets anyone who can reach the appliance use the port and wake the sandbox, with no token and no expiry: only if the user asks"`
	RewriteHost      *bool  `json:"rewrite_host,omitempty" jsonschema:"Present requests as made to localhost, for a server that refuses other names"`
	ExpiresInSeconds int    `json:"expires_in_seconds,omitempty" jsonschema:"Of the token: 3600 by default, up to 604800"`
}

type previewOutput struct {
	previewView
	ExpiresAt *time.Time `json:"expires_at,omitempty"`
}

func createPreview(ctx context.Context, c *call, in previewInput) (out previewOutput, err error) {
	if _, err := within("expires_in_seconds", in.ExpiresInSeconds, 0, api.MaxTokenSeconds); err != nil {
		return out, err
	}
	// One that is there may have been declared in Terraform, so it changes only as asked.
	var spec api.PreviewSpec
	preview, err := c.GetPreview(ctx, c.sandbox, in.Port)
	if err == nil {
		spec = preview.PreviewSpec
	} else if !api.HasCode(err, api.CodeNotFound) {
		return out, err
	}
	if spec.Access = cmp.Or(in.Access, spec.Access); in.RewriteHost != nil {
		spec.RewriteHost = *in.RewriteHost
	}
	if spec.Access == api.PreviewPublic && in.ExpiresInSeconds != 0 {
		return out, api.Invalid("expires_in_seconds", "does not apply, since a public preview has no token and never expires; remove it")
	}
	if preview == nil || spec != preview.PreviewSpec {
		if preview, err = c.PutPreview(ctx, c.sandbox, in.Port, spec); err != nil {
			return out, err
		}
	}
	if out.previewView = describePreview(*preview); out.Access == api.PreviewPublic {
		return out, nil
	}
	token, err := c.CreatePreviewToken(ctx, c.sandbox, in.Port, api.TokenRequest{ExpiresInSeconds: in.ExpiresInSeconds})
	if err != nil {
		return out, err
	}
	out.URL, out.ExpiresAt = string(token.URL), &token.ExpiresAt
	return out, nil
}
