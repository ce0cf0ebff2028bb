package template

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const rootName = "root.img"

// layout names the files under the service's directory.
type layout string

// relative gives paths that are the same on every host, as store.TemplateFile has them.
const relative = layout("")

func (l layout) of(name string) string  { return filepath.Join(string(l), name) }
func (l layout) builds() string         { return l.of("builds") }
func (l layout) build(id string) string { return filepath.Join(l.builds(), id) }
func (l layout) log(id string) string   { return l.build(id) + ".log" }
func (l layout) root(id string) string  { return filepath.Join(l.build(id), rootName) }
func (l layout) archives() string       { return l.of("archives") }
func (l layout) cache() stepCache       { return stepCache(l.of("cache")) }

// incoming has the files that are being fetched.
func (l layout) incoming() string { return l.of("incoming") }

func (l layout) layer(id string, i int) string {
	return filepath.Join(l.build(id), fmt.Sprintf("layer-%d.tar", i))
}

func (l layout) archive(team, sha256 string) string {
	return filepath.Join(l.archives(), team+"-"+sha256)
}

// parseArchive takes the base name of an archive's path apart.
func parseArchive(base string) (team, sha256 string) {
	i := strings.LastIndex(base, "-")
	return base[:max(i, 0)], base[i+1:]
}

func isRoot(name string) bool { return filepath.Base(name) == rootName }

// lacks reports whether there is certainly no file with a name.
func (l layout) lacks(name string) bool {
	_, err := os.Stat(l.of(name))
	return errors.Is(err, fs.ErrNotExist)
}
