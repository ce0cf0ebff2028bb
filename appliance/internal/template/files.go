package template

import (
	"fmt"
	"path/filepath"
)

// layout names the files under the service's directory.
type layout string

func (l layout) builds() string         { return filepath.Join(string(l), "builds") }
func (l layout) build(id string) string { return filepath.Join(l.builds(), id) }
func (l layout) log(id string) string   { return l.build(id) + ".log" }
func (l layout) root(id string) string  { return filepath.Join(l.build(id), "root.img") }
func (l layout) archives() string       { return filepath.Join(string(l), "archives") }
func (l layout) cache() stepCache       { return stepCache(filepath.Join(string(l), "cache")) }

func (l layout) layer(id string, i int) string {
	return filepath.Join(l.build(id), fmt.Sprintf("layer-%d.tar", i))
}

func (l layout) archive(team, sha256 string) string {
	return filepath.Join(l.archives(), team+"-"+sha256)
}
