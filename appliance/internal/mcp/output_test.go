package mcp

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ingle-sh/ingle/appliance/api"
)

// mixed has characters of every length, and some that JSON escapes.
var mixed = strings.Repeat("aé€😀\n\x1b\"", 9000)

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func FuzzExcerpt(f *testing.F) {
	f.Add("aé€😀\n", uint16(9000), uint8(7))
	f.Add("\x01", uint16(20000), uint8(255))
	f.Add("x", uint16(budget), uint8(1))
	f.Add("x", uint16(budget+1), uint8(100))
	f.Fuzz(func(t *testing.T, unit string, count uint16, chunk uint8) {
		text := strings.Repeat(strings.ToValidUTF8(unit[:min(len(unit), 16)], "?"), int(count))
		var w window
		for piece := range slices.Chunk([]byte(text), int(chunk)+1) {
			_, _ = w.Write(piece)
		}
		shown, want := w.excerpt(budget), text
		if shown.binary {
			equal(t, "has a NUL", strings.Contains(text, "\x00"), true)
			return
		}
		if shown.omitted > 0 {
			want = fmt.Sprintf("%s\n[... %d bytes left out ...]\n%s", text[:shown.omittedAt], shown.omitted, text[shown.omittedAt+shown.omitted:])
		}
		equal(t, "text", shown.text, want)
		equal(t, "fits", len(encode(shown.text)) < budget+64, true)
	})
}

func TestAWindowTakesConstantMemory(t *testing.T) {
	var w window
	for range 2000 {
		_, _ = w.Write([]byte(mixed[:50_000]))
	}
	if held := cap(w.head) + cap(w.tail); w.total != 100_000_000 || held > 8*budget {
		t.Errorf("it holds %d bytes of %d", held, w.total)
	}
}

// events splits output into events of a size that cuts characters.
func events(kind string, output []byte, offset int) (all []any) {
	for piece := range slices.Chunk(output, 4099) {
		offset += len(piece)
		all = append(all, api.StreamEvent{Type: kind, Data: piece, Offset: int64(offset)})
	}
	return all
}

func TestRunSharesTheBudgetBetweenStreams(t *testing.T) {
	run := func(stdout, stderr string) runOutput {
		stream := slices.Concat([]any{api.StreamEvent{Type: api.EventStart}}, events(api.EventStdout, []byte(stdout), 0),
			events(api.EventStderr, []byte(stderr), 0), []any{api.StreamEvent{Type: api.EventExit, Exit: &api.Exit{ExitCode: 3}}})
		return succeed[runOutput](dial(t, theToken, routes{"POST " + box + "/exec/stream": answer(stream...)}), "run_command", `{"command":"x"}`)
	}
	long := strings.Repeat("x", 30_000)
	equal(t, "one long stream", run(long, "caf\xe9 au lait"), runOutput{Exit: api.Exit{ExitCode: 3}, Stdout: long, Stderr: "caf\ufffd au lait"})
	equal(t, "binary", run(string(noise(100_000)), "").Stdout, "[100000 bytes of binary data]")
	both := run(mixed, mixed+"the cause")
	if !strings.HasSuffix(both.Stderr, "the cause") || strings.Contains(both.Stdout+both.Stderr, "\ufffd") || !strings.Contains(both.Note, "read_file") {
		t.Errorf("two long streams gave %+v", both)
	}
}

func TestATimeoutSplitsNoCharacter(t *testing.T) {
	var stdout window
	_, _ = stdout.Write([]byte("a€")[:3])
	equal(t, "stdout", outcome(api.Exit{TimedOut: true}, &stdout, &window{}, 1).Stdout, "a")
}

// spawned serves the output of the command "c", of which the first dropped bytes are gone.
func spawned(t *testing.T, output string, dropped int, exit *api.Exit) session {
	return dial(t, theToken, routes{
		"GET " + box + "/commands/c": answer(api.CommandInfo{Exit: exit}),
		"GET " + box + "/commands/c/output": func(w http.ResponseWriter, r *http.Request) {
			offset, _ := strconv.Atoi(r.FormValue("offset"))
			if offset < dropped {
				offset = dropped
				answer(api.StreamEvent{Type: api.EventGap, Offset: int64(dropped)})(w, r)
			}
			answer(events(api.EventStdout, []byte(output[offset:]), offset)...)(w, r)
			if exit != nil {
				answer(api.StreamEvent{Type: api.EventExit, Exit: exit})(w, r)
			}
		},
	})
}

func readFrom(s session, offset int64, limit int) readCommandOutput {
	return succeed[readCommandOutput](s, "read_command", fmt.Sprintf(`{"command_id":"c","offset":%d,"limit":%d}`, offset, limit))
}

func TestWhatReadCommandLeavesOutCanBeRead(t *testing.T) {
	s := spawned(t, mixed, 0, &api.Exit{})
	first := readFrom(s, 0, 0)
	equal(t, "next offset", first.NextOffset, int64(len(mixed)))
	got, _, _ := strings.Cut(first.Output, "\n[... ")
	equal(t, "note", first.Note, fmt.Sprintf("To see what was left out, read from offset %d with a limit.", len(got)))
	for more := true; more; {
		next := readFrom(s, int64(len(got)), 20_001)
		got, more = got+next.Output, next.Note != ""
		equal(t, "next offset", next.NextOffset, int64(len(got)))
		equal(t, "running", next.Running, false)
	}
	equal(t, "all of it", got, mixed)
}

func TestReadCommandSplitsNoCharacter(t *testing.T) {
	equal(t, "half written", readFrom(spawned(t, "a€"[:3], 0, nil), 0, 0), readCommandOutput{Output: "a", NextOffset: 1, Running: true})
	equal(t, "half dropped", readFrom(spawned(t, "a€b", 2, nil), 0, 0), readCommandOutput{Output: "b", NextOffset: 5, Running: true, DroppedBytes: 2})
	equal(t, "a small limit", readFrom(spawned(t, "€b", 0, nil), 0, 1).Output, "€")
	equal(t, "never finished", readFrom(spawned(t, "the end\xe2", 0, &api.Exit{}), 0, 0).Output, "the end\ufffd")
}

func file(t *testing.T, content []byte, size int) session {
	return dial(t, theToken, routes{
		"GET " + box + "/files/stat": answer(api.FileInfo{Size: int64(size)}),
		"GET " + box + "/files": func(w http.ResponseWriter, r *http.Request) {
			offset, _ := strconv.Atoi(r.FormValue("offset"))
			_, _ = w.Write(content[min(offset, len(content)):])
		},
	})
}

func TestAFileIsReadWholeByRanges(t *testing.T) {
	for encoding, content := range map[string][]byte{api.EncodingUTF8: []byte(mixed), api.EncodingBase64: noise(100_000)} {
		for _, size := range []int{len(content), 0} { // as in /proc
			s, got := file(t, content, size), []byte{}
			for more := true; more; {
				out := succeed[readFileOutput](s, "read_file", fmt.Sprintf(`{"path":"f","encoding":%q,"offset":%d,"limit":30001}`, encoding, len(got)))
				piece := []byte(out.Content)
				if encoding == api.EncodingBase64 {
					piece, _ = base64.StdEncoding.DecodeString(out.Content)
				}
				got, more = append(got, piece...), out.NextOffset != 0
			}
			equal(t, encoding, bytes.Equal(got, content), true)
		}
	}
	s := file(t, []byte("a€b"), 5)
	equal(t, "the end", succeed[readFileOutput](s, "read_file", `{"path":"f","offset":-3}`), readFileOutput{Content: "b", Size: 5, Offset: 4})
	s.fail("read_file", `{"path":"f","offset":6}`, "past the end of the file, which has 5 bytes")
}

func TestOnlyASmallImageIsAttached(t *testing.T) {
	const png = "\x89PNG\r\n\x1a\n"
	for name, c := range map[string]struct {
		content       string
		binary, image bool
	}{
		"a small image":  {png + string(noise(200_000)), true, true},
		"a large image":  {png + string(noise(maxImageBytes)), true, false},
		"other data":     {string(noise(100)), true, false},
		"text like one":  {"GIF89a is a format", false, false},
		"an empty file":  {"", false, false},
		"a Latin-1 file": {"caf\xe9 au lait", false, false},
	} {
		result, text := file(t, []byte(c.content), len(c.content)).call("read_file", `{"path":"f"}`)
		image, attached := result.Content[len(result.Content)-1].(*sdk.ImageContent)
		if result.IsError || strings.Contains(text, `"binary":true`) != c.binary || attached != c.image || attached && string(image.Data) != c.content {
			t.Errorf("%s: got %s, with an image: %v", name, text, attached)
		}
	}
}

func TestAnArchiveIsALinkAndIsBounded(t *testing.T) {
	s := dial(t, theToken, routes{"GET " + box + "/directories/zip": func(w http.ResponseWriter, r *http.Request) {
		for _, err := fmt.Fprint(w, r.FormValue("path")); err == nil && r.FormValue("path") == "endless"; {
			_, err = fmt.Fprint(w, mixed)
		}
	}})
	result, _ := s.call("download_directory", `{"path":"/a b/c+d&é?#~"}`)
	link := result.Content[1].(*sdk.ResourceLink)
	equal(t, "name", link.Name, "c+d&é?#~.zip")
	read, err := s.ReadResource(t.Context(), &sdk.ReadResourceParams{URI: link.URI})
	check(t, err)
	equal(t, "the path that was read", string(read.Contents[0].Blob), "/a b/c+d&é?#~")

	s.fail("download_directory", `{"path":"endless"}`, "too_large: the archive is over 4 MiB")
	_, err = s.ReadResource(t.Context(), &sdk.ReadResourceParams{URI: archivePrefix + boxID + archiveRoute + "?path=endless"})
	equal(t, "reading it is refused", strings.Contains(fmt.Sprint(err), "over 4 MiB"), true)
}

// paged answers with pages of a list of count items.
func paged[T any](count int, item func(int) T) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		from, _ := strconv.Atoi(r.FormValue("cursor"))
		limit, _ := strconv.Atoi(r.FormValue("limit"))
		var some api.Page[T]
		for i := from; i < min(from+limit, count); i++ {
			some.Items = append(some.Items, item(i))
		}
		if from+limit < count {
			some.NextCursor = fmt.Sprint(from + limit)
		}
		answer(some)(w, r)
	}
}

func TestPagesFitAndMissNothing(t *testing.T) {
	const count = 150
	long := strings.Repeat("€", 3000)
	s := dial(t, theToken, routes{
		"GET " + box + "/directories": paged(count, func(i int) api.FileInfo {
			return api.FileInfo{Name: fmt.Sprintf("%03d", i), Size: int64(i), Target: long}
		}),
		"GET /v1/audit": paged(count, func(i int) api.AuditEvent {
			return api.AuditEvent{Size: int64(i), Text: long, Args: slices.Repeat([]string{"x"}, 256)}
		}),
	})
	for name, args := range map[string]string{"list_directory": `"path":".",`, "list_audit_events": ""} {
		seen := 0
		for cursor := ""; seen == 0 || cursor != ""; {
			got := succeed[page[struct{ Size int }]](s, name, fmt.Sprintf(`{%s"cursor":%q}`, args, cursor))
			equal(t, "says that it shortened", got.Note != "", true)
			for _, item := range got.Items {
				equal(t, name, item.Size, seen)
				seen++
			}
			cursor = got.NextCursor
		}
		equal(t, name, seen, count)
	}
	equal(t, "one entry alone", succeed[page[api.AuditEvent]](s, "list_audit_events", `{"limit":1}`).Items[0].Text, long)
}

func TestAGuestCannotMakeAListEndless(t *testing.T) {
	s := dial(t, theToken, routes{
		"GET " + box + "/directories": answer(api.Page[api.FileInfo]{Items: []api.FileInfo{{Name: "a"}}, NextCursor: "more"}),
		"GET " + box + "/commands":    answer(api.Page[api.CommandInfo]{Items: []api.CommandInfo{{ID: "a"}}, NextCursor: "more"}),
	})
	equal(t, "a directory's cursor", succeed[page[api.FileInfo]](s, "list_directory", `{"path":"."}`).NextCursor, "more")
	equal(t, "the commands' cursor", succeed[page[commandView]](s, "list_commands", `{}`).NextCursor, "more")
}
