package compat

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
)

// What the API has no field for is kept in a sandbox's metadata, or a
// template's triggers, under a prefix that the vendor forbids to its users.
const (
	reservedPrefix   = "superserve."
	keyName          = reservedPrefix + "name"
	keyPreviewAccess = reservedPrefix + "preview_access"
	keyWorkingDir    = reservedPrefix + "working_dir"
	// maxUserKeys leaves room for those.
	maxUserKeys = api.MaxMetadataKeys - 3
)

func isReserved(key string) bool { return strings.HasPrefix(strings.ToLower(key), reservedPrefix) }

// userMetadata returns metadata without its reserved keys. It is never nil.
func userMetadata(metadata map[string]string) map[string]string {
	shown := map[string]string{}
	maps.Copy(shown, metadata)
	maps.DeleteFunc(shown, func(key, _ string) bool { return isReserved(key) })
	return shown
}

// replaceMetadata returns a user's metadata along with the reserved keys of old.
func replaceMetadata(old, user map[string]string) (map[string]string, error) {
	if len(user) > maxUserKeys {
		return nil, api.Invalid("metadata", "has %d keys; use at most %d", len(user), maxUserKeys)
	}
	if slices.ContainsFunc(slices.Collect(maps.Keys(user)), isReserved) {
		return nil, api.Invalid("metadata", "has a key that starts with %q, which is reserved; rename it", reservedPrefix)
	}
	merged := map[string]string{}
	maps.Copy(merged, old)
	maps.DeleteFunc(merged, func(key, _ string) bool { return !isReserved(key) })
	maps.Copy(merged, user)
	return merged, nil
}

// tagOf returns eight letters and digits that depend on all of text.
func tagOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:5]))
}

var notInNames = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// alias returns a valid name that resembles any name, and ends in a tag.
func alias(name, tag string) string {
	stem := strings.TrimLeft(notInNames.ReplaceAllString(name, "-"), "._-")
	stem = strings.TrimRight(stem[:min(len(stem), api.MaxNameLength-len(tag)-1)], "._-")
	return strings.TrimPrefix(stem+"-"+tag, "-")
}

// secretName returns our name for a secret. The vendor's may start with an
// underscore, and never have a dot.
func secretName(vendor string) string {
	if strings.HasPrefix(vendor, "_") {
		return reservedPrefix + vendor
	}
	return vendor
}

func vendorSecretName(name string) string {
	if rest, ok := strings.CutPrefix(name, reservedPrefix+"_"); ok {
		return "_" + rest
	}
	return name
}

// A snapshot has no metadata, so its name holds both a tag of the request's
// idempotency key, which also makes it unique, and the vendor's name, escaped.
var taggedSnapshot = regexp.MustCompile(`^ss-([a-z2-7]{8})(?:\.(.+))?$`)

func snapshotName(tag, vendor string) (string, error) {
	name := []byte("ss-" + tag)
	if vendor != "" {
		name = append(name, '.')
	}
	room := api.MaxNameLength - len(name)
	for _, b := range []byte(vendor) {
		if b == '_' || notInNames.Match([]byte{b}) {
			name = fmt.Appendf(name, "_%02x", b)
		} else {
			name = append(name, b)
		}
	}
	if len(name) > api.MaxNameLength {
		return "", api.Invalid("name", "is too long; use at most %d bytes, counting three for each that is not an ASCII letter, a digit, '.' or '-'", room)
	}
	return string(name), nil
}

// splitSnapshotName undoes snapshotName. Any other name has no tag.
func splitSnapshotName(name string) (tag, vendor string) {
	if match := taggedSnapshot.FindStringSubmatch(name); match != nil {
		if vendor, err := url.PathUnescape(strings.ReplaceAll(match[2], "_", "%")); err == nil {
			return match[1], vendor
		}
	}
	return "", name
}
