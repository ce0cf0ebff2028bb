"""The shapes of what is sent. Every key is the API's own, and the appliance checks every value."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal, TypedDict


class EgressRule(TypedDict, total=False):
    """Has exactly one of ``host``, ``cidr`` and ``url``."""

    host: str
    cidr: str
    url: str
    ports: Sequence[int]
    any_port: bool
    methods: Sequence[str]
    path_prefixes: Sequence[str]


class EgressRules(TypedDict, total=False):
    allow: Sequence[EgressRule]
    deny: Sequence[EgressRule]


class SecretAuth(TypedDict, total=False):
    type: Literal["bearer", "api-key", "basic", "custom", "aws-sigv4"]
    header: str
    prefix: str
    username: str
    headers: Mapping[str, str]


class SecretHostAuth(SecretAuth):
    hosts: Sequence[str]


class SecretScope(TypedDict, total=False):
    methods: Sequence[str]
    path_prefixes: Sequence[str]
    repositories: Sequence[str]
    access: Literal["read", "write"]
    regions: Sequence[str]
    services: Sequence[str]


class _SecretForm(TypedDict, total=False):
    preset: str
    hosts: Sequence[str]
    auth: SecretAuth
    per_host: Sequence[SecretHostAuth]
    scope: SecretScope


class InlineSecret(_SecretForm):
    """A secret that is made and deleted with its sandbox. Has a ``preset``, or ``hosts`` and their form."""

    value: str


class RegistryAuth(TypedDict):
    username: str
    password: str


class File(TypedDict, total=False):
    """A file to place. Has exactly one of ``content``, ``content_base64`` and ``source``."""

    content: str
    content_base64: str
    source: str
    sha256: str
    directory: bool
    exclude: Sequence[str]
    mode: str
    owner: str


class TerminalSize(TypedDict):
    columns: int
    rows: int


class Workspace(TypedDict, total=False):
    files: Mapping[str, File]
    setup_script: str
    setup_version: int
    setup_timeout_seconds: int
    start_cmd: str
    ready_cmd: str
    ready_timeout_seconds: int
    desired_state: Literal["running", "paused", ""]


class Controls(TypedDict, total=False):
    pause_after_seconds: int
    pause_when_idle_seconds: int
    delete_after_paused_seconds: int
    max_run_seconds: int
    max_cost: float
    checkpoint_every_seconds: int
    checkpoint_keep: int
    failover: bool
    disk_mib_per_second: int
    network_mib_per_second: int
    max_connections: int
    max_requests_per_second: int
    deletion_protection: bool


class _Settings(Workspace, Controls, total=False):
    name: str
    #: A principal, by default the caller's. Only an admin can name another.
    owner: str
    egress_policies: Sequence[str]
    egress: EgressRules
    secrets: Mapping[str, str]
    env: Mapping[str, str]
    metadata: Mapping[str, str]
    log_files: Sequence[str]
    host_labels: Mapping[str, str]


class SandboxUpdate(_Settings, total=False):
    """What is left out stays. A list or a map is replaced whole."""

    template: str
    template_version: int
    from_snapshot: str
    vcpu: int
    memory_mib: int
    disk_mib: int


class ForkSpec(_Settings, total=False):
    """A fork inherits ``env``, ``secrets``, ``egress_policies`` and ``egress`` where they are left out."""

    inline_secrets: Mapping[str, InlineSecret]


class SandboxSpec(SandboxUpdate, ForkSpec, total=False):
    """Has at most one of ``template``, ``from_image``, ``from_snapshot`` and ``from_sandbox``."""

    from_sandbox: str
    from_image: str
    registry_auth: RegistryAuth


class CommandOptions(TypedDict, total=False):
    env: Mapping[str, str]
    working_dir: str
    user: str
    timeout_seconds: int
    terminal: TerminalSize


class SpawnOptions(CommandOptions, total=False):
    id: str
    open_stdin: bool


class _EntryFilter(TypedDict, total=False):
    kind: str | Sequence[str]
    actor: str
    since: datetime


class SandboxAuditFilter(_EntryFilter, total=False):
    until: datetime


class FollowFilter(_EntryFilter, total=False):
    sandbox: str


class AuditFilter(SandboxAuditFilter, FollowFilter):
    """Every part that is given must match. ``since`` is inclusive, and ``until`` is not."""
