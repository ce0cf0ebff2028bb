package agent

import (
	"log"
	"net/http"
	"time"

	"github.com/ingle-sh/ingle/guest/internal/boot"
	"github.com/ingle-sh/ingle/guest/internal/journal"
	"github.com/ingle-sh/ingle/guest/protocol"
)

// hurriedWork is how long files are looked at for a caller who wants the journal now.
const hurriedWork = 250 * time.Millisecond

// reports is the journal and those who write to it.
type reports struct {
	journal *journal.Journal
	logs    *journal.Logs
	// files is nil in a build, and if blind says why files cannot be watched.
	files *journal.Files
	blind error
}

func newReports(build bool) *reports {
	r := &reports{journal: journal.New()}
	r.logs = &journal.Logs{Journal: r.journal}
	if !build {
		if r.files, r.blind = journal.WatchFiles(r.journal, boot.DiskDir, boot.Locate); r.blind != nil {
			log.Printf("watch files: %v", r.blind)
		}
	}
	return r
}

// follow takes up a new identity. What happened in a template or in a fork's
// source is not this sandbox's to report.
func (r *reports) follow(before, now protocol.Identity) {
	if now.MachineID != before.MachineID {
		if r.files != nil {
			r.files.Clear()
		}
		r.logs.Follow(nil)
		r.journal.Clear()
		if r.blind != nil {
			r.journal.Add(protocol.Entry{Kind: protocol.EntryFile, Action: protocol.ActionDrop, Text: "files cannot be watched: " + r.blind.Error()})
		}
	}
	if now.Key != before.Key {
		r.journal.Reconnect()
	}
	r.logs.Follow(now.LogFiles)
}

func (r *reports) take(req *http.Request) (any, error) {
	call := r.journal.Ask(number(req, "after", 10))
	if query(req, "now") != "true" {
		return call.Wait(req.Context()), nil
	}
	more := r.files != nil && r.files.Look(hurriedWork)
	more = r.logs.Look() || more
	batch := call.Take()
	batch.More = batch.More || more
	return batch, nil
}
