package agent

import (
	"io"
	"net/http"
	"path/filepath"

	"github.com/ingle-sh/ingle/guest/internal/files"
	"github.com/ingle-sh/ingle/guest/internal/identity"
	"github.com/ingle-sh/ingle/guest/protocol"
)

// resolve makes a path absolute, starting from the working directory.
func (a *agent) resolve(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join("/", a.defaults().WorkingDir, path)
}

func (a *agent) path(r *http.Request) string { return a.resolve(query(r, "path")) }

// owner is the default user or, if that has been removed, root.
func (a *agent) owner() files.Owner {
	account, err := identity.LookupAccount(a.defaults().User)
	if err != nil {
		return files.Owner{}
	}
	return files.Owner{UID: int(account.UID), GID: int(account.GID)}
}

func mode(r *http.Request) int { return int(number(r, "mode", 8)) }

func (a *agent) readFile(r *http.Request) (any, error) {
	return stream(func(w io.Writer) error {
		f, err := files.Open(a.path(r))
		if err != nil {
			return err
		}
		defer f.Close()
		if offset := number(r, "offset", 10); offset > 0 {
			if _, err := f.Seek(offset, io.SeekStart); err != nil {
				return protocol.Invalid("offset", err.Error())
			}
		}
		_, err = io.Copy(w, struct{ io.Reader }{f})
		return err
	}), nil
}

func (a *agent) writeFile(r *http.Request) (any, error) {
	return files.Write(a.path(r), mode(r), a.owner(), r.Body)
}

// namedOwner is the owner that a request names, or else the default one.
func (a *agent) namedOwner(r *http.Request) (files.Owner, error) {
	name := query(r, "owner")
	if name == "" {
		return a.owner(), nil
	}
	account, err := identity.LookupAccount(name)
	if err != nil {
		return files.Owner{}, protocol.Invalid("owner", err.Error())
	}
	return files.Owner{UID: int(account.UID), GID: int(account.GID)}, nil
}

func (a *agent) placeFile(r *http.Request) (any, error) {
	owner, err := a.namedOwner(r)
	if err != nil {
		return nil, err
	}
	return files.Place(a.path(r), mode(r), owner, r.Body)
}

func (a *agent) unpackDirectory(r *http.Request) (any, error) {
	owner, err := a.namedOwner(r)
	if err != nil {
		return nil, err
	}
	if err := files.Unpack(a.path(r), owner, r.Body); err != nil {
		return nil, err
	}
	_, err = io.Copy(io.Discard, r.Body) // a tar file may be padded
	return nil, err
}

func (a *agent) deleteFile(r *http.Request) (any, error) {
	if query(r, "recursive") == "true" {
		return nil, files.DeleteTree(a.path(r))
	}
	return nil, files.Delete(a.path(r))
}

func (a *agent) statFile(r *http.Request) (any, error) {
	return files.Stat(a.path(r))
}

func (a *agent) listDirectory(r *http.Request) (any, error) {
	return files.List(a.path(r), query(r, "after"), int(number(r, "limit", 10)))
}

func (a *agent) makeDirectory(r *http.Request) (any, error) {
	return nil, files.MakeDir(a.path(r), mode(r), a.owner())
}

func (a *agent) zipDirectory(r *http.Request) (any, error) {
	return stream(func(w io.Writer) error { return files.Zip(w, a.path(r)) }), nil
}

func (a *agent) makeSymlink(r *http.Request) (any, error) {
	return nil, files.Symlink(a.path(r), query(r, "target"), a.owner())
}
