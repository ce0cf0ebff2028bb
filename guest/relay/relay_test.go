package relay_test

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/guest/relay"
)

// pipe has no buffer, so a peer that does not read holds up a write at once.
type pipe struct{ net.Conn }

func (pipe) CloseWrite() error { return nil }

func TestACallerThatLeavesABlockedEchoIsNoticed(t *testing.T) {
	caller, a := net.Pipe()
	server, b := net.Pipe()
	defer b.Close()
	go func() { _, _ = io.CopyBuffer(server, server, make([]byte, 1)) }()
	joined := make(chan error, 1)
	go func() { joined <- relay.Join(pipe{a}, pipe{b}) }()
	if _, err := caller.Write([]byte("more than the echo holds")); err != nil {
		t.Fatal(err)
	}
	_ = caller.Close()
	select {
	case <-joined:
	case <-time.After(30 * time.Second):
		t.Error("Join still waits for the server")
	}
}
