# Generated from ../_async/client.py by `check.sh generate`. Do not edit.
"""The client of one appliance."""

from __future__ import annotations

import builtins
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from .._config import Config
from .._wire import Call, segment
from ..errors import InvalidError
from ..models import Caller, SandboxInfo, Snapshot
from ..specs import SandboxSpec
from .audit import Audit
from .sandbox import Sandbox, create
from .session import Session

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Sandboxes:
    """The sandboxes that the key reaches. A ``ref`` is a name or an ID."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def create(self, **spec: Unpack[SandboxSpec]) -> Sandbox:
        """Creates a sandbox, and waits until it is ready. One that fails raises SandboxFailedError, and is kept."""
        return create(self._session, spec)

    def connect(self, ref: str) -> Sandbox:
        """Returns a sandbox as it is, without waking it."""
        info = self._session.fetch(SandboxInfo, Call("GET", f"sandboxes/{segment(ref)}"))
        return Sandbox(self._session, info)

    def list(
        self,
        *,
        state: str | None = None,
        template: str | None = None,
        name_prefix: str | None = None,
        host: str | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> builtins.list[Sandbox]:
        """Returns the sandboxes that match every filter, by name."""
        query = {"state": state, "template": template, "name_prefix": name_prefix, "host": host}
        for key, value in (metadata or {}).items():
            # None would be left out, and so match more than was asked for.
            if not isinstance(value, str):
                raise InvalidError("is not a string", field=f'metadata["{key}"]')
            query[f"metadata.{key}"] = value
        infos = self._session.collect(SandboxInfo, Call("GET", "sandboxes", query))
        return [Sandbox(self._session, info) for info in infos]

    def delete(self, ref: str) -> None:
        """Deletes a sandbox, which must exist."""
        self._session.do(Call("DELETE", f"sandboxes/{segment(ref)}", once=True))


class Snapshots:
    """The snapshots that the key reaches. A ``ref`` is a name or an ID."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def list(self, *, sandbox: str | None = None) -> builtins.list[Snapshot]:
        """Returns all snapshots or those of one sandbox, by name. A deleted sandbox is given by its ID."""
        return self._session.collect(Snapshot, Call("GET", "snapshots", {"sandbox": sandbox}))

    def get(self, ref: str) -> Snapshot:
        return self._session.fetch(Snapshot, Call("GET", f"snapshots/{segment(ref)}"))

    def delete(self, ref: str) -> None:
        """Deletes a snapshot. Its forks carry on."""
        self._session.do(Call("DELETE", f"snapshots/{segment(ref)}", once=True))


class Ingle:
    """The client of one appliance. It is safe for concurrent use, and opens no connection until a call needs one.

    The arguments default to ``INGLE_ENDPOINT``, ``INGLE_API_KEY``, ``INGLE_CA_FILE`` and ``INGLE_TEAM``. Plain HTTP
    is accepted for loopback only. ``api_key`` may be a session or a sandbox's token. ``ca_file`` is trusted in place
    of the system's certificates. ``team`` is the one to act in; only an operator can name another than the key's own.
    """

    def __init__(
        self,
        *,
        endpoint: str | None = None,
        api_key: str | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        team: str | None = None,
    ) -> None:
        self._session = Session(Config(endpoint, api_key, ca_file, team))
        self.sandboxes = Sandboxes(self._session)
        self.snapshots = Snapshots(self._session)
        self.audit = Audit(self._session)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._session.endpoint}>"

    def __enter__(self) -> Ingle:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def caller(self) -> Caller:
        """Says whose the key is, with its role and the team that calls are made in."""
        return self._session.fetch(Caller, Call("GET", "caller"))

    def close(self) -> None:
        """Closes the connections. Sandboxes and detached commands carry on."""
        self._session.close()
