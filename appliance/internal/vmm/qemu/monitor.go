package qemu

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/appliance/internal/vmm"
)

// monitor is a connection to QEMU's control protocol, QMP.
type monitor struct {
	conn    *net.UnixConn
	replies *json.Decoder
}

type arguments map[string]any

// session runs fn on a connection of its own.
func (v *vm) session(ctx context.Context, fn func(*monitor) error) error {
	conn, err := vmm.DialIn(ctx, v.dir, socketFile)
	if err != nil {
		return fmt.Errorf("reach QEMU: %w", err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })()
	m := &monitor{conn: conn.(*net.UnixConn), replies: json.NewDecoder(conn)}
	if err := m.call("qmp_capabilities", nil, nil, nil); err != nil {
		return err
	}
	return fn(m)
}

// call runs a command, passing file along if it is not nil, and decodes the
// answer into result if that is not nil.
func (m *monitor) call(command string, args arguments, file *os.File, result any) error {
	// QEMU gives the answer to a client that has gone to whichever has come since.
	id := rand.Text()
	request, err := json.Marshal(struct {
		ID        string    `json:"id"`
		Execute   string    `json:"execute"`
		Arguments arguments `json:"arguments,omitempty"`
	}{id, command, args})
	if err != nil {
		return err
	}
	var rights []byte
	if file != nil {
		rights = unix.UnixRights(int(file.Fd()))
	}
	if _, _, err := m.conn.WriteMsgUnix(request, rights, nil); err != nil {
		return fmt.Errorf("QEMU %s: %w", command, err)
	}
	for {
		var reply struct {
			ID     string
			Return json.RawMessage
			Error  *struct{ Desc string }
		}
		switch err := m.replies.Decode(&reply); {
		case err != nil:
			return fmt.Errorf("QEMU %s: %w", command, err)
		case reply.ID != id: // the greeting, an event, or another's answer
		case reply.Error != nil:
			return fmt.Errorf("QEMU %s: %s", command, reply.Error.Desc)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(reply.Return, result)
		}
	}
}
