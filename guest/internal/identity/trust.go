package identity

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// addedFile holds only the certificates that the appliance added.
	addedFile = "/etc/ingle/ca.pem"
	// bundleFile holds those and the image's own.
	bundleFile = "/etc/ssl/certs/ca-certificates.crt"
	// sourceDir is where update-ca-certificates finds them when it rebuilds the bundle.
	// Alpine's looks into no subdirectory, so they are told from others by name.
	sourceDir  = "/usr/local/share/ca-certificates"
	sourceName = "ingle-added-%d.crt"

	pemEnd = "-----END CERTIFICATE-----\n"
)

var (
	// otherBundles are where Red Hat's family, SUSE and Alpine keep their roots.
	otherBundles = []string{"/etc/pki/tls/certs/ca-bundle.crt", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}
	// anchorDirs are what the first two have in place of sourceDir.
	anchorDirs = []string{"/etc/pki/ca-trust/source/anchors", "/etc/pki/trust/anchors"}
)

// TrustEnv points the tools that carry their own roots at the system's.
func TrustEnv() map[string]string {
	return map[string]string{
		"SSL_CERT_FILE":       bundleFile,
		"REQUESTS_CA_BUNDLE":  bundleFile,
		"PIP_CERT":            bundleFile,
		"AWS_CA_BUNDLE":       bundleFile,
		"NODE_EXTRA_CA_CERTS": addedFile,
		"DENO_TLS_CA_STORE":   "system",

		"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": bundleFile,
	}
}

// trust makes certs the added certificates of the system at root, in place of
// those added before.
func trust(root string, certs []string) error {
	content, err := os.ReadFile(filepath.Join(root, addedFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	before, added := strings.SplitAfter(string(content), pemEnd), strings.Join(certs, "")
	// A build step or a package may have replaced the bundle since.
	bundle, _ := os.ReadFile(filepath.Join(root, bundleFile)) // a missing one is made below
	if string(content) == added && containsAll(string(bundle), certs) {
		return nil
	}

	if err := setSources(root, before, certs); err != nil {
		return err
	}
	bundles, err := findBundles(root)
	if err != nil {
		return err
	}
	for _, bundle := range bundles {
		err := edit(bundle, func(roots string) string {
			for _, cert := range before {
				roots = strings.ReplaceAll(roots, cert, "")
			}
			if roots != "" && !strings.HasSuffix(roots, "\n") {
				roots += "\n"
			}
			return roots + added
		})
		if err != nil {
			return err
		}
	}
	return replace(filepath.Join(root, addedFile), added)
}

func containsAll(bundle string, certs []string) bool {
	return !slices.ContainsFunc(certs, func(cert string) bool { return !strings.Contains(bundle, cert) })
}

// setSources puts certs where a rebuild of the bundle finds them, and links
// them into OpenSSL's directory.
func setSources(root string, before, certs []string) error {
	sources, hashed := filepath.Join(root, sourceDir), filepath.Join(root, filepath.Dir(bundleFile))
	for i, cert := range before {
		source := filepath.Join(sources, fmt.Sprintf(sourceName, i))
		if err := errors.Join(unlinkHashed(hashed, cert, source), os.RemoveAll(source)); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(hashed, 0o755); err != nil {
		return err
	}
	for i, cert := range certs {
		source := filepath.Join(sources, fmt.Sprintf(sourceName, i))
		if err := errors.Join(replace(source, cert), linkHashed(hashed, cert, source)); err != nil {
			return err
		}
	}
	for _, dir := range anchorDirs {
		if _, err := os.Stat(filepath.Join(root, dir)); err == nil {
			return replace(filepath.Join(root, dir, "ingle.pem"), strings.Join(certs, ""))
		}
	}
	return nil
}

// findBundles returns each of the image's bundles once. If bundleFile is not
// one, it becomes a link to one: with only the added certificates in it, tools
// would trust no host whose TLS the broker passes through.
func findBundles(root string) ([]string, error) {
	var found []string
	for _, name := range append([]string{bundleFile}, otherBundles...) {
		if path, err := filepath.EvalSymlinks(filepath.Join(root, name)); err == nil && !slices.Contains(found, path) {
			found = append(found, path)
		}
	}
	own := filepath.Join(root, bundleFile)
	if len(found) == 0 {
		return []string{own}, nil
	}
	if _, err := os.Stat(own); err == nil {
		return found, nil
	}
	if err := os.RemoveAll(own); err != nil { // it may be a link to nothing
		return nil, err
	}
	return found, os.Symlink(found[0], own)
}
