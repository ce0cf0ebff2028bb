package broker

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/ingle-sh/ingle/appliance/api"
)

// Bounds on the text of an event, all of which a guest has a hand in.
const (
	maxHostBytes   = 256
	maxMethodBytes = 32
	maxPathBytes   = 512
	maxReasonBytes = 1024
)

func (s *Session) record(e api.NetworkEvent) {
	// Refusals by a limit are the only entries that a guest can make at any rate.
	if s.guest.Record == nil || e.Cause == api.CauseLimit && !s.limitEntries.Allow() {
		return
	}
	e.Host = printable(e.Host, maxHostBytes)
	e.Method = printable(e.Method, maxMethodBytes)
	e.Path = printable(e.Path, maxPathBytes)
	e.Reason = printable(e.Reason, maxReasonBytes)
	s.guest.Record(e)
}

// printable returns text as valid UTF-8 of at most limit bytes, with nothing in
// it that a terminal would act on.
func printable(text string, limit int) string {
	const ellipsis = "..."
	text = strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return utf8.RuneError
		}
		return r
	}, text)
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}

// entry is the log's account of one connection or request. It is recorded at
// the end, with its totals. One that lingers is also recorded early, with the
// same time and no totals, so that the log shows it while it is open and still
// does if the appliance dies.
type entry struct {
	session        *Session
	start          time.Time
	timer          *time.Timer
	sent, received atomic.Int64 // as the guest sees it

	mu    sync.Mutex
	event api.NetworkEvent
	ended bool
}

func (s *Session) begin(e api.NetworkEvent) *entry {
	en := &entry{session: s, start: time.Now(), event: e}
	en.event.Time, en.event.Verdict = en.start.UTC(), api.VerdictAllowed
	en.timer = time.AfterFunc(s.broker.limits.lingering, func() {
		en.mu.Lock()
		defer en.mu.Unlock()
		if !en.ended {
			s.record(en.event)
		}
	})
	return en
}

func (en *entry) set(change func(*api.NetworkEvent)) {
	en.mu.Lock()
	defer en.mu.Unlock()
	change(&en.event)
}

func (en *entry) refused(r *refusal) {
	en.set(func(e *api.NetworkEvent) {
		if r.Verdict == api.VerdictFailed {
			e.Verdict, e.Cause, e.Reason = r.Verdict, r.Cause, r.Reason // the rule that allowed it stays
		} else {
			e.Decision = r.Decision
		}
		if len(e.SecretIDs) == 0 && len(r.secretIDs) > 0 {
			e.RefusedSecretIDs = r.secretIDs
		}
	})
}

// reached notes the upstream's address, if that is known.
func (en *entry) reached(up *upstream) {
	if up.addr.IsValid() {
		en.set(func(e *api.NetworkEvent) { e.Address = up.addr.String() })
	}
}

// answered notes how long the upstream took.
func (en *entry) answered(asked time.Time) {
	en.set(func(e *api.NetworkEvent) { e.LatencyMS = max(1, time.Since(asked).Milliseconds()) })
}

// end records the entry. Calls after the first do nothing.
func (en *entry) end() {
	en.timer.Stop()
	en.mu.Lock()
	defer en.mu.Unlock()
	if en.ended {
		return
	}
	en.ended = true
	en.event.BytesSent, en.event.BytesReceived = en.sent.Load(), en.received.Load()
	// Never zero, which marks an early record.
	en.event.DurationMS = max(1, time.Since(en.start).Milliseconds())
	en.session.record(en.event)
}
