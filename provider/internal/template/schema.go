package template

import (
	"maps"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/file"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
	"github.com/ingle-sh/ingle/provider/internal/rule"
	"github.com/ingle-sh/ingle/provider/internal/size"
	"github.com/ingle-sh/ingle/provider/internal/startup"
	"github.com/ingle-sh/ingle/provider/internal/zero"
)

func kind() lifecycle.Kind {
	return lifecycle.Kind{
		Type:          "ingle_template",
		Noun:          "template",
		Description:   "A root image, built and booted once, from which sandboxes start.",
		Attributes:    attributes(),
		Aliases:       map[string]string{"archive_sha256": "from_archive", "registry_auth.password": "registry_auth.password_wo"},
		CreateTimeout: time.Hour,
		UpdateTimeout: time.Hour,
	}
}

func attributes() map[string]schema.Attribute {
	const oneSource = " Set exactly one of `from_template`, `from_image` and `from_archive`."
	all := map[string]schema.Attribute{
		"from_template": text("The name or ID of the template to build on, such as the built-in `base` or `code-interpreter`." + oneSource),
		"from_image":    text("An OCI image reference, which the appliance pulls." + oneSource),
		"from_archive":  text("The path of an image archive or root tarball on the machine that runs Terraform." + oneSource),
		"archive_sha256": schema.StringAttribute{
			Computed:            true,
			MarkdownDescription: "The SHA-256 of the file at `from_archive`, in hex, taken during the plan. A new hash makes a new version.",
		},
		"steps": zero.NestedList(schema.ListNestedAttribute{
			MarkdownDescription: "The steps of the build, in order. Each sets exactly one of its attributes.",
			NestedObject:        schema.NestedAttributeObject{Attributes: stepAttributes(), Validators: []validator.Object{check.ExactlyOne("Give each its own step.", "run", "env", "workdir", "user", "copy")}},
			Validators:          []validator.List{listvalidator.NoNullValues(), listvalidator.SizeAtMost(api.MaxSteps)},
		}),
		"egress_policies": zero.Set(schema.SetAttribute{
			ElementType:         types.StringType,
			MarkdownDescription: "The names or IDs of the policies that say what the steps may reach. Sandboxes do not inherit them.",
			Validators:          check.Strings(setvalidator.SizeAtMost(api.MaxBoundPolicies)),
		}),
		"egress": rule.Object("The build's own rules, which add to those of `egress_policies`. Sandboxes do not inherit them."),
		"secrets": zero.Map(schema.MapAttribute{
			ElementType: types.StringType,
			MarkdownDescription: "Maps an environment variable of the steps to the name or ID of a secret. " +
				"The variable holds a stand-in, which ends with the build. Sandboxes do not inherit them.",
			Validators: check.Env(mapvalidator.SizeAtMost(api.MaxBoundSecrets), mapvalidator.ValueStringsAre(check.NotEmpty()...)),
		}),
		"agent_cmd": script("The command that runs the template's agent: by `/bin/sh -c`, with the prompt as `$1`. Unset means the parent template's."),
		"warm_pool": zero.Int64(schema.Int64Attribute{
			MarkdownDescription: "How many guests each host keeps restored for new sandboxes of the current version, at the template's size. A change builds nothing.",
			Validators:          []validator.Int64{int64validator.Between(0, api.MaxWarmPool)},
		}),
		"triggers": zero.Map(schema.MapAttribute{
			ElementType:         types.StringType,
			MarkdownDescription: "Any values. A change of them builds a new version with no cached step.",
			Validators:          []validator.Map{mapvalidator.NoNullValues(), mapvalidator.SizeAtMost(api.MaxTriggers)},
		}),
		"persistent_paths": zero.Set(schema.SetAttribute{
			ElementType: types.StringType,
			MarkdownDescription: "Directories that are kept on a sandbox's own disk, apart from the root image. " +
				"Unset or empty means the parent template's, or `/workspace` and `/home`.",
			Validators: check.Strings(setvalidator.SizeAtMost(api.MaxPersistentPaths)),
		}),
		"version": schema.Int64Attribute{
			Computed:            true,
			MarkdownDescription: "The newest good build, which new sandboxes get.",
		},
	}
	maps.Copy(all, registryAttributes())
	maps.Copy(all, startup.Attributes("The template is saved with it running, so sandboxes start with it running. Unset means the parent template's."))
	for name, attribute := range size.Attributes("Used for the build, and the default of sandboxes. Unset means the parent template's, or the appliance's default.") {
		all[name] = attribute
	}
	return all
}

func stepAttributes() map[string]schema.Attribute {
	copied := file.Attributes()
	copied["destination"] = schema.StringAttribute{
		Required:            true,
		MarkdownDescription: "The path that the file or directory gets. A relative one starts at the working directory.",
		Validators:          check.NotEmpty(),
	}
	return map[string]schema.Attribute{
		"copy": schema.SingleNestedAttribute{
			Optional:            true,
			MarkdownDescription: "A file or a directory to place. Set exactly one of `content`, `content_base64` and `source`.",
			Attributes:          copied,
			Validators:          file.Validators(),
		},
		"run":     script("A script, run inside a microVM by its `#!` line or else by `/bin/sh -c`."),
		"workdir": text("The working directory of later steps and of sandboxes. Created if it does not exist."),
		"user":    text("The user of later steps and of sandboxes. Created if it does not exist."),
		"env": schema.MapAttribute{
			Optional:            true,
			ElementType:         types.StringType,
			MarkdownDescription: "Environment variables for later steps and for sandboxes.",
			Validators:          check.Env(mapvalidator.SizeAtLeast(1)),
		},
	}
}

func text(description string) schema.StringAttribute {
	return schema.StringAttribute{Optional: true, MarkdownDescription: description, Validators: check.NotEmpty()}
}

func script(description string) schema.StringAttribute {
	return schema.StringAttribute{Optional: true, MarkdownDescription: description, Validators: check.Script()}
}
