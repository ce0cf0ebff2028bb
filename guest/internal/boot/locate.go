package boot

import (
	"net/url"
	"path/filepath"
	"strings"
)

// DiskDir is where the sandbox's own disk is mounted.
const DiskDir = diskDir

// Locate returns the path by which programs know a file below DiskDir, if they can see it.
func Locate(onDisk string) (string, bool) {
	if rest, ok := strings.CutPrefix(onDisk, UpperDir+"/"); ok {
		return "/" + rest, true
	}
	rest, ok := strings.CutPrefix(onDisk, persistentDir+"/")
	escaped, rest, _ := strings.Cut(rest, "/")
	dir, err := url.PathUnescape(escaped)
	return filepath.Join(dir, rest), ok && err == nil && filepath.IsAbs(dir)
}
