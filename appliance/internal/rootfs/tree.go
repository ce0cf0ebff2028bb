package rootfs

import (
	"archive/tar"
	"errors"
	"fmt"
	"path"
	"strings"
)

const (
	whiteoutPrefix = ".wh."
	opaqueMarker   = ".wh..wh..opq"
	typeVolumeName = 'V' // GNU tar's label for the archive

	// Linux's own limits.
	maxNameBytes = 255
	maxPathBytes = 4095
	maxSymlinks  = 40
)

var errNoDirectory = errors.New("no such directory")

// tree is the file system that the layers added so far describe.
type tree struct {
	root  *node
	layer int // the layer being added, from 1
	left  budget
}

// node is one name in the tree. Hard links are nodes that share an inode, so
// replacing or removing one leaves the others as they were.
type node struct {
	*inode
	parent   *node            // the root is its own parent
	children map[string]*node // nil unless a directory
	pathLen  int
	// written is the last layer that wrote this name or one below it. A
	// whiteout spares what its own layer wrote, in whichever order they come.
	written int
	cleared int // the last layer that hid what lower layers put in here
}

// budget is what remains of the limits.
type budget struct{ entries, data, metadata int64 }

func (b *budget) spend(data, metadata int64) error {
	switch {
	case b.entries < 1:
		return fmt.Errorf("the image has more than %d entries", MaxEntries)
	case data > MaxFileBytes:
		return fmt.Errorf("the file is larger than %d GiB", MaxFileBytes>>30)
	case data > b.data:
		return fmt.Errorf("the image's files are larger than %d GiB in all", MaxBytes>>30)
	case metadata > b.metadata:
		return fmt.Errorf("the image's names and extended attributes are larger than %d MiB in all", maxMetadataBytes>>20)
	}
	b.entries--
	b.data -= data
	b.metadata -= metadata
	return nil
}

func newTree(limits budget) *tree {
	root := &node{inode: impliedDirectory(), children: map[string]*node{}}
	root.parent = root
	return &tree{root: root, left: limits}
}

// add applies one entry of the current layer.
func (t *tree) add(h *tar.Header, data content) error {
	if !hasData(h) {
		data = content{}
	}
	if err := t.left.spend(data.size, metadataSize(h)); err != nil {
		return err
	}
	if h.Typeflag == tar.TypeXGlobalHeader || h.Typeflag == typeVolumeName {
		return nil
	}
	name, err := cleanName(h.Name)
	if err != nil {
		return fmt.Errorf("the name %w", err)
	}
	dir, base := path.Split(name)
	switch {
	case strings.Contains("/"+dir, "/"+whiteoutPrefix):
		return nil // bookkeeping of AUFS, such as .wh..wh.plnk/
	case base == opaqueMarker:
		return t.makeOpaque(dir)
	case strings.HasPrefix(base, whiteoutPrefix):
		return t.whiteOut(dir, strings.TrimPrefix(base, whiteoutPrefix))
	case h.Typeflag == tar.TypeChar && h.Devmajor == 0 && h.Devminor == 0:
		// Overlayfs would take this device for a whiteout, and never show it.
		return t.whiteOut(dir, base)
	}

	var in *inode
	if h.Typeflag == tar.TypeLink {
		in, err = t.linkTarget(h.Linkname)
	} else {
		in, err = newInode(h, data)
	}
	if err != nil {
		return err
	}
	if name == "" {
		if in.kind != tar.TypeDir {
			return errors.New("the root must be a directory")
		}
		t.root.inode = in
		return nil
	}
	parent, err := t.resolve(dir, t.ensureChild)
	if err != nil {
		return err
	}
	_, err = t.put(parent, base, in)
	return err
}

// cleanName returns name relative to the root, which itself is "". Its errors
// are predicates, for the caller to give a subject.
func cleanName(name string) (string, error) {
	if len(name) > maxPathBytes {
		return "", fmt.Errorf("is longer than %d bytes", maxPathBytes)
	}
	name = path.Clean(strings.TrimLeft(name, "/"))
	if name == ".." || strings.HasPrefix(name, "../") {
		return "", errors.New(`climbs out of the image with ".."`)
	}
	if name == "." {
		return "", nil
	}
	return name, nil
}

// put gives in a name in dir. A directory over a directory keeps its children;
// anything else replaces what was there.
func (t *tree) put(dir *node, name string, in *inode) (*node, error) {
	n := dir.children[name]
	if n == nil || n.kind != tar.TypeDir || in.kind != tar.TypeDir {
		n = &node{parent: dir, pathLen: dir.pathLen + 1 + len(name)}
		if len(name) > maxNameBytes {
			return nil, fmt.Errorf("a part of the name is longer than %d bytes", maxNameBytes)
		}
		if n.pathLen > maxPathBytes {
			return nil, fmt.Errorf("the path it leads to is longer than %d bytes", maxPathBytes)
		}
		if in.kind == tar.TypeDir {
			n.children = map[string]*node{}
		}
		dir.children[strings.Clone(name)] = n
	}
	n.inode = in
	for up := n; up.written != t.layer; up = up.parent {
		up.written = t.layer
	}
	return n, nil
}

// resolve returns the directory at name, following symbolic links as a process
// whose root is the image would. Each step is taken by child, which returns a
// directory or a symbolic link.
func (t *tree) resolve(name string, child func(dir *node, name string) (*node, error)) (*node, error) {
	dir, links := t.root, 0
	for name != "" {
		var part string
		part, name, _ = strings.Cut(name, "/")
		if part == "" || part == "." {
			continue
		}
		if part == ".." {
			dir = dir.parent
			continue
		}
		n, err := child(dir, part)
		if err != nil {
			return nil, err
		}
		if n.kind == tar.TypeDir {
			dir = n
			continue
		}
		if links++; links > maxSymlinks {
			return nil, errors.New("too many levels of symbolic links")
		}
		if path.IsAbs(n.target) {
			dir = t.root
		}
		name = n.target + "/" + name
	}
	return dir, nil
}

func existingChild(dir *node, name string) (*node, error) {
	if n := dir.children[name]; n != nil && (n.kind == tar.TypeDir || n.kind == tar.TypeSymlink) {
		return n, nil
	}
	return nil, errNoDirectory
}

// ensureChild makes a directory where there is nothing, or a lower layer's file.
func (t *tree) ensureChild(dir *node, name string) (*node, error) {
	if n, err := existingChild(dir, name); err == nil {
		return n, nil
	}
	if n := dir.children[name]; n != nil && n.written == t.layer {
		return nil, fmt.Errorf("its parent %q is not a directory", name)
	}
	if err := t.left.spend(0, int64(len(name))); err != nil {
		return nil, err
	}
	return t.put(dir, name, impliedDirectory())
}

func (t *tree) linkTarget(target string) (*inode, error) {
	name, err := cleanName(target)
	if err != nil {
		return nil, fmt.Errorf("the hard link's target %.300q %w", target, err)
	}
	dir, base := path.Split(name)
	parent, err := t.resolve(dir, existingChild)
	if err != nil {
		return nil, fmt.Errorf("the hard link's target %.300q: %w", target, err)
	}
	n := parent.children[base]
	if n == nil || n.kind == tar.TypeDir {
		return nil, fmt.Errorf("the hard link's target %.300q is not a file in the image", target)
	}
	return n.inode, nil
}

func (t *tree) whiteOut(dir, name string) error {
	if name == "" || name == "." || name == ".." {
		return errors.New("the whiteout names no file")
	}
	parent, err := t.resolve(dir, existingChild)
	if errors.Is(err, errNoDirectory) {
		return nil
	}
	if err != nil {
		return err
	}
	t.hide(parent, name)
	return nil
}

func (t *tree) makeOpaque(dir string) error {
	n, err := t.resolve(dir, t.ensureChild)
	if err != nil {
		return err
	}
	t.hideChildren(n)
	return nil
}

// hide removes what lower layers put at and below name.
func (t *tree) hide(dir *node, name string) {
	if n := dir.children[name]; n != nil && n.written == t.layer {
		t.hideChildren(n)
	} else {
		delete(dir.children, name)
	}
}

func (t *tree) hideChildren(dir *node) {
	if dir.cleared == t.layer {
		return // keeps a layer full of markers from taking quadratic time
	}
	dir.cleared = t.layer
	for name := range dir.children {
		t.hide(dir, name)
	}
}
