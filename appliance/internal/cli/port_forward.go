package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/guest/relay"
)

// acceptRetryDelay spaces the tries of a listener that fails, as when no file descriptor is free.
const acceptRetryDelay = time.Second

func (a *app) portForwardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "port-forward SANDBOX [LOCAL:]REMOTE...",
		Short: "Reach a sandbox's TCP ports from this machine",
		Long: "Listen on local ports until interrupted, and join each connection to a port in a sandbox,\n" +
			"which may be bound to its loopback. A connection wakes a paused sandbox.\n" +
			"LOCAL is the same as REMOTE if you leave it out, and any free port if it is 0.",
		Example: "  ingle port-forward agent 5173\n  ingle port-forward agent 8080:80 0:5432",
		Args:    argCount(2, 1+maxPort),
	}
	address := cmd.Flags().String("address", "127.0.0.1", "listen on `IP`; whoever can connect there needs no key")
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		ip, err := netip.ParseAddr(*address)
		if err != nil {
			return usagef("--address %q is not an IP address; use one such as 127.0.0.1 or ::1", *address)
		}
		var ports []portPair
		for _, arg := range args[1:] {
			pair, err := parsePortPair(arg)
			if err != nil {
				return err
			}
			ports = append(ports, pair)
		}
		sandbox, err := c.GetSandbox(ctx, args[0])
		if err != nil {
			return err
		}
		f := &forwarder{app: a, client: c, sandbox: sandbox}
		return f.run(ctx, ip, ports)
	})
}

const maxPort = 65535

type portPair struct{ local, remote uint16 }

func parsePortPair(arg string) (portPair, error) {
	from, to, both := strings.Cut(arg, ":")
	if !both {
		to = from
	}
	local, localErr := strconv.ParseUint(from, 10, 16)
	remote, remoteErr := strconv.ParseUint(to, 10, 16)
	if localErr != nil || remoteErr != nil || remote == 0 {
		return portPair{}, usagef("%q is not REMOTE or LOCAL:REMOTE; use ports from 1 to %d, or 0 as LOCAL for any", arg, maxPort)
	}
	return portPair{uint16(local), uint16(remote)}, nil
}

// forwarder joins local connections to one sandbox, even if its name passes to another.
type forwarder struct {
	app     *app
	client  *client.Client
	sandbox *api.Sandbox

	work   sync.WaitGroup
	noting sync.Mutex
}

// run forwards until ctx ends, which is no error.
func (f *forwarder) run(ctx context.Context, ip netip.Addr, ports []portPair) error {
	defer f.work.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if !ip.IsLoopback() {
		f.notef("ingle: whoever can connect to %s reaches these ports with no key", ip)
	}
	network := "tcp6"
	if ip.Unmap().Is4() {
		network = "tcp4" // or 0.0.0.0 would mean IPv6 too
	}
	var view table
	for _, pair := range ports {
		listener, err := net.ListenTCP(network, net.TCPAddrFromAddrPort(netip.AddrPortFrom(ip, pair.local)))
		if err != nil {
			return fmt.Errorf("%w; choose another local port, or any with 0:%d", err, pair.remote)
		}
		defer listener.Close()
		f.work.Go(func() { f.accept(ctx, listener, int(pair.remote)) })
		view.row(listener.Addr().String(), "->", fmt.Sprintf("%s:%d", f.sandbox.Name, pair.remote))
	}
	if err := view.write(f.app.stdout); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func (f *forwarder) accept(ctx context.Context, listener *net.TCPListener, port int) {
	for {
		conn, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			f.notef("ingle: %v", err)
			time.Sleep(acceptRetryDelay)
			continue
		}
		f.work.Go(func() {
			defer conn.Close()
			if err := f.join(ctx, conn, port); err != nil {
				_ = conn.SetLinger(0) // a failure must not pass for an orderly end
				if ctx.Err() == nil {
					f.notef("ingle: port %d: %v", port, err)
				}
			}
		})
	}
}

func (f *forwarder) join(ctx context.Context, conn *net.TCPConn, port int) error {
	tunnel, err := f.client.Dial(ctx, f.sandbox.ID, port)
	if err != nil {
		return err
	}
	defer tunnel.Close()
	defer context.AfterFunc(ctx, func() {
		_ = conn.SetDeadline(time.Now())
		tunnel.Abort(ctx.Err())
	})()
	if err = relay.Join(conn, tunnel); err != nil {
		tunnel.Abort(err)
	}
	return err
}

func (f *forwarder) notef(format string, args ...any) {
	f.noting.Lock()
	defer f.noting.Unlock()
	f.app.notef(format, args...)
}
