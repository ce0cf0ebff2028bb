package divert

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// systemBundles are where systems keep their CAs in one file.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

// trust adds a CA to those of the program. Each variable names the only file
// that its readers trust, so the new file must hold all that they did.
func (env environment) trust(dir string, ca []byte) error {
	for _, name := range []string{"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"} {
		var trusted []byte
		switch {
		case env[name] != "":
			var err error
			if trusted, err = os.ReadFile(env[name]); err != nil {
				return fmt.Errorf("%s: %w; correct or unset it", name, err)
			}
		case name == "SSL_CERT_FILE":
			trusted = env.defaultRoots()
		default:
			// Setting it would override what a program chooses for itself.
			continue
		}
		env[name] = filepath.Join(dir, name+".pem")
		if err := os.WriteFile(env[name], slices.Concat(trusted, []byte("\n"), ca), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// defaultRoots returns the CAs of a program that has no SSL_CERT_FILE. OpenSSL
// and Go trust the system's file as well as SSL_CERT_DIR.
func (env environment) defaultRoots() (roots []byte) {
	for _, dir := range filepath.SplitList(env["SSL_CERT_DIR"]) {
		hashed, _ := filepath.Glob(filepath.Join(dir, "????????.[0-9]"))
		for _, path := range hashed {
			pem, _ := os.ReadFile(path) // OpenSSL skips a broken link too
			roots = append(append(roots, pem...), '\n')
		}
	}
	for _, path := range systemBundles {
		if pem, err := os.ReadFile(path); err == nil {
			return append(roots, pem...)
		}
	}
	// As on Windows, where httpx would have used Mozilla's.
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			roots = append(roots, encodeCertificate(root.Certificate)...)
		}
	}
	return roots
}
