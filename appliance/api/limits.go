package api

// Limits that the appliance enforces.
const (
	MaxJSONBytes    = 1 << 20  // a JSON request body
	MaxFileBytes    = 64 << 30 // one file written to a sandbox
	MaxArchiveBytes = 16 << 30 // one upload for a template or a sandbox's files
	MaxStdinBytes   = 1 << 20  // one write to a command's input
	MaxOutputBytes  = 8 << 20  // each of stdout and stderr in a buffered exec

	MaxNameLength           = 63
	MaxIdempotencyKeyLength = 255
	MaxWaitSeconds          = 60
	DefaultPageSize         = 100
	MaxPageSize             = 1000

	MinVCPU      = 1
	MaxVCPU      = 32
	MinMemoryMiB = 256
	MaxMemoryMiB = 64 << 10
	MinDiskMiB   = 512
	MaxDiskMiB   = 1 << 20

	MaxEnvVars            = 256
	MaxEnvBytes           = 128 << 10 // names and values together
	MaxMetadataKeys       = 64
	MaxMetadataKeyBytes   = 256
	MaxMetadataValueBytes = 2048
	MaxCommandBytes       = 120 << 10 // a shell command, or one argument
	MaxTimeoutSeconds     = 365 * 24 * 3600

	MaxBoundSecrets  = 64
	MaxBoundPolicies = 32
	MaxRules         = 512 // in each of allow and deny
	MaxSecretHosts   = 16
	MaxSecretBytes   = 8192

	DefaultCheckpointKeep = 3
	MaxCheckpointKeep     = 100
	MinCheckpointSeconds  = 5
	MaxMiBPerSecond       = 1 << 20
	MaxConnections        = 1 << 16
	MaxRequestsPerSecond  = 1 << 20

	MaxSteps           = 100
	MaxPersistentPaths = 16
	MaxPersistentBytes = 768 // all of them, so that they fit in the kernel's command line
	MaxLogFiles        = 16
	MaxTriggers        = 64
	MaxWarmPool        = 64
	MaxFiles           = 256       // entries of a sandbox's files
	MaxInlineBytes     = 256 << 10 // all content and content_base64 of one spec, decoded

	DefaultSetupSeconds = 3600
	DefaultReadySeconds = 300
	DefaultTokenSeconds = 3600
	MaxTokenSeconds     = 7 * 24 * 3600
	MaxTokens           = 256 // that have not expired, for one sandbox or one preview
	MaxTunnels          = 512 // open connections to one sandbox's ports, those of previews included
	MaxPreviews         = 64  // of one sandbox
)

// The size of a sandbox when neither it nor its template gives one.
const (
	DefaultVCPU      = 1
	DefaultMemoryMiB = 1024
	DefaultDiskMiB   = 4096
)
