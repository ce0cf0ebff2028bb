"""What the appliance answers. Every name is the API's own, and fields that a newer one adds are ignored."""

from dataclasses import dataclass, field
from datetime import datetime

from .specs import EgressRule, EgressRules, File


@dataclass(frozen=True, kw_only=True)
class Usage:
    run_seconds: float = 0
    vcpu_seconds: float = 0
    gib_seconds: float = 0
    cost: float = 0
    stored_bytes: int = 0


@dataclass(frozen=True, kw_only=True)
class Preparation:
    state: str
    step: str = ""
    message: str = ""
    setup_version: int | None = None


@dataclass(frozen=True, kw_only=True)
class Binding:
    id: str
    revoked: bool = False


@dataclass(frozen=True, kw_only=True)
class Storage:
    """Where the files of a sandbox or a snapshot are."""

    #: Whether a host has them on its disk.
    saved_here: bool = True
    #: Whether the bucket has all of them.
    uploaded: bool = False
    uploaded_at: datetime | None = None
    uploaded_bytes: int = 0


@dataclass(frozen=True, kw_only=True)
class Recovery:
    """Says that a sandbox went back to an earlier state without being asked."""

    #: Such as ``host_lost`` or ``damaged``.
    cause: str
    at: datetime
    from_host: str = ""
    #: The instant that it went back to.
    saved_at: datetime
    checkpoint_id: str = ""
    lost_seconds: float = 0
    kept_snapshot_id: str = ""


@dataclass(frozen=True, kw_only=True)
class SandboxInfo:
    """A sandbox's spec and status. The repr leaves out the parts in which people put credentials."""

    id: str
    name: str
    state: str
    status_message: str = ""
    owner: str = ""
    owner_id: str = ""
    owner_name: str = ""
    template: str = ""
    template_id: str = ""
    template_version: int = 0
    latest_template_version: int = 0
    from_image: str = ""
    from_snapshot: str = ""
    from_sandbox: str = ""
    snapshot_id: str = ""
    parent_id: str = ""
    vcpu: int = 0
    memory_mib: int = 0
    disk_mib: int = 0
    persistent_paths: list[str] = field(default_factory=list)
    agent_cmd: str = field(default="", repr=False)
    env: dict[str, str] = field(default_factory=dict, repr=False)
    metadata: dict[str, str] = field(default_factory=dict)
    log_files: list[str] = field(default_factory=list)
    egress: EgressRules | None = None
    egress_policies: list[str] = field(default_factory=list)
    egress_bindings: list[Binding] = field(default_factory=list)
    secrets: dict[str, str] = field(default_factory=dict)
    secret_bindings: dict[str, Binding] = field(default_factory=dict)

    files: dict[str, File] = field(default_factory=dict, repr=False)
    setup_script: str = field(default="", repr=False)
    setup_version: int = 0
    setup_timeout_seconds: int = 0
    start_cmd: str = field(default="", repr=False)
    ready_cmd: str = field(default="", repr=False)
    ready_timeout_seconds: int = 0
    desired_state: str = ""
    preparation: Preparation | None = None

    pause_after_seconds: int = 0
    pause_when_idle_seconds: int = 0
    delete_after_paused_seconds: int = 0
    max_run_seconds: int = 0
    max_cost: float = 0
    checkpoint_every_seconds: int = 0
    checkpoint_keep: int = 0
    failover: bool = False
    disk_mib_per_second: int = 0
    network_mib_per_second: int = 0
    max_connections: int = 0
    max_requests_per_second: int = 0
    deletion_protection: bool = False

    host_labels: dict[str, str] = field(default_factory=dict)
    host_id: str = ""
    host_name: str = ""
    host_lost: bool = False
    storage: Storage = Storage()
    recovery_point_at: datetime | None = None
    last_recovery: Recovery | None = None

    usage: Usage = Usage()
    stale_guest: bool = False
    delete_at: datetime | None = None
    created_at: datetime
    updated_at: datetime


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    id: str
    name: str
    sandbox: str = ""
    sandbox_id: str
    owner: str = ""
    owner_id: str = ""
    owner_name: str = ""
    checkpoint: bool = False
    has_memory: bool = False
    template_id: str = ""
    template_version: int = 0
    vcpu: int = 0
    memory_mib: int = 0
    disk_mib: int = 0
    stored_bytes: int = 0
    storage: Storage = Storage()
    created_at: datetime
    updated_at: datetime


@dataclass(frozen=True, kw_only=True)
class Exit:
    #: Follows the shell: 124 after a timeout, 126 or 127 if it could not be run, 128 plus a fatal signal.
    exit_code: int
    timed_out: bool = False


@dataclass(frozen=True, kw_only=True)
class Result(Exit):
    """How a command ended, with up to 8 MiB of each stream."""

    stdout_bytes: bytes
    stderr_bytes: bytes
    #: Whether some output is missing.
    truncated: bool = False

    @property
    def stdout(self) -> str:
        """Has U+FFFD for bytes that are not UTF-8."""
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        """Has U+FFFD for bytes that are not UTF-8."""
        return self.stderr_bytes.decode(errors="replace")


@dataclass(frozen=True, kw_only=True)
class Output:
    """A piece of a command's output."""

    #: ``stdout``, ``stderr``, or ``gap`` where a detached command's older output has been dropped.
    type: str
    data: bytes = b""
    #: The characters that ``data`` completes, so that none is split between pieces.
    text: str = ""
    #: Where to read on from after this piece, in a detached command's output.
    offset: int = 0


@dataclass(frozen=True, kw_only=True)
class CommandInfo:
    id: str
    args: list[str] = field(default_factory=list)
    detached: bool = False
    started_at: datetime
    exit: Exit | None = None


@dataclass(frozen=True, kw_only=True)
class FileInfo:
    name: str
    #: ``file``, ``directory``, ``symlink`` or ``other``.
    type: str
    size: int = 0
    #: In octal, such as ``0644``.
    mode: str
    modified_at: datetime
    target: str = ""


@dataclass(frozen=True, kw_only=True)
class Token:
    """Stands in for an API key on one sandbox."""

    id: str
    sandbox_id: str
    token: str = field(repr=False)
    expires_at: datetime


@dataclass(frozen=True, kw_only=True)
class Caller:
    """Whose a key, a session or a token is, and the team that the call was made in."""

    name: str
    principal_id: str
    #: ``operator``, ``team_admin``, ``sandbox_user`` or ``read_only``.
    role: str
    team_id: str
    team_name: str
    #: The one sandbox that a token is for.
    sandbox_id: str = ""
    expires_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class PreviewInfo:
    id: str
    sandbox_id: str
    port: int
    access: str = "private"
    rewrite_host: bool = False
    url: str
    token_version: int = 1
    created_at: datetime
    updated_at: datetime


@dataclass(frozen=True, kw_only=True)
class PreviewToken:
    """Opens one private preview."""

    id: str
    #: For the header ``Ingle-Preview-Token``.
    token: str = field(default="", repr=False)
    #: The preview's URL with the token in it.
    url: str = field(default="", repr=False)
    expires_at: datetime


@dataclass(frozen=True, kw_only=True)
class NetworkEvent:
    id: int = 0
    time: datetime
    kind: str
    verdict: str
    cause: str = ""
    reason: str = ""
    rule: EgressRule | None = None
    rule_from: str = ""
    policy_id: str = ""
    suggestion: EgressRule | None = None
    sandbox_id: str = ""
    sandbox_name: str = ""
    template_id: str = ""
    template_name: str = ""
    host: str = ""
    port: int = 0
    address: str = ""
    method: str = ""
    path: str = ""
    status: int = 0
    secret_ids: list[str] = field(default_factory=list)
    refused_secret_ids: list[str] = field(default_factory=list)
    bytes_sent: int = 0
    bytes_received: int = 0
    latency_ms: int = 0
    duration_ms: int = 0


@dataclass(frozen=True, kw_only=True)
class AuditEvent:
    """An entry of the audit trail. Its ``kind`` decides which of the other fields it has."""

    id: int
    time: datetime
    kind: str
    action: str = ""
    source: str = ""
    actor: str = ""
    key_id: str = ""
    token_id: str = ""
    request_id: str = ""
    sandbox_id: str = ""
    sandbox_name: str = ""
    method: str = ""
    path: str = ""
    status: int = 0
    error_code: str = ""
    remote_address: str = ""
    target: str = ""
    state: str = ""
    command_id: str = ""
    args: list[str] = field(default_factory=list)
    user: str = ""
    working_dir: str = ""
    exit: Exit | None = None
    stream: str = ""
    text: str = ""
    truncated: bool = False
    size: int = 0
    sha256: str = ""
    duration_ms: int = 0
    network: NetworkEvent | None = None
