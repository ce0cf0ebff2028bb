package agent

import (
	"errors"
	"io"
	"net/http"

	"github.com/ingle-sh/ingle/guest/internal/tree"
)

var errNoBuild = errors.New("this guest was not booted for a build")

func (a *agent) layer(*http.Request) (any, error) {
	if a.changes.Upper == "" {
		return nil, errNoBuild
	}
	return stream(func(w io.Writer) error {
		a.layerMu.Lock()
		defer a.layerMu.Unlock()
		return a.changes.WriteLayer(w)
	}), nil
}

func (a *agent) applyLayer(r *http.Request) (any, error) {
	if a.changes.Upper == "" {
		return nil, errNoBuild
	}
	if err := tree.ApplyLayer("/", r.Body); err != nil {
		return nil, err
	}
	_, err := io.Copy(io.Discard, r.Body)
	return nil, err
}

func (a *agent) skipLayer(*http.Request) (any, error) {
	if a.changes.Upper == "" {
		return nil, errNoBuild
	}
	a.layerMu.Lock()
	defer a.layerMu.Unlock()
	return nil, a.changes.Skip()
}
