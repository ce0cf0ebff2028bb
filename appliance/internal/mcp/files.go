package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ingle-sh/ingle/appliance/api"
)

const maxImageBytes = 1 << 20

// imageTypes are those that models take.
var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

func fileTools() []tool {
	return []tool{
		define(tool{
			name: "read_file", title: "Read a file", effect: adds, idempotent: true, onSandbox: true, tokens: true,
			description: "Read up to 32 KiB of a file from an offset. A PNG, JPEG, GIF or WebP of up to 1 MiB comes as an image; " +
				"other binary content only with the encoding base64. Wakes a paused sandbox.",
		}, readFile),
		define(tool{
			name: "write_file", title: "Write a file", effect: destroys, idempotent: true, onSandbox: true, tokens: true,
			description: "Create a file or replace it whole, making its parent directories.",
		}, writeFile),
		define(tool{
			name: "delete_file", title: "Delete a file or directory", effect: destroys, idempotent: true, onSandbox: true, tokens: true,
			description: "Remove a file, a symlink or a directory.",
		}, deleteFile),
	}
}

type pathInput struct {
	Path string `json:"path" jsonschema:"Absolute, or relative to the working directory"`
}

func checkEncoding(encoding string) error {
	if encoding != "" && encoding != api.EncodingUTF8 && encoding != api.EncodingBase64 {
		return api.Invalid("encoding", "%.40q is not an encoding; use utf8 or base64", encoding)
	}
	return nil
}

type readFileInput struct {
	pathInput
	Offset   int64  `json:"offset,omitempty" jsonschema:"In bytes. A negative one counts from the end"`
	Limit    int    `json:"limit,omitempty" jsonschema:"Most bytes to read: 32768, or fewer"`
	Encoding string `json:"encoding,omitempty" jsonschema:"utf8 (the default) or base64"`
}

type readFileOutput struct {
	Content    string `json:"content"`
	Size       int64  `json:"size" jsonschema:"Of the whole file"`
	Offset     int64  `json:"offset" jsonschema:"Where content starts"`
	NextOffset int64  `json:"next_offset,omitempty" jsonschema:"Present if the file goes on"`
	Binary     bool   `json:"binary,omitempty" jsonschema:"True if content is left out because it is not text"`
	Note       string `json:"note,omitempty"`
}

func readFile(ctx context.Context, c *call, in readFileInput) (out readFileOutput, err error) {
	limit, err := within("limit", in.Limit, budget, budget)
	if err = cmp.Or(err, checkEncoding(in.Encoding)); err != nil {
		return out, err
	}
	info, err := c.StatFile(ctx, c.sandbox, in.Path)
	if err != nil {
		return out, err
	}
	if out.Size, out.Offset = info.Size, in.Offset; in.Offset < 0 {
		out.Offset = max(0, info.Size+in.Offset)
	}
	if info.Size > 0 && out.Offset > info.Size {
		return out, api.Invalid("offset", "%d is past the end of the file, which has %d bytes", out.Offset, info.Size)
	}
	// Beyond the range is read enough to tell whether the file goes on, or to hold an image.
	most := windowSide + utf8.UTFMax
	mayBeImage := out.Offset == 0 && in.Encoding != api.EncodingBase64 && info.Size <= maxImageBytes
	if mayBeImage {
		most = max(most, int(info.Size)+1)
	}
	data, err := c.readRange(ctx, in.Path, out.Offset, most)
	if err != nil {
		return out, err
	}

	switch kind := http.DetectContentType(data); {
	case in.Encoding == api.EncodingBase64:
		piece := data[:min(len(data), limit, base64.StdEncoding.DecodedLen(budget))]
		out.Content = base64.StdEncoding.EncodeToString(piece)
		out.goesOn(piece, data)
	case mayBeImage && len(data) < most && slices.Contains(imageTypes, kind) && !utf8.Valid(data):
		out.Binary, out.Note = true, "The image follows."
		c.attached = append(c.attached, &sdk.ImageContent{MIMEType: kind, Data: data})
	default:
		out.setText(data, limit)
	}
	return out, nil
}

func (out *readFileOutput) setText(data []byte, limit int) {
	if out.Offset > 0 {
		whole := wholeStart(data)
		out.Offset, data = out.Offset+int64(len(data)-len(whole)), whole
	}
	if isBinary(data[:min(len(data), budget)]) {
		out.Binary, out.Note = true, "This is binary data. The encoding base64 gives its bytes."
		return
	}
	piece := textRange(data, limit)
	if out.Content = asText(piece); !utf8.Valid(piece) {
		out.Note = "Bytes that are not UTF-8 are shown as U+FFFD. The encoding base64 gives them as they are. "
	}
	out.goesOn(piece, data)
}

// goesOn says where to read on, if the piece shown is not all of the data read.
func (out *readFileOutput) goesOn(piece, data []byte) {
	if len(piece) == len(data) {
		return
	}
	out.NextOffset = out.Offset + int64(len(piece))
	// A file in /proc has content, and a size of zero.
	if left := out.Size - out.NextOffset; left > 0 {
		out.Note += fmt.Sprintf("%d bytes follow. ", left)
	}
	out.Note += "Read on from next_offset."
}

// readRange returns up to most bytes of a file.
func (c *call) readRange(ctx context.Context, path string, offset int64, most int) ([]byte, error) {
	file, err := c.ReadFileFrom(ctx, c.sandbox, path, offset)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(most)))
	if err != nil {
		return nil, fmt.Errorf("read the file: %w", err)
	}
	return data, nil
}

type writeFileInput struct {
	pathInput
	Content  string `json:"content"`
	Encoding string `json:"encoding,omitempty" jsonschema:"Of content: utf8 (the default) or base64"`
	Mode     string `json:"mode,omitempty" jsonschema:"Octal, such as 0755. By default a file keeps its mode, and a new one gets 0644"`
}

func writeFile(ctx context.Context, c *call, in writeFileInput) (api.FileInfo, error) {
	if err := checkEncoding(in.Encoding); err != nil {
		return api.FileInfo{}, err
	}
	var content io.Reader = strings.NewReader(in.Content)
	if in.Encoding == api.EncodingBase64 {
		decoded, err := base64.StdEncoding.DecodeString(in.Content)
		if err != nil {
			return api.FileInfo{}, api.Invalid("content", "is not base64; encode it, with padding, or use the encoding utf8")
		}
		content = bytes.NewReader(decoded)
	}
	info, err := c.WriteFile(ctx, c.sandbox, in.Path, in.Mode, content)
	if err != nil {
		return api.FileInfo{}, err
	}
	shrink(info, minItemBytes)
	return *info, nil
}

type deleteFileInput struct {
	pathInput
	Recursive bool `json:"recursive,omitempty" jsonschema:"Needed for a directory that is not empty"`
}

func deleteFile(ctx context.Context, c *call, in deleteFileInput) (none, error) {
	if in.Recursive {
		return none{}, c.DeleteTree(ctx, c.sandbox, in.Path)
	}
	return none{}, c.DeleteFile(ctx, c.sandbox, in.Path)
}
