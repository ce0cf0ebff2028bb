package secret

import (
	"crypto/rand"
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
)

// StandInPrefix starts the mark that ends every stand-in.
const StandInPrefix = api.StandInMark

var markPattern = regexp.MustCompile(StandInPrefix + `[a-z2-7]{26}`)

// NewStandIn returns a random token for a guest to hold in place of a secret.
// It needs no escaping in a header, a URL, JSON or a shell.
func NewStandIn() string { return StandInPrefix + strings.ToLower(rand.Text()[:26]) }

// standInFor returns a new stand-in that looks like the keys of a preset, if there is one.
func standInFor(presetName string) string {
	p, _ := findPreset(presetName)
	return p.prefix + NewStandIn()
}

// Marks returns the marks of all stand-ins in the call's header, path and
// query, whoever they belong to. A stand-in ends with its mark.
func (c Call) Marks() []string {
	target := c.Path + "?" + c.Query
	if plain, err := url.PathUnescape(target); err == nil {
		target = plain
	}
	texts := []string{target}
	for _, lines := range c.Header {
		texts = append(texts, lines...)
	}
	for _, line := range c.Header["Authorization"] {
		if _, encoded, ok := strings.Cut(line, " "); ok {
			decoded, _ := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded)) // as far as it goes
			texts = append(texts, string(decoded))
		}
	}
	var marks []string
	for _, text := range texts {
		marks = append(marks, markPattern.FindAllString(text, -1)...)
	}
	slices.Sort(marks)
	return slices.Compact(marks)
}
