package api

import "time"

// The types of FileInfo.
const (
	FileRegular   = "file"
	FileDirectory = "directory"
	FileSymlink   = "symlink"
	FileOther     = "other"
)

// FileInfo describes a file in a sandbox. The guest reports it.
type FileInfo struct {
	Name string `json:"name"`
	Type string `json:"type"`
	Size int64  `json:"size"`
	// Mode is the permission bits in octal, such as "0644".
	Mode       string    `json:"mode"`
	ModifiedAt time.Time `json:"modified_at"`
	// Target is where a symlink points.
	Target string `json:"target,omitempty"`
}
