package agent

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/guest/protocol"
)

const (
	// journalWait is for an agent that fails to answer. Giving up closes the
	// connection, and the packets after that count as the guest's activity.
	journalWait = 2 * protocol.JournalWait
	// packetHeaders are those of Ethernet, IPv4 and TCP with timestamps.
	packetHeaders = 14 + 20 + 32
)

// Journal reads a guest's journal. It has connections of its own, so that
// their traffic can be told from the guest's.
type Journal struct {
	client *Client

	mu    sync.Mutex
	conns map[*journalConn]bool
	// closedBytes is the traffic of the connections that have gone.
	closedBytes int64
}

// Journal returns a reader of the journal, which closing c ends too.
func (c *Client) Journal() *Journal {
	j := &Journal{conns: map[*journalConn]bool{}}
	j.client = New(func(ctx context.Context) (net.Conn, error) {
		raw, err := c.dial(ctx)
		if err != nil {
			return nil, err
		}
		conn := &journalConn{raw, j}
		j.mu.Lock()
		defer j.mu.Unlock()
		j.conns[conn] = true
		return conn, nil
	}, c.keys)
	j.client.transport.ReadBufferSize, j.client.transport.WriteBufferSize, j.client.transport.MaxIdleConnsPerHost = 0, 0, 2
	context.AfterFunc(c.open, j.client.Close)
	return j
}

// Fetch returns the batch that follows the first after, which confirms those.
// Unless now is set, it waits a while for one.
func (j *Journal) Fetch(ctx context.Context, after int64, now bool) (protocol.Journal, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, journalWait, ErrUnreachable)
	defer cancel()
	query := url.Values{"after": {strconv.FormatInt(after, 10)}, "now": {strconv.FormatBool(now)}}
	body, err := j.client.stream(ctx, http.MethodGet, "/journal", query, nil)
	if err != nil {
		return protocol.Journal{}, err
	}
	defer body.Close()
	data, err := readAll(body, protocol.MaxJournalBytes)
	if err != nil {
		return protocol.Journal{}, err
	}
	var batch struct {
		Entries listing[protocol.Entry, protocol.Entry]
		More    bool
	}
	batch.Entries.limit, batch.Entries.describe = protocol.MaxJournalEntries, func(e protocol.Entry) protocol.Entry { return e }
	if err := json.Unmarshal(data, &batch); err != nil {
		return protocol.Journal{}, nonsense(err)
	}
	return protocol.Journal{Entries: batch.Entries.entries, More: batch.More}, nil
}

// Traffic returns how many bytes reading the journal has put through the guest's tap.
func (j *Journal) Traffic() int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	total := j.closedBytes
	for conn := range j.conns {
		total += conn.traffic()
	}
	return total
}

type journalConn struct {
	net.Conn
	journal *Journal
}

func (c *journalConn) Close() error {
	c.journal.mu.Lock()
	defer c.journal.mu.Unlock()
	if c.journal.conns[c] {
		delete(c.journal.conns, c)
		c.journal.closedBytes += c.traffic()
	}
	return c.Conn.Close()
}

// traffic is zero if the kernel does not tell, so that it counts as the guest's.
func (c *journalConn) traffic() (bytes int64) {
	tcp, ok := c.Conn.(*net.TCPConn)
	if !ok {
		return 0
	}
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
				bytes = int64(info.Bytes_sent+info.Bytes_received) + packetHeaders*(int64(info.Segs_in)+int64(info.Segs_out))
			}
		})
	}
	return bytes
}
