package main

import (
	"os"
	"slices"
	"strings"
)

// quietUnlessAsked turns off the plugin libraries' own logs if Terraform is keeping none.
// They trace every attribute of every call, for Terraform to parse and drop.
func quietUnlessAsked() error {
	if slices.ContainsFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "TF_LOG") }) {
		return nil
	}
	return os.Setenv("TF_LOG_SDK", "off")
}
