package main

import (
	"os"
	"strings"
	"testing"
)

func TestTheLibrariesLogOnlyIfAsked(t *testing.T) {
	for asked, want := range map[string]string{"OTHER": "off", "TF_LOG": "", "TF_LOG_PROVIDER": "", "TF_LOG_SDK": "trace"} {
		t.Run(asked, func(t *testing.T) {
			for _, variable := range append(os.Environ(), "TF_LOG_SDK=") {
				if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "TF_LOG") {
					t.Setenv(name, "") // to have it put back
					_ = os.Unsetenv(name)
				}
			}
			t.Setenv(asked, "trace")
			if err := quietUnlessAsked(); err != nil || os.Getenv("TF_LOG_SDK") != want {
				t.Errorf("TF_LOG_SDK is %q, want %q: %v", os.Getenv("TF_LOG_SDK"), want, err)
			}
		})
	}
}
