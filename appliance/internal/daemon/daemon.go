// Package daemon puts an appliance together and runs it.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/audit"
	"github.com/ingle-sh/ingle/appliance/internal/broker"
	"github.com/ingle-sh/ingle/appliance/internal/doctor"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
	"github.com/ingle-sh/ingle/appliance/internal/grant"
	"github.com/ingle-sh/ingle/appliance/internal/image"
	"github.com/ingle-sh/ingle/appliance/internal/machine"
	"github.com/ingle-sh/ingle/appliance/internal/metrics"
	"github.com/ingle-sh/ingle/appliance/internal/netlog"
	"github.com/ingle-sh/ingle/appliance/internal/oidc"
	"github.com/ingle-sh/ingle/appliance/internal/peer"
	"github.com/ingle-sh/ingle/appliance/internal/preview"
	"github.com/ingle-sh/ingle/appliance/internal/sandbox"
	"github.com/ingle-sh/ingle/appliance/internal/secret"
	"github.com/ingle-sh/ingle/appliance/internal/server"
	"github.com/ingle-sh/ingle/appliance/internal/spool"
	"github.com/ingle-sh/ingle/appliance/internal/ssh"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/team"
	"github.com/ingle-sh/ingle/appliance/internal/template"
	"github.com/ingle-sh/ingle/appliance/internal/watch"
)

// Options are the flags of `ingle serve`.
type Options struct {
	Version string
	doctor.Setup
	MasterKeyFile string

	Database DatabaseOptions
	Bucket   BucketOptions
	Fleet    FleetOptions

	Listen, MetricsListen   string
	TLSCertFile, TLSKeyFile string
	TLSNames                []string
	Previews                PreviewOptions

	AllowPrivate      []string
	UpstreamCAFile    string
	UpstreamHosts     []string
	UpstreamProxy     broker.ProxyOptions
	EgressCeilingFile string
	Quota             broker.Quota

	BuiltinDir, BuiltinRegistry string
	Mirrors                     image.Mirrors

	Admission sandbox.Admission
	Rates     sandbox.Rates
	Audit     audit.Limits
	// OnStop is "auto", "pause" or "leave".
	OnStop        string
	ShutdownGrace time.Duration
	Log           LogOptions
}

// Run serves until ctx ends. Unless they are paused, the sandboxes' VMs then run
// on, for the next Run to adopt.
func Run(ctx context.Context, opts Options, log *slog.Logger) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	if err := cmp.Or(opts.check(), doctor.CheckRoot()); err != nil {
		return err
	}
	dir, unlock, err := openDataDir(opts.DataDir)
	if err != nil {
		return err
	}
	defer unlock()
	id, err := dir.checkSetUp(opts.Database)
	if err != nil {
		return err
	}
	opts.DataDir = string(dir)
	sockets, err := listen(opts, dir)
	if err != nil {
		return err
	}
	defer sockets.close()
	measures := metrics.New(opts.Version)
	servers := serve(sockets, measures, hangups, log)
	defer servers.close()

	servers.update(func(s *doorState) { s.installation = id.InstallationID })
	notify := notifier(log)
	db, err := openDatabase(ctx, opts, servers.door, notify, log)
	if errors.Is(err, context.Canceled) {
		return nil
	}
	if err != nil {
		return err
	}
	defer db.Close()
	return run(ctx, opts, db, servers, notify, log)
}

// run starts the services, lets requests in until ctx ends, and stops.
func run(ctx context.Context, opts Options, db *store.Store, servers *servers, notify func(string), log *slog.Logger) error {
	dir := dataDir(opts.DataDir)
	config, stop, err := assemble(ctx, opts, db, servers, log)
	if err != nil {
		return err
	}
	if err := writeFirstKey(ctx, db, dir, log); err != nil {
		stop()
		return err
	}
	for _, warning := range config.Health.Warnings {
		log.Warn(warning)
	}

	config.Observe = servers.measures.Request
	handler, stopFront := front(config)
	defer stopFront()
	servers.open(config.Health.InstallationID, handler, db.Ping)
	log.Info("serving", "endpoint", servers.sockets.all[0].url(), "vmm", config.Health.VMM.Name, "vmm_version", config.Health.VMM.Version, "data_dir", dir)
	notify("READY=1")
	select {
	case err = <-servers.failed:
	case <-config.Fleet.Superseded():
		err = store.ErrSuperseded
	case <-ctx.Done():
	}

	notify("STOPPING=1")
	servers.finishRequests(opts.ShutdownGrace)
	// What is left is told why by these, before its connection is closed.
	config.Audit.StopFollowing()
	if pausesOnStop(opts.OnStop) {
		log.Info("pausing the running sandboxes until the next start")
		err = errors.Join(err, config.Sandboxes.PauseAll(context.WithoutCancel(ctx)))
		config.Sandboxes.FinishUploads(context.WithoutCancel(ctx))
	}
	stop()
	servers.close()
	return err
}

// assemble makes the services, and brings the host in line with the database.
func assemble(ctx context.Context, opts Options, db *store.Store, servers *servers, log *slog.Logger) (c server.Config, _ func(), err error) {
	dir, sockets, measures := dataDir(opts.DataDir), servers.sockets, servers.measures
	var undo []func()
	stop := func() {
		for _, step := range slices.Backward(undo) {
			step()
		}
	}
	defer func() {
		if err != nil {
			stop()
		}
	}()
	install, err := openHost(ctx, db, opts, sockets, log)
	if err != nil {
		return c, nil, err
	}
	upstream, err := newUpstream(opts, install.ca, sockets.ports(), log)
	if err != nil {
		return c, nil, err
	}
	host := &machine.Host{Trust: upstream.trust}
	warnings, err := prepareHost(ctx, host, opts.Setup, log)
	if err != nil {
		return c, nil, err
	}
	undo = append(undo, host.KeepSpares(log))

	info := host.Driver.Info()
	parcels, err := openParcels(ctx, opts, db, install, log)
	if err != nil {
		return c, nil, err
	}
	if parcels != nil {
		undo = append(undo, parcels.Close)
	}
	member, err := takeLease(ctx, opts, db, install, sockets, info, log)
	if err != nil {
		return c, nil, err
	}
	undo = append(undo, member.Leave)
	router, err := servers.servePeers(ctx, install, db, member, upstream.guard)
	if err != nil {
		return c, nil, err
	}
	var peers *peer.Network
	if router != nil {
		peers = router.Network
	}

	entries, err := spool.Open(spool.Config{Dir: dir.spool(), HostID: install.hostID, Store: db, Log: log})
	if err != nil {
		return c, nil, err
	}
	undo = append(undo, entries.Close)
	names, err := grant.OpenNames(grant.NamesConfig{Dir: dir.names(), HostID: install.hostID, Store: db, Log: log})
	if err != nil {
		return c, nil, err
	}
	gate := &grant.Gate{Broker: upstream.broker, Names: names, Log: log}
	gate.Watcher = watch.Start(watch.Config{Store: db, HostID: install.hostID, Apply: gate.Refresh, Log: log})
	undo = append(undo, names.Close, gate.Watcher.Close)
	gate.Policies = &egress.Service{Store: db, Pinned: upstream.ceiling, Changed: gate.Changed}
	gate.Secrets = &secret.Service{Store: db, Keyring: install.keyring, Changed: gate.Changed}
	trail := audit.Open(audit.Config{
		Limits: opts.Audit, Store: db, Dir: opts.DataDir, Spool: entries, IsSteward: member.IsSteward, Log: log, Seen: measures.AuditEvent, Lost: measures.AuditLoss,
	})
	netLog := &netlog.Log{Store: db, Audit: trail, Spool: entries, Log: log}
	templates := template.New(template.Config{
		Dir: dir.templates(), Store: db, Host: host, Gate: gate, Policies: gate.Policies, Secrets: gate.Secrets,
		Keyring: install.keyring, NetLog: netLog, Log: log, Finished: measures.Build, Parcels: parcels, Fleet: member, Peers: peers,
		Builtins: image.Builtins{
			Dir: opts.BuiltinDir, Registry: opts.BuiltinRegistry, Mirrors: opts.Mirrors, Pull: image.PullOptions{Transport: upstream.registries},
		},
	})
	sandboxes := sandbox.New(sandbox.Config{
		Dir: dir.sandboxes(), SnapshotDir: dir.snapshots(), Admission: opts.Admission, Rates: opts.Rates,
		HostID: install.hostID, Store: db, Host: host, Gate: gate, Fleet: member, Parcels: parcels, EvictAfter: opts.Bucket.EvictAfter,
		Policies: gate.Policies, Secrets: gate.Secrets, Templates: templates, NetLog: netLog, Audit: trail, Log: log,
	})
	templates.Pools = sandboxes
	undo = append(undo, trail.Close, netLog.Flush, templates.Close, sandboxes.Close)
	takeSandboxes := func(ctx context.Context) error { return member.ReportLoad(ctx, sandboxes.Load) }
	noteVMM := func(context.Context) error { return dir.noteVMM(info.Name) }
	finishRestore := func(ctx context.Context) error {
		return dir.finishRestore(ctx, sandboxes.AfterRestore, templates.AfterRestore)
	}
	// Strays go before anything starts a VM, and builds before the creates that wait for them.
	for _, step := range []func(context.Context) error{finishRestore, sandboxes.Adopt, noteVMM, templates.Recover, sandboxes.Recover, takeSandboxes} {
		if err := step(ctx); err != nil {
			return c, nil, fmt.Errorf("recover: %w", err)
		}
	}

	measures.Watch(metrics.State{Store: db, Fleet: member, Parcels: parcels, Waiting: sandboxes.Waiting})
	return server.Config{
		Health: api.Health{
			Status: "ok", Version: opts.Version, InstallationID: install.id, Warnings: warnings,
			VMM: api.VMM{Name: info.Name, Version: info.Version, Emulated: info.Emulated},
		},
		Store: db, Keyring: install.keyring, Sandboxes: sandboxes, Templates: templates, Secrets: gate.Secrets, Policies: gate.Policies, NetLog: netLog, Log: log,
		Audit: trail, Teams: &team.Service{Store: db, Changed: gate.Changed}, OIDC: oidc.NewVerifier(upstream.registries),
		Fleet: member, Router: router, Bucket: sandboxes.Bucket, Collect: sandboxes.Collect,
		Previews: &preview.Service{Store: db, Site: sockets.site}, SSH: ssh.New(install.keyring.MAC([]byte("ssh host key")), sandboxes),
	}, stop, nil
}
