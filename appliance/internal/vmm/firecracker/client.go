package firecracker

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"

	"github.com/ingle-sh/ingle/appliance/internal/untrusted"
	"github.com/ingle-sh/ingle/appliance/internal/vmm"
)

// The parts of Firecracker's API that the driver uses. All are in 1.16.
type (
	machineConfig struct {
		VCPUCount       int  `json:"vcpu_count"`
		MemSizeMiB      int  `json:"mem_size_mib"`
		TrackDirtyPages bool `json:"track_dirty_pages"`
	}
	bootSource struct {
		KernelImagePath string `json:"kernel_image_path"`
		InitrdPath      string `json:"initrd_path"`
		BootArgs        string `json:"boot_args"`
	}
	drive struct {
		ID         string `json:"drive_id"`
		Path       string `json:"path_on_host"`
		RootDevice bool   `json:"is_root_device"`
		ReadOnly   bool   `json:"is_read_only"`
		CacheType  string `json:"cache_type,omitempty"`
	}
	driveLimit struct {
		ID          string `json:"drive_id"`
		RateLimiter struct {
			Bandwidth tokenBucket `json:"bandwidth"`
		} `json:"rate_limiter"`
	}
	tokenBucket struct {
		Size     int64 `json:"size"`
		RefillMS int64 `json:"refill_time"`
	}
	networkInterface struct {
		ID          string `json:"iface_id"`
		HostDevName string `json:"host_dev_name"`
		GuestMAC    string `json:"guest_mac"`
	}
	action struct {
		Type string `json:"action_type"`
	}
	vmState struct {
		State string `json:"state"`
	}
	instanceInfo struct {
		State string `json:"state"`
	}
	snapshotCreate struct {
		Type         string `json:"snapshot_type"`
		SnapshotPath string `json:"snapshot_path"`
		MemFilePath  string `json:"mem_file_path"`
	}
	snapshotLoad struct {
		SnapshotPath    string        `json:"snapshot_path"`
		MemBackend      memoryBackend `json:"mem_backend"`
		TrackDirtyPages bool          `json:"track_dirty_pages"`
	}
	memoryBackend struct {
		Type string `json:"backend_type"`
		Path string `json:"backend_path"`
	}
)

// Values of instanceInfo.State.
const (
	stateNotStarted = "Not started"
	stateRunning    = "Running"
)

// fault is a request that Firecracker refused.
type fault struct {
	Message string `json:"fault_message"`
}

func (f *fault) Error() string { return untrusted.Head(f.Message, 1000) }

// Is finds the operating system's error, which Firecracker gives only as text.
func (f *fault) Is(target error) bool {
	errno, ok := target.(syscall.Errno)
	return ok && strings.Contains(f.Message, fmt.Sprintf("(os error %d)", int(errno)))
}

// lackedResources reports whether the same request might work later.
func (f *fault) lackedResources() bool {
	return f.Is(syscall.ENOMEM) || f.Is(syscall.EMFILE) || f.Is(syscall.ENFILE) || f.Is(syscall.EAGAIN) || f.Is(syscall.ENOSPC)
}

// client calls the API of the Firecracker in one jail.
type client struct {
	transport *http.Transport
}

func newClient(jail string) client {
	return client{&http.Transport{
		DialContext:            func(ctx context.Context, _, _ string) (net.Conn, error) { return vmm.DialIn(ctx, jail, socketFile) },
		DisableKeepAlives:      true,
		DisableCompression:     true,
		MaxResponseHeaderBytes: 16 << 10,
	}}
}

func (c client) call(ctx context.Context, method, path string, body, result any) error {
	if err := c.roundTrip(ctx, method, path, body, result); err != nil {
		return fmt.Errorf("firecracker %s %s: %w", method, path, err)
	}
	return nil
}

func (c client) roundTrip(ctx context.Context, method, path string, body, result any) error {
	var encoded bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&encoded).Encode(body); err != nil {
			return err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, "http://firecracker"+path, &encoded)
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()

	answer := json.NewDecoder(io.LimitReader(resp.Body, 64<<10))
	if resp.StatusCode >= http.StatusMultipleChoices {
		refusal := &fault{}
		if answer.Decode(refusal) != nil {
			return fmt.Errorf("status %d", resp.StatusCode)
		}
		return refusal
	}
	if result != nil {
		return answer.Decode(result)
	}
	return nil
}
