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

// hiddenInput is something that no flag may hold: what messages call it, and
// the flag that names its file.
type hiddenInput struct{ noun, flag string }

var secretInput = hiddenInput{"value", "--value-file"}

// readHidden reads from a file, or for "-" from standard input or a prompt.
func (a *app) readHidden(ctx context.Context, input hiddenInput, file string) (api.SecretValue, error) {
	if file != "-" {
		f, err := os.Open(file)
		if err != nil {
			return "", err
		}
		defer f.Close()
		return input.read(interruptible(ctx, f))
	}
	if fd, ok := terminal(a.stdin); ok {
		return a.promptHidden(ctx, input, fd)
	}
	return input.read(interruptible(ctx, a.stdin))
}

func (a *app) promptHidden(ctx context.Context, input hiddenInput, fd int) (api.SecretValue, error) {
	state, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	fmt.Fprint(a.stderr, strings.ToUpper(input.noun[:1]), input.noun[1:], " (not shown): ")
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
			return "", fmt.Errorf("read the %s: %w", input.noun, err)
		}
		return input.read(strings.NewReader(string(typed)))
	}
}

// read reads a value, less the newline that echo and editors add.
func (input hiddenInput) read(r io.Reader) (api.SecretValue, error) {
	raw, err := io.ReadAll(io.LimitReader(r, int64(api.MaxSecretBytes+len("\r\n")+1)))
	if err != nil {
		return "", fmt.Errorf("read the %s: %w", input.noun, err)
	}
	value, cut := strings.CutSuffix(string(raw), "\n")
	if cut {
		value = strings.TrimSuffix(value, "\r")
	}
	switch {
	case value == "":
		return "", fmt.Errorf("the %s is empty; pipe it in, or give %s", input.noun, input.flag)
	case len(value) > api.MaxSecretBytes:
		return "", fmt.Errorf("the %s is too long; use at most %d bytes", input.noun, api.MaxSecretBytes)
	case !utf8.ValidString(value):
		return "", fmt.Errorf("the %s is not valid UTF-8; check the encoding of its source", input.noun)
	}
	return api.SecretValue(value), nil
}
