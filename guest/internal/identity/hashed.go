package identity

import (
	"crypto/sha1"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// OpenSSL finds a certificate in a directory by the name HASH.N, where N counts
// from 0 among those with the same hash of their subject.

// linkHashed links source, which holds cert, into such a directory.
func linkHashed(dir, cert, source string) error {
	hash, ok := subjectHash(cert)
	for n := 0; ok; n++ {
		if err := os.Symlink(source, filepath.Join(dir, fmt.Sprintf("%s.%d", hash, n))); !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// unlinkHashed removes the links for cert that lead to source.
func unlinkHashed(dir, cert, source string) error {
	hash, ok := subjectHash(cert)
	if !ok {
		return nil
	}
	links, err := filepath.Glob(filepath.Join(dir, hash+".*"))
	for _, link := range links {
		if target, _ := os.Readlink(link); target == source { // empty for a plain file
			err = errors.Join(err, os.Remove(link))
		}
	}
	return err
}

// subjectHash returns what `openssl x509 -subject_hash` prints for a
// certificate in PEM, if that parses.
func subjectHash(text string) (string, bool) {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return "", false
	}
	cert, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return "", false
	}
	var subject pkix.RDNSequence
	if _, err := asn1.Unmarshal(cert.RawSubject, &subject); err != nil {
		return "", false
	}
	var canonical []byte
	for _, set := range subject {
		for i, attribute := range set {
			if value, ok := attribute.Value.(string); ok {
				set[i].Value = asn1.RawValue{Tag: asn1.TagUTF8String, Bytes: []byte(foldASCII(value))}
			}
		}
		encoded, err := asn1.Marshal(set)
		if err != nil {
			return "", false
		}
		canonical = append(canonical, encoded...)
	}
	sum := sha1.Sum(canonical)
	return fmt.Sprintf("%08x", binary.LittleEndian.Uint32(sum[:])), true
}

// foldASCII lowers the case and collapses the space of ASCII characters only.
func foldASCII(value string) string {
	words := strings.FieldsFunc(value, func(r rune) bool { return r == ' ' || '\t' <= r && r <= '\r' })
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, strings.Join(words, " "))
}
