package main

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"github.com/klauspost/compress/zstd"
)

// writeKernel unpacks a bzImage to the ELF file inside it, which both VMMs
// boot without the cost of decompression.
func writeKernel(dst, bzImage string) error {
	image, err := os.ReadFile(bzImage)
	if err != nil {
		return err
	}
	payload, err := kernelPayload(image)
	if err != nil {
		return fmt.Errorf("%s: %w", bzImage, err)
	}
	decoder, err := zstd.NewReader(nil)
	if err != nil {
		return err
	}
	defer decoder.Close()
	vmlinux, err := decoder.DecodeAll(payload, nil)
	if err != nil {
		return fmt.Errorf("%s: decompress: %w", bzImage, err)
	}
	if _, err := elf.NewFile(bytes.NewReader(vmlinux)); err != nil {
		return fmt.Errorf("%s: %w", bzImage, err)
	}
	return os.WriteFile(dst, vmlinux, 0o644)
}

// kernelPayload finds the compressed kernel by the x86 boot protocol's header.
func kernelPayload(image []byte) ([]byte, error) {
	if len(image) < 0x250 || string(image[0x202:0x206]) != "HdrS" {
		return nil, errors.New("not a bzImage")
	}
	start := (int(image[0x1f1])+1)*512 + int(binary.LittleEndian.Uint32(image[0x248:]))
	// The payload ends with four bytes that give its decompressed size.
	end := start + int(binary.LittleEndian.Uint32(image[0x24c:])) - 4
	if end < start || end > len(image) {
		return nil, errors.New("the bzImage is cut short")
	}
	return image[start:end], nil
}
