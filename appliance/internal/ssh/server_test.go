package ssh

import (
	"errors"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
)

func refused(t *testing.T, err error, reason ssh.RejectionReason, message string) {
	t.Helper()
	if got, ok := errors.AsType[*ssh.OpenChannelError](err); !ok || got.Reason != reason || !strings.Contains(got.Message, message) {
		t.Errorf("got %v, want %v: %s", err, reason, message)
	}
}

func portOf(listener net.Listener) string {
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func TestOnlyTheGuestsLoopbackIsForwarded(t *testing.T) {
	client, listener := newRig(t).login(t, "dev"), listen(t)
	for _, host := range []string{"localhost", "LocalHost", "127.0.0.1", "::1"} {
		near, err := client.Dial("tcp", net.JoinHostPort(host, portOf(listener)))
		check(t, err)
		far, err := listener.Accept()
		check(t, err)
		// Each side still speaks after the other has finished.
		first, second := near.(stream), far.(stream)
		if host == "::1" {
			first, second = second, first
		}
		for _, turn := range [][2]stream{{first, second}, {second, first}} {
			_, err = io.WriteString(turn[0], host)
			check(t, errors.Join(err, turn[0].CloseWrite()))
			if got, err := io.ReadAll(turn[1]); string(got) != host || err != nil {
				t.Errorf("%s: read %q, %v", host, got, err)
			}
		}
		check(t, far.Close())
	}
	for _, host := range []string{"service.example.com", "192.0.2.1", "localhost.example.com", ""} {
		_, err := client.Dial("tcp", net.JoinHostPort(host, portOf(listener)))
		refused(t, err, ssh.Prohibited, "use localhost")
	}
	_, err := client.Dial("tcp", "localhost:0")
	refused(t, err, ssh.Prohibited, "give 1 to 65535")
	_, _, err = client.OpenChannel("direct-streamlocal@openssh.com", nil)
	refused(t, err, ssh.UnknownChannelType, "TCP ports")
	_, _, err = client.OpenChannel("direct-tcpip", []byte{1})
	refused(t, err, ssh.ConnectionFailed, "malformed")
	check(t, listener.Close())
	_, err = client.Dial("tcp", "localhost:"+portOf(listener))
	refused(t, err, ssh.ConnectionFailed, "nothing listens")
}

func TestWhatWasSentBeforeACloseArrives(t *testing.T) {
	client, listener := newRig(t).login(t, "dev"), listen(t)
	near, err := client.Dial("tcp", "localhost:"+portOf(listener))
	check(t, err)
	far, err := listener.Accept()
	check(t, err)
	defer far.Close()
	_, err = near.Write(make([]byte, 2<<20))
	check(t, errors.Join(err, near.Close()))
	if n, err := io.Copy(io.Discard, far); n != 2<<20 || err != nil {
		t.Errorf("%d bytes arrived: %v", n, err)
	}
}

func TestNothingLeadsBackToTheClient(t *testing.T) {
	r := newRig(t)
	client := r.login(t, "dev")
	if _, err := client.Listen("tcp", "127.0.0.1:0"); err == nil {
		t.Error("remote forwarding was granted")
	}
	s := newSession(t, client)
	for _, kind := range []string{"auth-agent-req@openssh.com", "auth-agent-req@openssh.com", "x11-req"} {
		if ok, err := s.SendRequest(kind, true, nil); ok || err != nil {
			t.Errorf("%s: %v, %v", kind, ok, err)
		}
	}
	check(t, s.Start("true"))
	next(t, r.started).exit <- 0
	s.ends(t, 0, "ingle: "+noRemoteForwarding+"\ningle: "+noAgentForwarding+"\ningle: "+noX11Forwarding+"\n")
}

func TestChannelsAreBounded(t *testing.T) {
	client := newRig(t).login(t, "dev")
	var last *clientSession
	for range maxChannels {
		last = newSession(t, client)
	}
	_, err := client.NewSession()
	refused(t, err, ssh.ResourceShortage, "128 channels")
	check(t, last.Close())
	for deadline := time.Now().Add(time.Minute); err != nil && time.Now().Before(deadline); {
		_, err = client.NewSession()
	}
	check(t, err)
}

func TestAHandshakeIsBounded(t *testing.T) {
	r := newRig(t, func(s *Server) { s.handshakeLimit = time.Millisecond })
	if next(t, r.served) == nil {
		t.Error("a client that said nothing was served")
	}
}

func TestOnlyASilentClientIsDropped(t *testing.T) {
	r := newRig(t, func(s *Server) { s.keepaliveEvery, s.answerLimit = time.Millisecond, time.Second })
	_, _, requests := r.handshake(t, "dev")
	for start := time.Now(); time.Since(start) < r.server.answerLimit*3/2; {
		req := next(t, requests)
		if req == nil {
			t.Fatal("a client that answers was dropped")
		}
		check(t, req.Reply(false, nil))
	}
	check(t, next(t, r.served))
}
