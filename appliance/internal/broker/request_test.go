package broker

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
)

func TestNamesOfObjectMetadataStayInLowerCase(t *testing.T) {
	const metadata = "x-amz-meta-my-key: A\r\nx-goog-meta-key: B\r\nx-ms-meta-key: C\r\n"
	r := newRig(t, allow(anyRequest))
	r.serveTCP(80, func(c *net.TCPConn) {
		var head []byte
		for buf := make([]byte, 1024); !strings.HasSuffix(string(head), "\r\n\r\n"); {
			n, err := c.Read(buf)
			if err != nil {
				return
			}
			head = append(head, buf[:n]...)
		}
		fmt.Fprintf(c, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n%s\r\n%s", len(head), metadata, head)
	})
	conn := r.connect("api.test", 80)
	fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: api.test\r\nConnection: close\r\n"+metadata+"\r\n")
	if got, err := io.ReadAll(conn); strings.Count(string(got), metadata) != 2 {
		t.Errorf("want the metadata in the response and in the request that it quotes; got %q, %v", got, err)
	}
}
