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
from .audit import AsyncAudit
from .sandbox import AsyncSandbox, create
from .session import AsyncSession

if TYPE_CHECKING:
    from typing_extensions import Unpack


class AsyncSandboxes:
    """The sandboxes that the key reaches. A ``ref`` is a name or an ID."""

    def __init__(self, session: AsyncSession) -> None:
        self._session = session

    async def create(self, **spec: Unpack[SandboxSpec]) -> AsyncSandbox:
        """Creates a sandbox, and waits until it is ready. One that fails raises SandboxFailedError, and is kept."""
        return await create(self._session, spec)

    async def connect(self, ref: str) -> AsyncSandbox:
        """Returns a sandbox as it is, without waking it."""
        info = await self._session.fetch(SandboxInfo, Call("GET", f"sandboxes/{segment(ref)}"))
        return AsyncSandbox(self._session, info)

    async def list(
        self,
        *,
        state: str | None = None,
        template: str | None = None,
        name_prefix: str | None = None,
        host: str | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> builtins.list[AsyncSandbox]:
        """Returns the sandboxes that match every filter, by name."""
        query = {"state": state, "template": template, "name_prefix": name_prefix, "host": host}
        for key, value in (metadata or {}).items():
            # None would be left out, and so match more than was asked for.
            if not isinstance(value, str):
                raise InvalidError("is not a string", field=f'metadata["{key}"]')
            query[f"metadata.{key}"] = value
        infos = await self._session.collect(SandboxInfo, Call("GET", "sandboxes", query))
        return [AsyncSandbox(self._session, info) for info in infos]

    async def delete(self, ref: str) -> None:
        """Deletes a sandbox, which must exist."""
        await self._session.do(Call("DELETE", f"sandboxes/{segment(ref)}", once=True))


class AsyncSnapshots:
    """The snapshots that the key reaches. A ``ref`` is a name or an ID."""

    def __init__(self, session: AsyncSession) -> None:
        self._session = session

    async def list(self, *, sandbox: str | None = None) -> builtins.list[Snapshot]:
        """Returns all snapshots or those of one sandbox, by name. A deleted sandbox is given by its ID."""
        return await self._session.collect(Snapshot, Call("GET", "snapshots", {"sandbox": sandbox}))

    async def get(self, ref: str) -> Snapshot:
        return await self._session.fetch(Snapshot, Call("GET", f"snapshots/{segment(ref)}"))

    async def delete(self, ref: str) -> None:
        """Deletes a snapshot. Its forks carry on."""
        await self._session.do(Call("DELETE", f"snapshots/{segment(ref)}", once=True))


class AsyncIngle:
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
        self._session = AsyncSession(Config(endpoint, api_key, ca_file, team))
        self.sandboxes = AsyncSandboxes(self._session)
        self.snapshots = AsyncSnapshots(self._session)
        self.audit = AsyncAudit(self._session)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._session.endpoint}>"

    async def __aenter__(self) -> AsyncIngle:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def caller(self) -> Caller:
        """Says whose the key is, with its role and the team that calls are made in."""
        return await self._session.fetch(Caller, Call("GET", "caller"))

    async def close(self) -> None:
        """Closes the connections. Sandboxes and detached commands carry on."""
        await self._session.close()
