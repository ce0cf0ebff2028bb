// The parts of the API's objects that the console reads, and its own shared types.

interface ApiPage<T> { items: T[]; next_cursor?: string }
interface ApiFault { code: string; message: string; field?: string }
interface Named { id: string; name: string }
interface Owned { owner_id: string; owner_name: string }
interface Size { vcpu?: number; memory_mib?: number; disk_mib?: number }
interface Exit { exit_code: number; timed_out?: boolean }
interface Vmm { name: string; version: string; emulated: boolean }
interface Health { version: string; vmm: Vmm; warnings?: string[] }
interface Consumption { run_seconds: number; vcpu_seconds: number; gib_seconds: number; cost: number }

interface Caller {
  name: string;
  principal_id: string;
  role: "operator" | "team_admin" | "sandbox_user" | "read_only";
  team_id: string;
  team_name: string;
}

interface Sandbox extends Named, Owned, Size {
  state: string;
  status_message?: string;
  template_id: string;
  template_version?: number;
  latest_template_version?: number;
  from_image?: string;
  parent_id?: string;
  snapshot_id?: string;
  metadata?: Record<string, string>;
  egress_bindings?: { id: string; revoked?: boolean }[];
  secret_bindings?: Record<string, { id: string; revoked?: boolean }>;
  persistent_paths?: string[];
  preparation?: { state: string; step?: string; message?: string };
  pause_after_seconds?: number;
  pause_when_idle_seconds?: number;
  checkpoint_every_seconds?: number;
  max_run_seconds?: number;
  max_cost?: number;
  deletion_protection?: boolean;
  delete_at?: string;
  failover?: boolean;
  host_labels?: Record<string, string>;
  host_id: string;
  host_name: string;
  host_lost?: boolean;
  storage: { saved_here: boolean; uploaded: boolean };
  recovery_point_at?: string;
  last_recovery?: Recovery;
  usage: Consumption & { stored_bytes: number };
  created_at: string;
}

interface Recovery { cause: string; at: string; from_host?: string; saved_at: string; lost_seconds: number; kept_snapshot_id?: string }

interface Snapshot extends Named, Owned {
  sandbox_id: string;
  checkpoint?: boolean;
  has_memory: boolean;
  stored_bytes: number;
  created_at: string;
}

interface Build { version: number; state: string; status_message?: string; cached_steps?: number; started_at: string; finished_at?: string }
interface Step { run?: string; env?: Record<string, string>; workdir?: string; user?: string; copy?: { destination: string } }

interface Template extends Named {
  from_template?: string;
  from_image?: string;
  from_archive?: string;
  steps?: Step[];
  builtin?: boolean;
  description?: string;
  state: string;
  version: number;
  versions?: number[];
  defaults: Size;
  latest_build?: Build;
  warm_pool?: number;
  warm_ready?: number;
}

interface Secret extends Named, Owned {
  preset?: string;
  hosts?: string[];
  auth?: { type: string };
  per_host?: { hosts: string[] }[];
  scope?: Record<string, string | string[]>;
  revision: number;
  updated_at: string;
}

interface NetworkEvent {
  id: number;
  time: string;
  kind: string;
  verdict: string;
  reason?: string;
  sandbox_id?: string;
  sandbox_name?: string;
  template_id?: string;
  template_name?: string;
  host: string;
  port?: number;
  method?: string;
  path?: string;
  status?: number;
  secret_ids?: string[];
  refused_secret_ids?: string[];
  bytes_sent?: number;
  bytes_received?: number;
  duration_ms?: number;
}

interface AuditEvent {
  id: number;
  time: string;
  kind: string;
  action?: string;
  source: string;
  actor?: string;
  sandbox_name?: string;
  method?: string;
  path?: string;
  status?: number;
  error_code?: string;
  target?: string;
  state?: string;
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

interface StreamEvent { type: string; command_id?: string; data?: string; exit?: Exit; error?: ApiFault }
interface Capacity { total: number; limit?: number; used: number }

interface Host extends Named {
  state: string;
  status_message?: string;
  labels?: Record<string, string>;
  last_seen_at: string;
  vmm: Vmm;
  vcpu: Capacity;
  memory_mib: Capacity;
  disk_mib: Capacity;
  sandboxes: number;
  running_sandboxes: number;
}

type Quota = Partial<Record<"sandboxes" | "running_sandboxes" | "vcpu" | "memory_mib" | "disk_mib" | "snapshots" | "templates", number>>;
interface Team extends Named { quota?: Quota; used: Quota }
interface UsageReport { since: string; until: string; teams: (Consumption & { owners: (Owned & Consumption)[] })[] }

/** What a page is drawn from. Its signal aborts when the page is left. */
interface View { signal: AbortSignal; caller: Caller; ref: string; query: URLSearchParams }

/** What an element can hold. Strings and numbers become text, and the empty values nothing. */
type Child = Node | string | number | false | null | undefined | Child[];
