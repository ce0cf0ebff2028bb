package broker

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/ingle-sh/ingle/appliance/internal/network"
)

const senderVariable = "INGLE_TEST_SENDER"

func dialFenced(f *fence, address string) (net.Conn, error) {
	return f.dial(context.Background(), func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp", address) })
}

func TestMain(m *testing.M) {
	if address := os.Getenv(senderVariable); address != "" {
		sendAsTold(address)
		return
	}
	os.Exit(m.Run())
}

// sendAsTold is an appliance that can be stopped and killed. It repeats each order once it has obeyed.
func sendAsTold(address string) {
	var permit switchable
	fenced := true
	guest := Guest{Fenced: func() bool { return fenced }}
	permit.option(nil, &guest)
	s := &Session{fence: newFence(guest, new(gauge))}
	conn := must(dialFenced(s.fence, address))
	orders := map[string]func(){
		"unfence":    func() { fenced = false },
		"write":      func() { must(fmt.Fprint(conn, "late")) },
		"flood":      func() { must(fmt.Fprint(conn, "late")); go conn.Write(make([]byte, 32<<20)) }, //nolint:errcheck // it is meant to fail
		"half-close": func() { _ = conn.(*wire).CloseWrite() },
		"close":      func() { hangUp(conn) },
		"withdraw":   func() { permit.withdrawn.Store(true) },
		"cut":        s.Cut,
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println(lines.Text()) {
		orders[lines.Text()]()
	}
}

func TestAHealedPartitionDeliversNothingLate(t *testing.T) {
	t.Parallel()
	var cases sync.WaitGroup
	defer cases.Wait()
	for _, tc := range []struct {
		steps []string
		heard string
	}{
		// These show that the kernel does deliver, unless it is kept from that.
		{[]string{"write", "wait"}, "late"},
		{[]string{"write", "close", "wait"}, "late"},
		{[]string{"unfence", "write", "kill"}, "late"},

		{[]string{"write", "cut"}, ""},
		{[]string{"flood", "cut"}, ""},
		{[]string{"write", "half-close", "cut"}, ""},
		{[]string{"write", "close", "cut"}, ""},
		{[]string{"write", "withdraw", "wait"}, ""},
		{[]string{"write", "kill"}, ""},
		{[]string{"write", "close", "kill"}, ""},
		{[]string{"write", "stop", "wait"}, ""},
		{[]string{"flood", "wait", "stop", "wait"}, ""},
	} {
		cases.Go(func() {
			t.Run(fmt.Sprint(tc.steps), func(t *testing.T) {
				if heard := heardAfterPartition(t, tc.steps); heard != tc.heard {
					t.Errorf("the upstream heard %q, want %q", heard, tc.heard)
				}
			})
		})
	}
}

// heardAfterPartition takes steps while a namespace's only interface is down.
func heardAfterPartition(t *testing.T, steps []string) string {
	ns := must(network.NewEmpty())
	defer ns.Close()
	inside := func(do func() error) {
		if err := ns.Do(do); err != nil {
			t.Fatal(err)
		}
	}
	setLink := func(set func(netlink.Link) error) {
		inside(func() error { return set(must(netlink.LinkByName("lo"))) })
	}
	setLink(netlink.LinkSetUp)
	var l net.Listener
	sender := exec.Command(must(os.Executable()))
	orders, answers := must(sender.StdinPipe()), must(sender.StdoutPipe())
	inside(func() error {
		l = must(net.Listen("tcp", "127.0.0.1:0"))
		sender.Env, sender.Stderr = []string{senderVariable + "=" + l.Addr().String()}, os.Stderr
		return sender.Start()
	})
	defer l.Close()
	kill := func() { _, _ = sender.Process.Kill(), sender.Wait() }
	defer kill()
	up := must(l.Accept())
	defer up.Close()

	setLink(netlink.LinkSetDown)
	for _, step := range steps {
		switch step {
		case "wait":
			time.Sleep(1500 * time.Millisecond) // the least time before a copy can start
		case "stop":
			must(0, sender.Process.Signal(syscall.SIGSTOP))
		case "kill":
			kill()
		default:
			fmt.Fprintln(orders, step)
			expect(t, answers, step+"\n")
		}
	}
	setLink(netlink.LinkSetUp)

	// A probe draws a reset from a kernel that has dropped the connection.
	must(0, up.(*net.TCPConn).SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: time.Second, Interval: time.Second}))
	must(0, up.SetReadDeadline(time.Now().Add(patience)))
	heard, err := io.ReadAll(io.LimitReader(up, 4))
	if os.IsTimeout(err) {
		t.Error("the connection neither delivered nor ended")
	}
	return string(heard)
}
