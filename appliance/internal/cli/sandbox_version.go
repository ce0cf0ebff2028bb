package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
)

// latestVersion is what versionFlag makes of "latest".
const latestVersion = -1

func versionFlag(version *int) flagFunc {
	return func(value string) error {
		if value == "latest" {
			*version = latestVersion
		} else if countFlag(version)(value) != nil {
			return errors.New("use a version's number, or latest")
		}
		return nil
	}
}

// moveTo returns the template version that a sandbox must be moved to, or nil
// if none is wanted or it has that one.
func moveTo(sb *api.Sandbox, wanted int) (*int, error) {
	if wanted == latestVersion {
		if wanted = sb.LatestTemplateVersion; wanted == 0 {
			return nil, fmt.Errorf("the template of sandbox %s has no version to move to: it has been deleted, or is not built yet", sb.Name)
		}
	}
	if wanted == sb.TemplateVersion {
		return nil, nil
	}
	return ifSet(wanted), nil
}

// moveCost says what a move to another template version does to a sandbox.
func moveCost(sb *api.Sandbox) string {
	kept := "its persistent paths"
	if len(sb.PersistentPaths) > 0 {
		kept = strings.Join(sb.PersistentPaths, ", ")
	}
	return "ends its processes and discards every file outside " + kept
}

func hasNewerTemplate(sb api.Sandbox) bool {
	return sb.TemplateVersion > 0 && sb.LatestTemplateVersion > sb.TemplateVersion
}

func formatTemplateVersion(sb api.Sandbox) string {
	if hasNewerTemplate(sb) {
		return fmt.Sprintf("%d (latest is %d)", sb.TemplateVersion, sb.LatestTemplateVersion)
	}
	return formatCount(sb.TemplateVersion)
}

func (t *table) templateVersion(sb api.Sandbox) {
	lines := []string{formatTemplateVersion(sb)}
	if hasNewerTemplate(sb) {
		lines = append(lines, "Move it with: ingle sandbox update "+sb.Name+" --template-version latest", "That "+moveCost(&sb))
	}
	t.field("Template version", lines...)
}
