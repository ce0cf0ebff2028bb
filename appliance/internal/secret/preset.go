package secret

import (
	"slices"

	"github.com/ingle-sh/ingle/appliance/api"
)

const presetGitHub = "github"

// preset is a well-known service. Its first host and its first form are those
// for a call that names none.
type preset struct {
	name, title, variable, prefix string
	hosts                         []string
	auth                          auth
}

var (
	bearerOnly  = anyOf(bearerForm)
	keyOrBearer = anyOf(inHeader("X-Api-Key", ""), bearerForm)
	gitHubForms = anyOf(bearerForm, inHeader(authorization, "token "), basicForm{username: "x-access-token"})
	gitHubHosts = []string{"api.github.com", "github.com", "uploads.github.com", "codeload.github.com", "raw.githubusercontent.com"}
)

// presets are sorted by name.
var presets = []preset{
	{"anthropic", "Anthropic", "ANTHROPIC_API_KEY", "sk-ant-api03-", []string{"api.anthropic.com"}, keyOrBearer},
	{"asana", "Asana", "ASANA_ACCESS_TOKEN", "", []string{"app.asana.com"}, bearerOnly},
	{"aws", "Amazon Web Services", "AWS_ACCESS_KEY_ID", "", []string{"*.amazonaws.com"}, auth{signs: true}},
	{"cloudflare", "Cloudflare", "CLOUDFLARE_API_TOKEN", "", []string{"api.cloudflare.com"}, bearerOnly},
	{"exa", "Exa", "EXA_API_KEY", "", []string{"api.exa.ai"}, keyOrBearer},
	{"firecrawl", "Firecrawl", "FIRECRAWL_API_KEY", "fc-", []string{"api.firecrawl.dev"}, bearerOnly},
	{"gemini", "Google Gemini", "GEMINI_API_KEY", "AIza", []string{"generativelanguage.googleapis.com"}, anyOf(inHeader("X-Goog-Api-Key", ""), bearerForm)},
	{presetGitHub, "GitHub", "GITHUB_TOKEN", "ghp_", gitHubHosts, gitHubForms},
	{"gitlab", "GitLab", "GITLAB_TOKEN", "glpat-", []string{"gitlab.com"}, anyOf(inHeader("Private-Token", ""), bearerForm, basicForm{})},
	{"huggingface", "Hugging Face", "HF_TOKEN", "hf_", []string{"huggingface.co", "router.huggingface.co"}, anyOf(bearerForm, basicForm{})},
	{"linear", "Linear", "LINEAR_API_KEY", "lin_api_", []string{"api.linear.app"}, anyOf(inHeader(authorization, ""), bearerForm)},
	{"notion", "Notion", "NOTION_TOKEN", "ntn_", []string{"api.notion.com"}, bearerOnly},
	{"npm", "npm", "NPM_TOKEN", "npm_", []string{"registry.npmjs.org"}, bearerOnly},
	{"openai", "OpenAI", "OPENAI_API_KEY", "sk-proj-", []string{"api.openai.com"}, bearerOnly},
	{"openrouter", "OpenRouter", "OPENROUTER_API_KEY", "sk-or-v1-", []string{"openrouter.ai"}, bearerOnly},
	{"perplexity", "Perplexity", "PERPLEXITY_API_KEY", "pplx-", []string{"api.perplexity.ai"}, bearerOnly},
	{"pypi", "PyPI", "TWINE_PASSWORD", "pypi-", []string{"upload.pypi.org"}, anyOf(basicForm{username: "__token__"})},
	{"resend", "Resend", "RESEND_API_KEY", "re_", []string{"api.resend.com"}, bearerOnly},
	{"sentry", "Sentry", "SENTRY_AUTH_TOKEN", "sntrys_", []string{"sentry.io", "us.sentry.io", "de.sentry.io"}, bearerOnly},
	{"slack", "Slack", "SLACK_BOT_TOKEN", "xoxb-", []string{"slack.com", "www.slack.com", "files.slack.com"}, bearerOnly},
	{"stripe", "Stripe", "STRIPE_API_KEY", "sk_test_", []string{"api.stripe.com", "files.stripe.com"}, anyOf(bearerForm, basicForm{})},
	{"vercel", "Vercel", "VERCEL_TOKEN", "vcp_", []string{"api.vercel.com"}, bearerOnly},
	{"xai", "xAI", "XAI_API_KEY", "xai-", []string{"api.x.ai"}, bearerOnly},
}

func findPreset(name string) (preset, bool) {
	i := slices.IndexFunc(presets, func(p preset) bool { return p.name == name })
	if i < 0 {
		return preset{}, false
	}
	return presets[i], true
}

func presetNames() (names []string) {
	for _, p := range presets {
		names = append(names, p.name)
	}
	return names
}

// Presets returns the well-known services, by name.
func Presets() []api.SecretPreset {
	list := make([]api.SecretPreset, len(presets))
	for i, p := range presets {
		list[i] = api.SecretPreset{
			Name: p.name, Title: p.title, Hosts: slices.Clone(p.hosts),
			Forms: p.auth.describe("$" + p.variable), Variable: p.variable, StandInPrefix: p.prefix,
		}
	}
	return list
}
