package rootfs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
)

const (
	xattrRecord = "SCHILY.xattr."
	// maxXattrs is as many as the converter puts in the order that Linux's
	// look-up relies on. One block has to hold them, too.
	maxXattrs = 12
)

// keptXattrs returns the PAX records of the extended attributes that belong in
// the image, with their values as ext4 stores them.
func keptXattrs(records map[string]string) (map[string]string, error) {
	var kept map[string]string
	for key, value := range records {
		name, ok := strings.CutPrefix(key, xattrRecord)
		if !ok {
			continue
		}
		namespace, rest, _ := strings.Cut(name, ".")
		switch {
		case name == "system.posix_acl_access", name == "system.posix_acl_default":
			var err error
			if value, err = ext4ACL([]byte(value)); err != nil {
				return nil, fmt.Errorf("extended attribute %s: %w", name, err)
			}
		case strings.HasPrefix(name, "trusted.overlay."):
			continue // would steer the overlay that the image is a layer of
		case rest == "", namespace != "user" && namespace != "trusted" && namespace != "security":
			continue // means nothing to Linux, such as com.apple.provenance
		case len(name) > maxNameBytes:
			return nil, fmt.Errorf("the name of an extended attribute is longer than %d bytes", maxNameBytes)
		}
		if kept == nil {
			kept = map[string]string{}
		}
		kept[strings.Clone(key)] = strings.Clone(value)
	}
	if len(kept) > maxXattrs {
		return nil, fmt.Errorf("it has %d extended attributes, and at most %d are supported", len(kept), maxXattrs)
	}
	return kept, nil
}

// ext4ACL converts a POSIX ACL from the form that getxattr returns, and so tar
// records, to the form on disk. Left as it is, the ACL would make every
// permission check on the file fail.
func ext4ACL(acl []byte) (string, error) {
	const (
		xattrVersion, diskVersion = 2, 1
		namedUser, namedGroup     = 0x02, 0x08
	)
	if len(acl)%8 != 4 || binary.LittleEndian.Uint32(acl) != xattrVersion {
		return "", errors.New("not a POSIX ACL")
	}
	out := binary.LittleEndian.AppendUint32(nil, diskVersion)
	for rule := acl[4:]; len(rule) > 0; rule = rule[8:] {
		// A rule is a tag, permissions and an ID. On disk, only those that name
		// a user or a group have the ID.
		if tag := binary.LittleEndian.Uint16(rule); tag == namedUser || tag == namedGroup {
			out = append(out, rule[:8]...)
		} else {
			out = append(out, rule[:4]...)
		}
	}
	return string(out), nil
}
