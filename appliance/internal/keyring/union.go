package keyring

import "slices"

// With returns a file that also holds another's keys, as older ones.
func (f *File) With(other *File) *File {
	both := &File{source: f.source, keys: slices.Clone(f.keys)}
	for _, key := range other.keys {
		both.include(key)
	}
	return both
}
