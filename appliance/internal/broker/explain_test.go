package broker

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

func TestSSHIsToldTheRule(t *testing.T) {
	r := newRig(t, Grants{})
	_, _, _, err := ssh.NewClientConn(r.connect("git.test", 22), "git.test", &ssh.ClientConfig{HostKeyCallback: ssh.FixedHostKey(nil)})
	if got := strings.ReplaceAll(fmt.Sprint(err), `\`, ""); !strings.Contains(got, `add { host = "git.test", ports = [22] }`) {
		t.Errorf("got %v", err)
	}
	r.checkNothingLeft()
}

func TestPostgreSQLIsToldTheRule(t *testing.T) {
	message := func(code uint32, rest string) []byte {
		return slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(8+len(rest))), binary.BigEndian.AppendUint32(nil, code), []byte(rest))
	}
	for _, encrypted := range []bool{false, true} {
		r := newRig(t, Grants{})
		conn := net.Conn(r.connect("db.test", 5432))
		if encrypted {
			must(conn.Write(message(postgresTLS+1, "")))
			expect(t, conn, "N")
			must(conn.Write(message(postgresTLS, "")))
			expect(t, conn, "S")
			conn = tls.Client(conn, r.guestTLS("db.test"))
		}
		must(conn.Write(message(postgresVersion<<16, "user\x00app\x00\x00")))
		expect(t, conn, "E")
		var length uint32
		if err := binary.Read(conn, binary.BigEndian, &length); err != nil {
			t.Fatal(err)
		}
		fields := must(io.ReadAll(io.LimitReader(conn, int64(length)-4)))
		if !bytes.HasSuffix(fields, []byte(`ports = [5432] } to an egress policy of this sandbox`+"\x00\x00")) {
			t.Errorf("got %q", fields)
		}
		r.checkNothingLeft()
	}
}
