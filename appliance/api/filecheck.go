package api

import (
	"encoding/base64"
	"regexp"
	"strings"
)

var (
	sha256Pattern = regexp.MustCompile(`^[0-9a-f]{64}$`)
	modePattern   = regexp.MustCompile(`^0?[0-7]{3,4}$`)
	userPattern   = regexp.MustCompile(`^[^-:/\x00-\x20][^:/\x00-\x20]*(:[^:/\x00-\x20]+)?$`)
)

// CheckSHA256 checks the name of an upload.
func CheckSHA256(field, sum string) error {
	if !sha256Pattern.MatchString(sum) {
		return Invalid(field, "is not a SHA-256; give 64 lower-case hexadecimal digits")
	}
	return nil
}

// CheckUser checks a user's name or number with an optional ":group". It may be empty.
func CheckUser(field, user string) error {
	if user != "" && (len(user) > 256 || !userPattern.MatchString(user)) {
		return Invalid(field, "%.80q is not a user; use a name or number, with an optional \":group\"", user)
	}
	return nil
}

// Inline returns the bytes of Content or ContentBase64, of a File that has passed Check.
func (f File) Inline() []byte {
	if f.Content != nil {
		return []byte(*f.Content)
	}
	decoded, _ := base64.StdEncoding.DecodeString(f.ContentBase64)
	return decoded
}

// Check checks a File by itself. Whether its upload exists, and whether the
// files of one spec come to more than MaxInlineBytes, is for the caller to check.
func (f File) Check(field string) error {
	inline := f.Content != nil || f.ContentBase64 != ""
	if f.Content != nil && f.ContentBase64 != "" || inline == (f.Source != "") {
		return Invalid(field, "set exactly one of content, content_base64 and source")
	}
	if _, err := base64.StdEncoding.DecodeString(f.ContentBase64); err != nil {
		return Invalid(field+".content_base64", "is not base64 (%v); use the standard alphabet, with padding", err)
	}
	switch size := len(f.Inline()); {
	case size > MaxInlineBytes:
		return Invalid(field, "has %d bytes of content; use at most %d, or give the file as source", size, MaxInlineBytes)
	case inline && f.SHA256 != "":
		return Invalid(field+".sha256", "goes with source; remove it")
	case inline && f.Directory:
		return Invalid(field+".directory", "goes with source; remove it")
	case !inline && f.SHA256 == "":
		return Invalid(field+".sha256", "is required with source; upload the content with PUT /v1/archives/SHA256, and name it here")
	case !f.Directory && len(f.Exclude) > 0:
		return Invalid(field+".exclude", "applies only to a directory; remove it")
	case f.Directory && f.Mode != "":
		return Invalid(field+".mode", "applies only to a file, since those in a directory keep their own; remove it")
	case f.Mode != "" && !modePattern.MatchString(f.Mode):
		return Invalid(field+".mode", "%.20q is not a mode; give permission bits in octal, such as \"0644\"", f.Mode)
	case strings.ContainsRune(f.Source+strings.Join(f.Exclude, ""), 0):
		return Invalid(field+".source", "or a pattern of exclude holds a NUL byte; remove it")
	case !inline:
		if err := CheckSHA256(field+".sha256", f.SHA256); err != nil {
			return err
		}
	}
	return CheckUser(field+".owner", f.Owner)
}
