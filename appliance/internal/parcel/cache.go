package parcel

import (
	"container/list"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// cache keeps the objects of the chunks that were last used, by address. Its
// files are not synced or trusted: a reader opens them as it would any object.
type cache struct {
	dir   string
	limit int64

	mu     sync.Mutex
	bytes  int64
	recent list.List // of *cached, the newest first
	byName map[string]*list.Element
}

type cached struct {
	name  string
	bytes int64
}

func openCache(dir string, limit int64) (*cache, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	files, err := statAll(dir)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	c := &cache{dir: dir, limit: limit, byName: map[string]*list.Element{}}
	for _, f := range files {
		c.admit(f.Name(), f.Size())
	}
	return c, nil
}

// statAll describes the entries of a directory.
func statAll(dir string) (files []fs.FileInfo, err error) {
	d, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	return d.Readdir(0)
}

func (c *cache) size() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bytes
}

// get returns nil unless the cache has a file.
func (c *cache) get(name string) []byte {
	c.mu.Lock()
	e := c.byName[name]
	if e != nil {
		c.recent.MoveToFront(e)
	}
	c.mu.Unlock()
	if e == nil {
		return nil
	}
	object, err := os.ReadFile(filepath.Join(c.dir, name))
	if err != nil {
		c.drop(name)
		return nil
	}
	return object
}

// put does what the disk allows.
func (c *cache) put(name string, object []byte) {
	if int64(len(object)) > c.limit {
		return
	}
	f, err := os.CreateTemp(c.dir, "new")
	if err != nil {
		return
	}
	_, err = f.Write(object)
	closeErr := f.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil || closeErr != nil || c.byName[name] != nil || os.Rename(f.Name(), filepath.Join(c.dir, name)) != nil {
		_ = os.Remove(f.Name())
		return
	}
	c.admit(name, int64(len(object)))
}

func (c *cache) drop(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.byName[name]; e != nil {
		c.evict(e)
	}
}

// admit and evict need mu.
func (c *cache) admit(name string, bytes int64) {
	const block = 4096
	bytes = (bytes + block - 1) / block * block
	c.byName[name] = c.recent.PushFront(&cached{name, bytes})
	for c.bytes += bytes; c.bytes > max(0, c.limit); {
		c.evict(c.recent.Back())
	}
}

func (c *cache) evict(e *list.Element) {
	file := c.recent.Remove(e).(*cached)
	delete(c.byName, file.name)
	c.bytes -= file.bytes
	_ = os.Remove(filepath.Join(c.dir, file.name))
}
