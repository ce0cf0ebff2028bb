package rootfs

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
)

var zeroBlock [tarBlock]byte

// stream reads a tree as a tar file that the converter cannot misread: every
// name comes once, after its parent, and every hard link after its target.
type stream struct {
	ctx     context.Context
	pending []visit // a stack
	written map[*inode]visit
	header  bytes.Buffer
	current io.Reader // the rest of the entry being read
}

// visit is a name in a directory. Siblings share dir, which keeps memory in
// proportion to the names rather than to the paths.
type visit struct {
	dir, name string
	node      *node
}

func (v visit) path() string { return path.Join(v.dir, v.name) }

func newStream(ctx context.Context, t *tree) *stream {
	return &stream{
		ctx:     ctx,
		pending: []visit{{name: ".", node: t.root}},
		written: map[*inode]visit{},
		current: bytes.NewReader(nil),
	}
}

func (s *stream) Read(p []byte) (int, error) {
	for {
		if err := s.ctx.Err(); err != nil {
			return 0, err
		}
		n, err := s.current.Read(p)
		if !errors.Is(err, io.EOF) {
			return n, err
		}
		if n > 0 {
			return n, nil
		}
		if len(s.pending) == 0 {
			return 0, io.EOF
		}
		v := s.pending[len(s.pending)-1]
		s.pending = s.pending[:len(s.pending)-1]
		if err := s.begin(v); err != nil {
			return 0, fmt.Errorf("entry %.300q: %w", v.path(), err)
		}
	}
}

// begin makes v the current entry, and its children the next ones.
func (s *stream) begin(v visit) error {
	name, n := v.path(), v.node
	for _, child := range slices.Backward(slices.Sorted(maps.Keys(n.children))) {
		s.pending = append(s.pending, visit{dir: name, name: child, node: n.children[child]})
	}

	h := n.header(name)
	if first, ok := s.written[n.inode]; ok {
		h = &tar.Header{Format: tar.FormatPAX, Typeflag: tar.TypeLink, Name: name, Linkname: first.path()}
	} else if n.kind != tar.TypeDir {
		s.written[n.inode] = v
	}
	s.header.Reset()
	if err := tar.NewWriter(&s.header).WriteHeader(h); err != nil {
		return err
	}
	s.current = &s.header
	if h.Size == 0 {
		return nil
	}
	data, err := n.data.open()
	if err != nil {
		return err
	}
	s.current = io.MultiReader(&s.header, data, bytes.NewReader(zeroBlock[:padding(h.Size)]))
	return nil
}
