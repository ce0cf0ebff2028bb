package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ingle-sh/ingle/appliance/api"
)

const valueHelp = "The value comes from --value-file or standard input, less one final newline. At a\nterminal it is asked for and not echoed."

func addValueFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("value-file", "-", "read the value from `FILE`; - is standard input")
}

func (a *app) secretValue(ctx context.Context, file string) (api.SecretValue, error) {
	if file != "-" {
		f, err := os.Open(file)
		if err != nil {
			return "", err
		}
		defer f.Close()
		return readSecretValue(interruptible(ctx, f))
	}
	if fd, ok := terminal(a.stdin); ok {
		return a.promptSecretValue(ctx, fd)
	}
	return readSecretValue(interruptible(ctx, a.stdin))
}

func (a *app) promptSecretValue(ctx context.Context, fd int) (api.SecretValue, error) {
	state, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	fmt.Fprint(a.stderr, "Value (not shown): ")
	defer fmt.Fprintln(a.stderr)
	var typed []byte
	read := make(chan error, 1)
	go func() {
		var err error
		typed, err = term.ReadPassword(fd)
		read <- err
	}()
	select {
	case <-ctx.Done():
		// The read cannot be interrupted, so it will not turn the echo back on.
		return "", errors.Join(ctx.Err(), term.Restore(fd, state))
	case err := <-read:
		if err != nil {
			return "", fmt.Errorf("read the value: %w", err)
		}
		return readSecretValue(strings.NewReader(string(typed)))
	}
}

// readSecretValue reads a value, less the newline that echo and editors add.
func readSecretValue(r io.Reader) (api.SecretValue, error) {
	raw, err := io.ReadAll(io.LimitReader(r, int64(api.MaxSecretBytes+len("\r\n")+1)))
	if err != nil {
		return "", fmt.Errorf("read the value: %w", err)
	}
	value, cut := strings.CutSuffix(string(raw), "\n")
	if cut {
		value = strings.TrimSuffix(value, "\r")
	}
	switch {
	case value == "":
		return "", errors.New("the value is empty; pipe it in, or give --value-file")
	case len(value) > api.MaxSecretBytes:
		return "", fmt.Errorf("the value is too long; use at most %d bytes", api.MaxSecretBytes)
	case !utf8.ValidString(value):
		return "", errors.New("the value is not valid UTF-8; check the encoding of its source")
	}
	return api.SecretValue(value), nil
}
