package daemon

import (
	"context"
	"log/slog"

	"github.com/ingle-sh/ingle/appliance/internal/fleet"
	"github.com/ingle-sh/ingle/appliance/internal/parcel"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/vmm"
)

// openParcels returns nil without a bucket.
func openParcels(ctx context.Context, opts Options, db *store.Store, install *installation, log *slog.Logger) (*parcel.Service, error) {
	if opts.Bucket.URL == "" {
		return nil, nil
	}
	return parcel.Open(ctx, parcel.Config{
		URL: opts.Bucket.URL, Endpoint: opts.Bucket.Endpoint, Dir: dataDir(opts.DataDir).path("bucket"), CacheMiB: opts.Bucket.CacheMiB,
		InstallationID: install.id, HostID: install.hostID, Store: db, Keyring: install.keyring, Log: log,
	})
}

// takeLease makes this host a member of its installation.
func takeLease(ctx context.Context, opts Options, db *store.Store, install *installation, sockets *sockets, info vmm.Info, log *slog.Logger) (*fleet.Member, error) {
	labels, err := opts.Fleet.Labels()
	if err != nil {
		return nil, err
	}
	listeners, err := sockets.listeners(ctx, install.address)
	if err != nil {
		return nil, err
	}
	return fleet.Join(ctx, fleet.Config{ID: install.hostID, Name: install.hostName, Lease: opts.Fleet.Lease, Store: db, Log: log, Report: store.HostReport{
		Address: install.address, Listeners: listeners, Version: opts.Version, Labels: labels,
		VMM: store.VMM{Name: info.Name, Version: info.Version, CPU: info.CPU}, Emulated: info.Emulated,
	}})
}
