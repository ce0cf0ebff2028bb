// The API's objects, under the API's own names. A newer appliance may add
// fields and values. Times are RFC 3339 text.

/** One of some known strings, or one that a newer appliance has added. */
type Open<Known extends string> = Known | (string & {});

export type SandboxState = Open<
  "creating" | "running" | "pausing" | "paused" | "resuming" | "restarting" | "rolling_back" | "stopped" | "failed" | "deleting"
>;

/** Has exactly one of `host`, `cidr` and `url`. */
export interface EgressRule {
  host?: string;
  cidr?: string;
  url?: string;
  ports?: number[];
  any_port?: boolean;
  methods?: string[];
  path_prefixes?: string[];
}

export interface EgressRules {
  allow?: EgressRule[];
  deny?: EgressRule[];
}

/** Where in a request a secret goes. */
export interface SecretAuth {
  type: Open<"bearer" | "api-key" | "basic" | "custom" | "aws-sigv4">;
  header?: string;
  prefix?: string;
  username?: string;
  headers?: Record<string, string>;
}

export interface SecretScope {
  methods?: string[];
  path_prefixes?: string[];
  repositories?: string[];
  access?: "read" | "write";
  regions?: string[];
  services?: string[];
}

/** A secret that is made with a sandbox and deleted with it. It has a `preset`, or `hosts` and `auth`. */
export interface InlineSecret {
  value: string;
  preset?: string;
  hosts?: string[];
  auth?: SecretAuth;
  per_host?: (SecretAuth & { hosts: string[] })[];
  scope?: SecretScope;
}

export interface RegistryAuth {
  username: string;
  password: string;
}

/** A file to place in a sandbox. It has exactly one of `content`, `content_base64` and `source`. */
export interface FileSpec {
  content?: string;
  content_base64?: string;
  /** Only a label: the content is the uploaded archive that `sha256` names. */
  source?: string;
  sha256?: string;
  directory?: boolean;
  exclude?: string[];
  mode?: string;
  owner?: string;
}

/** In an update, a field that is absent is left alone, and a list or a map is replaced whole. */
export interface SandboxUpdate {
  name?: string;
  /** A principal, by default the caller's. Only an admin can name another. */
  owner?: string;
  template?: string;
  template_version?: number;
  from_snapshot?: string;
  egress_policies?: string[];
  egress?: EgressRules;
  /** Maps an environment variable to a secret's name or ID. The variable holds a stand-in. */
  secrets?: Record<string, string>;
  env?: Record<string, string>;
  metadata?: Record<string, string>;
  vcpu?: number;
  memory_mib?: number;
  disk_mib?: number;

  /** By absolute path. */
  files?: Record<string, FileSpec>;
  setup_script?: string;
  setup_version?: number;
  setup_timeout_seconds?: number;
  start_cmd?: string;
  ready_cmd?: string;
  ready_timeout_seconds?: number;
  desired_state?: "running" | "paused" | "";

  pause_after_seconds?: number;
  pause_when_idle_seconds?: number;
  delete_after_paused_seconds?: number;
  max_run_seconds?: number;
  max_cost?: number;
  checkpoint_every_seconds?: number;
  checkpoint_keep?: number;
  /** Needs `checkpoint_every_seconds` and a fleet. */
  failover?: boolean;
  disk_mib_per_second?: number;
  network_mib_per_second?: number;
  max_connections?: number;
  max_requests_per_second?: number;
  deletion_protection?: boolean;

  /** Files in the guest whose new content goes to the audit trail. */
  log_files?: string[];
  /** Labels that its host must all have. */
  host_labels?: Record<string, string>;
}

/** Has at most one of `template`, `from_image`, `from_snapshot` and `from_sandbox`. */
export interface SandboxSpec extends SandboxUpdate {
  from_sandbox?: string;
  /** An OCI reference. */
  from_image?: string;
  registry_auth?: RegistryAuth;
  /** By environment variable. They are returned among `secrets`. */
  inline_secrets?: Record<string, InlineSecret>;
}

export interface Usage {
  run_seconds: number;
  vcpu_seconds: number;
  gib_seconds: number;
  cost: number;
  stored_bytes: number;
}

/** How far the appliance is with a sandbox's files, setup script and start command. */
export interface Preparation {
  state: Open<"running" | "ready" | "failed">;
  step?: string;
  message?: string;
  setup_version?: number;
}

export interface Binding {
  id: string;
  revoked?: boolean;
}

/** Where the files of a sandbox or a snapshot are. */
export interface Storage {
  /** Whether a host has them on its disk. */
  saved_here: boolean;
  /** Whether the bucket has all of them. */
  uploaded: boolean;
  uploaded_at?: string;
  uploaded_bytes?: number;
}

/** Says that a sandbox went back to an earlier state without being asked. */
export interface Recovery {
  cause: Open<"host_lost" | "damaged">;
  at: string;
  from_host?: string;
  /** The instant that it went back to. */
  saved_at: string;
  checkpoint_id?: string;
  lost_seconds: number;
  kept_snapshot_id?: string;
}

export interface SandboxInfo extends Omit<SandboxSpec, "registry_auth" | "inline_secrets"> {
  id: string;
  name: string;
  owner_id: string;
  owner_name: string;
  state: SandboxState;
  status_message?: string;
  template_id: string;
  latest_template_version?: number;
  persistent_paths?: string[];
  agent_cmd?: string;
  preparation?: Preparation;
  snapshot_id?: string;
  /** The sandbox that a fork came from, directly or through a snapshot. */
  parent_id?: string;
  usage: Usage;
  host_id: string;
  host_name: string;
  /** While it is true, `state` is the last that was known. */
  host_lost?: boolean;
  storage: Storage;
  recovery_point_at?: string;
  last_recovery?: Recovery;
  delete_at?: string;
  stale_guest?: boolean;
  egress_bindings?: Binding[];
  secret_bindings?: Record<string, Binding>;
  created_at: string;
  updated_at: string;
}

export interface Snapshot {
  id: string;
  name: string;
  sandbox: string;
  sandbox_id: string;
  owner?: string;
  owner_id: string;
  owner_name: string;
  checkpoint?: boolean;
  has_memory: boolean;
  template_id: string;
  template_version: number;
  vcpu: number;
  memory_mib: number;
  disk_mib: number;
  stored_bytes: number;
  storage: Storage;
  created_at: string;
  updated_at: string;
}

/** Whose a key, a session or a token is, and the team that the call was made in. */
export interface Caller {
  name: string;
  principal_id: string;
  role: Open<"operator" | "team_admin" | "sandbox_user" | "read_only">;
  team_id: string;
  team_name: string;
  /** The one sandbox that a token is for. */
  sandbox_id?: string;
  expires_at?: string;
}

export interface Exit {
  /** Follows the shell: 124 after a timeout, 126 or 127 if it could not be run, 128 plus a fatal signal. */
  exit_code: number;
  timed_out?: boolean;
}

export interface TerminalSize {
  columns: number;
  rows: number;
}

export interface CommandInfo {
  id: string;
  args: string[];
  detached?: boolean;
  started_at: string;
  /** Absent while it runs. */
  exit?: Exit;
}

export interface FileInfo {
  name: string;
  type: Open<"file" | "directory" | "symlink" | "other">;
  size: number;
  /** Octal, such as "0644". */
  mode: string;
  modified_at: string;
  target?: string;
}

/** Stands in for an API key, on one sandbox. */
export interface Token {
  id: string;
  sandbox_id: string;
  /** Not enumerable, so that logging the object does not show it. */
  token: string;
  expires_at: string;
}

export interface PreviewSpec {
  /** "private" by default. */
  access?: "private" | "public";
  /** Presents requests as made to http://localhost:PORT, for a server that refuses other names. */
  rewrite_host?: boolean;
}

export interface PreviewInfo extends PreviewSpec {
  id: string;
  sandbox_id: string;
  port: number;
  url: string;
  token_version: number;
  created_at: string;
  updated_at: string;
}

/** Opens one private preview. `token` and `url` are not enumerable, so that logging the object does not show them. */
export interface PreviewToken {
  id: string;
  /** For the header Ingle-Preview-Token. */
  token: string;
  /** The preview's URL with the token in it. */
  url: string;
  expires_at: string;
}

export type NetworkKind = Open<"dns" | "connection" | "request">;

export interface NetworkEvent {
  id: number;
  time: string;
  kind: NetworkKind;
  verdict: string;
  cause?: string;
  reason?: string;
  rule?: EgressRule;
  rule_from?: string;
  policy_id?: string;
  suggestion?: EgressRule;
  sandbox_id?: string;
  sandbox_name?: string;
  template_id?: string;
  template_name?: string;
  host: string;
  port?: number;
  address?: string;
  method?: string;
  path?: string;
  status?: number;
  secret_ids?: string[];
  refused_secret_ids?: string[];
  bytes_sent?: number;
  bytes_received?: number;
  latency_ms?: number;
  duration_ms?: number;
}

export type AuditKind = Open<"call" | "command" | "output" | "file" | "network" | "lifecycle" | "console" | "log">;

/** Which of the optional fields it has depends on its `kind`. */
export interface AuditEvent {
  /** Rises through the trail. */
  id: number;
  time: string;
  kind: AuditKind;
  action?: string;
  /** "guest" means that the guest said so, and a guest can lie. */
  source: Open<"host" | "guest">;
  actor?: string;
  key_id?: string;
  token_id?: string;
  request_id?: string;
  sandbox_id?: string;
  sandbox_name?: string;
  method?: string;
  path?: string;
  status?: number;
  error_code?: string;
  target?: string;
  state?: SandboxState;
  remote_address?: string;
  command_id?: string;
  args?: string[];
  user?: string;
  working_dir?: string;
  exit?: Exit;
  stream?: string;
  text?: string;
  truncated?: boolean;
  size?: number;
  sha256?: string;
  duration_ms?: number;
  network?: NetworkEvent;
}
