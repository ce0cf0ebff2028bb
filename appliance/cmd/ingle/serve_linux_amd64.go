package main

import (
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/internal/audit"
	"github.com/ingle-sh/ingle/appliance/internal/broker"
	"github.com/ingle-sh/ingle/appliance/internal/daemon"
	"github.com/ingle-sh/ingle/appliance/internal/doctor"
	"github.com/ingle-sh/ingle/appliance/internal/image"
)

func serveCommand() *cobra.Command {
	opts := daemon.Options{Version: version}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the appliance on this host",
		Long: "Run the appliance on this host. Stopping it leaves running sandboxes running; the next start adopts them.\n\n" +
			"Each flag is also a key of the configuration file, and a variable such as INGLE_DATA_DIR.\n" +
			"A flag beats its variable, which beats the file.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return daemon.Run(cmd.Context(), opts, daemon.NewLogger(cmd.ErrOrStderr(), opts.Log))
		},
	}
	addSettings(cmd, &opts)
	return configured(cmd)
}

// addSettings adds the flags that are also the configuration file's keys.
func addSettings(cmd *cobra.Command, opts *daemon.Options) {
	addSetupFlags(cmd, &opts.Setup)
	flags := cmd.Flags()
	flags.StringVar(&opts.Listen, "listen", "127.0.0.1:7070", "`address` of the API; any but loopback is served with TLS")
	flags.StringVar(&opts.MetricsListen, "metrics-listen", "", "`address` that serves /metrics and /ready, with no key and no TLS")
	flags.StringVar(&opts.TLSCertFile, "tls-cert-file", "", "PEM certificate chain `file` (default: issued under ca.pem in the data directory)")
	flags.StringVar(&opts.TLSKeyFile, "tls-key-file", "", "PEM key `file` of --tls-cert-file")
	flags.StringSliceVar(&opts.TLSNames, "tls-name", nil, "further `name` or address for the certificate that the appliance issues itself")
	flags.StringVar(&opts.Previews.URL, "preview-url", "", "`URL` of previews as browsers reach them, such as https://*.preview.example.com (default: *.localhost)")
	flags.StringVar(&opts.Previews.Listen, "preview-listen", "", "further `address` that serves previews and not the API")
	flags.StringVar(&opts.Previews.TLSCertFile, "preview-tls-cert-file", "", "PEM certificate chain `file` for the wildcard of --preview-url (default: the API's if it has that name, or else issued under ca.pem)")
	flags.StringVar(&opts.Previews.TLSKeyFile, "preview-tls-key-file", "", "PEM key `file` of --preview-tls-cert-file")
	addMasterKeyFlag(cmd, &opts.MasterKeyFile)
	addDatabaseFlags(cmd, &opts.Database)
	addBucketFlags(cmd, &opts.Bucket)
	flags.IntVar(&opts.Bucket.CacheMiB, "bucket-cache-mib", 2048, "`MiB` of the disk that may hold chunks fetched from the bucket")
	flags.DurationVar(&opts.Bucket.EvictAfter, "evict-after", 24*time.Hour, "`time` after which uploaded sandboxes and snapshots leave the disk; 0 for never")
	flags.StringVar(&opts.Fleet.HostName, "host-name", "", "`name` of this host in the installation (default: its hostname)")
	flags.StringSliceVar(&opts.Fleet.HostLabels, "host-label", nil, "label of this host that sandboxes can ask for, as `NAME=VALUE`")
	flags.StringVar(&opts.Fleet.Listen, "fleet-listen", "0.0.0.0:7071", "`address` that serves the other hosts of a fleet")
	flags.StringVar(&opts.Fleet.Address, "fleet-address", "", "`address` at which other hosts reach --fleet-listen (default: the one that routes to the database)")
	flags.DurationVar(&opts.Fleet.Lease, "host-lease", 12*time.Second, "`time` without word from this host after which a fleet counts it as lost")
	flags.StringSliceVar(&opts.AllowPrivate, "allow-private", nil, "`host`, *.domain or CIDR at a private address that egress rules may reach")
	flags.StringVar(&opts.UpstreamCAFile, "upstream-ca-file", "", "PEM `file` of CAs that the broker and guests trust besides the system's")
	flags.StringSliceVar(&opts.UpstreamHosts, "upstream-host", nil, "fixed address for an upstream, as `NAME=ADDRESS`")
	flags.StringVar(&opts.UpstreamProxy.URL, "upstream-proxy", "", "`URL` of the HTTP proxy that upstreams are reached through")
	flags.StringSliceVar(&opts.UpstreamProxy.Direct, "upstream-no-proxy", nil, "`host`, *.domain or CIDR that is reached without the proxy")
	flags.BoolVar(&opts.UpstreamProxy.Resolves, "upstream-proxy-resolves", false, "tell the proxy names, not checked addresses; it must then keep sandboxes from private ones")
	flags.StringVar(&opts.EgressCeilingFile, "egress-ceiling-file", "", "JSON `file` with the egress ceiling, which the API then cannot change")
	flags.IntVar(&opts.Quota.Connections, "max-connections", broker.DefaultQuota.Connections, "`number` of connections that a sandbox may have open; 0 for no limit")
	flags.IntVar(&opts.Quota.RequestsPerSecond, "max-requests-per-second", broker.DefaultQuota.RequestsPerSecond, "`number` of requests, and of new connections and lookups, that a sandbox may make a second; 0 for no limit")
	flags.StringVar(&opts.BuiltinDir, "builtin-dir", "", "`directory` with NAME.tar roots for the built-in templates")
	flags.StringVar(&opts.BuiltinRegistry, "builtin-registry", "", "container `registry` to pull the built-in templates' images from")
	addMirrorFlags(cmd, &opts.Mirrors)
	flags.Float64Var(&opts.Admission.MemoryOvercommit, "memory-overcommit", 1.5, "`multiple` of the host's memory that running sandboxes may have; 0 for no limit")
	flags.Float64Var(&opts.Admission.CPUOvercommit, "cpu-overcommit", 32, "`multiple` of the host's CPUs that running sandboxes may have; 0 for no limit")
	flags.Float64Var(&opts.Admission.PauseReserve, "pause-reserve", 1, "`multiple` of running sandboxes' memory to keep free on the disk; 0 for none")
	flags.Float64Var(&opts.Rates.VCPUHour, "cost-per-vcpu-hour", 0, "`price` of a vCPU for an hour, for usage and max_cost")
	flags.Float64Var(&opts.Rates.GiBHour, "cost-per-gib-hour", 0, "`price` of a GiB of memory for an hour")
	flags.IntVar(&opts.Audit.KeepDays, "audit-keep-days", audit.DefaultLimits.KeepDays, "`number` of days that entries of the audit trail are kept")
	flags.IntVar(&opts.Audit.MaxMiB, "audit-max-mib", audit.DefaultLimits.MaxMiB, "`MiB` that the audit trail may take")
	flags.IntVar(&opts.Audit.OutputKiB, "audit-output-kib", audit.DefaultLimits.OutputKiB, "`KiB` of each command's output that the audit trail keeps; 0 for none")
	flags.StringVar(&opts.OnStop, "on-stop", "auto", "`what` a stop does to running sandboxes: pause, leave, or auto to pause when the host shuts down")
	flags.DurationVar(&opts.ShutdownGrace, "shutdown-grace", 30*time.Second, "`time` that requests in flight get to finish at a stop")
	flags.StringVar(&opts.Log.Format, "log-format", "text", "`format` of the log: text or json")
	flags.TextVar(&opts.Log.Level, "log-level", slog.LevelInfo, "least `level` to log: debug, info, warn or error")
}

func addDataDirFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "data-dir", "/var/lib/ingle", "`directory` for the database, keys, templates and sandboxes")
}

func addMasterKeyFlag(cmd *cobra.Command, file *string) {
	cmd.Flags().StringVar(file, "master-key-file", "", "`file` with the key that secrets are encrypted under (default: the systemd credential master-key, or else master.key in the data directory)")
}

func addDatabaseFlags(cmd *cobra.Command, database *daemon.DatabaseOptions) {
	cmd.Flags().StringVar(&database.URL, "database-url", "", "postgres:// `URL` of a fleet's database (default: SQLite in the data directory)")
	cmd.Flags().StringVar(&database.URLFile, "database-url-file", "", "`file` that holds --database-url, to keep its password apart")
}

func addLocationFlags(cmd *cobra.Command, at *daemon.Location) {
	addDataDirFlag(cmd, &at.DataDir)
	addDatabaseFlags(cmd, &at.Database)
}

func addBucketFlags(cmd *cobra.Command, bucket *daemon.BucketOptions) {
	cmd.Flags().StringVar(&bucket.URL, "bucket", "", "`URL` of the bucket that files are uploaded to, as s3://NAME or s3://NAME/PREFIX")
	cmd.Flags().StringVar(&bucket.Endpoint, "bucket-endpoint", "", "`URL` of the S3 service that has --bucket (default: AWS)")
}

func addMirrorFlags(cmd *cobra.Command, mirrors *image.Mirrors) {
	cmd.Flags().StringVar(&mirrors.Debian, "debian-mirror", "", "`URL` of the Debian mirror that built-in templates are built from (default: Debian's own)")
	cmd.Flags().StringVar(&mirrors.Conda, "conda-mirror", "", "`URL` of the conda-forge channel that built-in templates get Node.js and ripgrep from (default: the public one)")
	cmd.Flags().StringVar(&mirrors.NPM, "npm-mirror", "", "`URL` of the npm registry that built-in templates get their agents from (default: the public one)")
}

func addSetupFlags(cmd *cobra.Command, setup *doctor.Setup) {
	addDataDirFlag(cmd, &setup.DataDir)
	cmd.Flags().StringVar(&setup.GuestDir, "guest-dir", "", "`directory` with the guest kernel and initrd (default: beside this program)")
	cmd.Flags().StringVar(&setup.VMM, "vmm", doctor.AutoVMM, "`name` of the VMM: firecracker, qemu (emulated), or auto to decide at the first start")
}
