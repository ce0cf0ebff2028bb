package process

import (
	"strconv"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/guest/internal/journal"
	"github.com/ingle-sh/ingle/guest/protocol"
)

func TestTheDetachedCommandThatEndedFirstMakesRoom(t *testing.T) {
	table := &Table{backlogs: newPool(), byID: map[string]*Command{}}
	for i := range maxCommands {
		id := strconv.Itoa(i)
		table.byID[id] = newCommand(id, protocol.Command{}, table.backlogs.newBacklog(), journal.New())
	}
	absent := protocol.Command{Args: []string{"no-such-program"}, Detached: true}
	if err := table.Start("new", absent); err == nil {
		t.Fatal("a running command made room")
	}

	table.byID["3"].finish(protocol.Exit{})
	table.byID["7"].finish(protocol.Exit{})
	table.byID["7"].finishedAt = time.Now().Add(-time.Hour)
	if !table.forgetOldestEnded() || table.byID["7"] != nil || len(table.byID) != maxCommands-1 {
		t.Errorf("%d commands are left, and the oldest is %v", len(table.byID), table.byID["7"])
	}
}
