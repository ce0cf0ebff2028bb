package identity

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	// addedFile holds only the certificates that the appliance added.
	addedFile = "/etc/ingle/ca.pem"
	// bundleFile holds those and the image's own.
	bundleFile = "/etc/ssl/certs/ca-certificates.crt"
	// sourceDir is where update-ca-certificates finds them when it rebuilds the bundle.
	sourceDir = "/usr/local/share/ca-certificates/ingle"

	pemEnd = "-----END CERTIFICATE-----\n"
)

// TrustEnv points the tools that carry their own roots at the system's.
func TrustEnv() map[string]string {
	return map[string]string{
		"SSL_CERT_FILE":       bundleFile,
		"REQUESTS_CA_BUNDLE":  bundleFile,
		"PIP_CERT":            bundleFile,
		"AWS_CA_BUNDLE":       bundleFile,
		"NODE_EXTRA_CA_CERTS": addedFile,
	}
}

// trust makes certs the added certificates, in place of those added before.
func trust(certs []string) error {
	before, err := os.ReadFile(addedFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	added := strings.Join(certs, "")
	if string(before) == added {
		return nil
	}

	if err := os.RemoveAll(sourceDir); err != nil {
		return err
	}
	for i, cert := range certs {
		if err := replace(filepath.Join(sourceDir, fmt.Sprintf("ingle-%d.crt", i)), cert); err != nil {
			return err
		}
	}
	bundle, err := filepath.EvalSymlinks(bundleFile)
	if err != nil {
		bundle = bundleFile
	}
	err = edit(bundle, func(roots string) string {
		for cert := range strings.SplitAfterSeq(string(before), pemEnd) {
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
	return replace(addedFile, added)
}
