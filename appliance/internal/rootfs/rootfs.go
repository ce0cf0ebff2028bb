// Package rootfs flattens the layers of an image into one read-only ext4 file
// system.
//
// Layers are untrusted. They are merged in memory, by their headers, and file
// data goes straight from the layers into the image. No entry's name is ever
// used as a path on the host.
package rootfs

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/Microsoft/hcsshim/ext4/tar2ext4"

	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
)

// Limits on what Build accepts. Totals are over all layers, and include
// entries that a higher layer replaces.
const (
	MaxEntries = 2_000_000 // with the directories that entries imply
	MaxBytes   = 64 << 30  // file data, with holes counted in full
	// MaxFileBytes keeps a file's extents within one block, beyond which the
	// ext4 writer miscounts them.
	MaxFileBytes = 32 << 30

	maxMetadataBytes = 512 << 20 // names, link targets and extended attributes
)

// Build writes the file system that layers describe to dst, atomically and
// with mode 0444. Each layer is the path of an uncompressed tar file, lowest
// first, and may hold OCI whiteouts. The same layers always give the same
// bytes. The image can only be mounted read-only.
func Build(ctx context.Context, dst string, layers []string) error {
	if len(layers) == 0 {
		return errors.New("the image has no layers")
	}
	t := newTree(budget{entries: MaxEntries, data: MaxBytes, metadata: maxMetadataBytes})
	for i, name := range layers {
		f, err := os.Open(name)
		if err != nil {
			return fmt.Errorf("open layer %d: %w", i+1, err)
		}
		defer f.Close()
		if err := t.addLayer(ctx, f); err != nil {
			return fmt.Errorf("layer %d of %d: %w", i+1, len(layers), err)
		}
	}

	out, err := atomicfile.Create(dst, 0o444)
	if err != nil {
		return fmt.Errorf("create root image: %w", err)
	}
	defer out.Abort()
	if err := writeImage(ctx, out.File, t); err != nil {
		return fmt.Errorf("write root image: %w", err)
	}
	return out.Commit()
}

func writeImage(ctx context.Context, f *os.File, t *tree) error {
	// Twice the data leaves room for every entry's inode and partial blocks.
	room := tar2ext4.MaximumDiskSize(2 * MaxBytes)
	if err := tar2ext4.ConvertTarToExt4(bufio.NewReader(newStream(ctx, t)), holeWriter{f}, room); err != nil {
		return err
	}
	// The converter ends by seeking to the end of the file system, which may
	// lie beyond the last byte written.
	end, err := f.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	if err := f.Truncate(end); err != nil {
		return err
	}
	return padInodeBitmaps(f)
}

// padInodeBitmaps sets the bits past the last inode of each group. The
// converter leaves them clear, which e2fsck reports as damage.
func padInodeBitmaps(f *os.File) error {
	const blockSize, descriptorSize, inodeBitmapField = 4096, 32, 4
	if _, err := f.Seek(0, io.SeekStart); err != nil {
		return err
	}
	super, err := tar2ext4.ReadExt4SuperBlockReadSeeker(f)
	if err != nil {
		return err
	}
	descriptors := make([]byte, super.InodesCount/super.InodesPerGroup*descriptorSize)
	if _, err := f.ReadAt(descriptors, blockSize); err != nil {
		return err
	}
	used := int64(super.InodesPerGroup / 8)
	ones := bytes.Repeat([]byte{0xff}, int(blockSize-used))
	for descriptor := range slices.Chunk(descriptors, descriptorSize) {
		bitmap := int64(binary.LittleEndian.Uint32(descriptor[inodeBitmapField:]))
		if _, err := f.WriteAt(ones, bitmap*blockSize+used); err != nil {
			return err
		}
	}
	return nil
}

// holeWriter seeks over writes that are all zeros, so that a sparse entry
// takes little room on the host. It is only right for a new file in which
// nothing is overwritten.
type holeWriter struct{ io.ReadWriteSeeker }

func (w holeWriter) Write(p []byte) (int, error) {
	if len(p) == 0 || p[0] != 0 || !bytes.Equal(p[1:], p[:len(p)-1]) {
		return w.ReadWriteSeeker.Write(p)
	}
	if _, err := w.Seek(int64(len(p)), io.SeekCurrent); err != nil {
		return 0, err
	}
	return len(p), nil
}
