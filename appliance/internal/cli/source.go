package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

// parseCopy splits PATH=LOCAL at the first '='.
func parseCopy(text string) (*api.Copy, error) {
	destination, source, _ := strings.Cut(text, "=")
	if destination == "" || source == "" {
		return nil, errors.New("write it as PATH=LOCAL, with the path in the guest first")
	}
	return &api.Copy{Destination: destination, File: api.File{Source: source}}, nil
}

// addSourceOptions adds the flags that qualify the flag called name. Each holds
// for the last of copies at the time that it is read.
func addSourceOptions(cmd *cobra.Command, name string, copies *[]*api.Copy) {
	add := func(option, usage string, flag func(*api.File) flagFunc) {
		cmd.Flags().Var(flagFunc(func(value string) error {
			if len(*copies) == 0 {
				return fmt.Errorf("put it after the --%s that it is for", name)
			}
			return flag(&(*copies)[len(*copies)-1].File)(value)
		}), name+"-"+option, fmt.Sprintf(usage, name))
	}
	add("mode", "give the file of the last --%s the octal `MODE` (default 0644)", func(f *api.File) flagFunc { return refFlag(&f.Mode) })
	add("owner", "give what the last --%s places to `USER[:GROUP]`", func(f *api.File) flagFunc { return refFlag(&f.Owner) })
	add("exclude", "leave `PATTERN` out of the directory of the last --%s (repeatable)", func(f *api.File) flagFunc { return listFlag(&f.Exclude) })
}

// uploadSources uploads the source of each copy and fills in its File. A source
// that is missing is found before any is sent.
func (a *app) uploadSources(ctx context.Context, copies []*api.Copy) error {
	for _, entry := range copies {
		if _, err := os.Stat(entry.Source); err != nil {
			return fmt.Errorf("the local source of %s: %w", entry.Destination, err)
		}
	}
	for _, entry := range copies {
		err := a.metered("Uploading "+escape(entry.Source), 0, func(c *client.Client) (err error) {
			entry.SHA256, entry.Directory, err = c.UploadSource(ctx, entry.Source, entry.Exclude)
			return err
		})
		if err != nil {
			return fmt.Errorf("upload %s: %w", entry.Source, err)
		}
	}
	return nil
}

func (a *app) uploadArchive(ctx context.Context, path string) (archive *api.Archive, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file; give an image archive or a root tarball", path)
	}
	err = a.metered("Uploading", info.Size(), func(c *client.Client) (err error) {
		archive, err = c.UploadArchive(ctx, path)
		return err
	})
	return archive, err
}

// metered runs upload with a client of its own, and shows how much that has
// sent. total is zero when it is unknown.
func (a *app) metered(label string, total int64, upload func(*client.Client) error) error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	var m meter
	m.total.Store(total)
	cfg.WrapTransport = func(next http.RoundTripper) http.RoundTripper { return meteredTransport{next, &m} }
	c, err := client.New(cfg)
	if err != nil {
		return err
	}
	defer a.show(label, &m)()
	return upload(c)
}

type meteredTransport struct {
	next  http.RoundTripper
	meter *meter
}

func (t meteredTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil && req.Body != http.NoBody {
		req = req.Clone(req.Context())
		req.Body = struct {
			io.Reader
			io.Closer
		}{t.meter.count(req.Body), req.Body}
	}
	return t.next.RoundTrip(req)
}

// formatFile describes what is placed at a path, without its content.
func formatFile(path string, f api.File) string {
	text := path + "=" + f.Source
	var notes []string
	switch {
	case f.Source == "":
		text, notes = path, []string{"inline"}
	case f.Directory:
		notes = []string{"directory"}
	}
	if len(f.Exclude) > 0 {
		notes = append(notes, "without "+strings.Join(f.Exclude, " "))
	}
	if f.Mode != "" {
		notes = append(notes, "mode "+f.Mode)
	}
	if f.Owner != "" {
		notes = append(notes, "owner "+f.Owner)
	}
	if len(notes) == 0 {
		return text
	}
	return text + " (" + strings.Join(notes, ", ") + ")"
}
