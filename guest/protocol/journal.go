package protocol

import (
	"time"
	"unicode/utf8"
)

// The journal is what a guest has to report for the audit trail. The appliance
// takes it in numbered batches. Asking for the one after N confirms N, and
// until then the agent answers with the same batch, so none is lost or doubled.
const (
	// MaxJournalEntries and MaxJournalBytes bound one batch, as JSON.
	MaxJournalEntries = 256
	MaxJournalBytes   = 1 << 20
	// JournalWait is how long the agent waits for entries before it answers with none.
	JournalWait = 10 * time.Minute
)

// Journal is a batch of entries. An empty one has no number.
type Journal struct {
	Entries []Entry `json:"entries,omitempty"`
	// More says that asking again at once may bring more.
	More bool `json:"more,omitempty"`
}

// The kinds of Entry, and their actions. Output and logs have none but ActionDrop.
const (
	EntryCommand = "command"
	EntryOutput  = "output"
	EntryLog     = "log"
	EntryFile    = "file"

	ActionEnd     = "end"
	ActionWrite   = "write"
	ActionRemove  = "remove"
	ActionMove    = "move"
	ActionSymlink = "symlink"
	ActionDrop    = "drop" // Text says what is missing
)

// Entry is one thing that happened in a guest.
type Entry struct {
	Kind   string `json:"kind"`
	Action string `json:"action,omitempty"`

	Command    string `json:"command,omitempty"`
	Stderr     bool   `json:"stderr,omitempty"`
	Text       string `json:"text,omitempty"`
	Exit       *Exit  `json:"exit,omitempty"`
	DurationMS int64  `json:"duration_ms,omitempty"`

	Path   string `json:"path,omitempty"`
	Target string `json:"target,omitempty"`
	Size   int64  `json:"size,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
}

// Reporting says what the journal gets of a detached command.
type Reporting struct {
	// OutputBytes is how much of its output. Its end is reported in any case.
	OutputBytes int `json:"output_bytes,omitempty"`
	// Log reports all of its output, as a log.
	Log bool `json:"log,omitempty"`
}

// PieceCost is charged against OutputBytes for each entry, so that tiny ones are bounded too.
const PieceCost = 128

// OutputBeyondLimit is the text of the entry that follows the last of a command's recorded output.
const OutputBeyondLimit = "the rest of the command's output is beyond the limit"

// WholeRunes returns the length of a text without a last character that is cut short.
func WholeRunes(text string) int {
	for i := len(text) - 1; i > max(-1, len(text)-utf8.UTFMax); i-- {
		if utf8.RuneStart(text[i]) {
			if !utf8.FullRuneInString(text[i:]) {
				return i
			}
			break
		}
	}
	return len(text)
}
