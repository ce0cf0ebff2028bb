"""One sandbox."""

from __future__ import annotations

import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Literal

from .._output import program
from .._wire import Call, given, segment
from ..errors import DownloadError, InvalidError, NotFoundError, SandboxFailedError
from ..models import AuditEvent, CommandInfo, NetworkEvent, PreviewInfo, Result, SandboxInfo, Snapshot, Token
from ..specs import CommandOptions, ForkSpec, SandboxAuditFilter, SandboxUpdate, SpawnOptions, Workspace
from .command import AsyncCommand, AsyncStream, Handler, attached, collect
from .files import AsyncFiles
from .preview import AsyncPreview
from .session import AsyncSession

if TYPE_CHECKING:
    from typing_extensions import Unpack

# Short enough for the idle timeout of a proxy.
_POLL_SECONDS = 20
# Far more than a sandbox holds, but a guest can make its list endless.
_MAX_COMMANDS = 10_000


def _is_busy(info: SandboxInfo) -> bool:
    if info.state in ("running", "paused", "stopped"):
        return info.preparation is not None and info.preparation.state == "running"
    return info.state != "failed"


async def create(session: AsyncSession, spec: Mapping[str, object]) -> AsyncSandbox:
    call = Call("POST", "sandboxes", json=spec, idempotency_key=secrets.token_hex(16))
    sandbox = AsyncSandbox(session, await session.fetch(SandboxInfo, call))
    await sandbox.wait()
    return sandbox


class AsyncSandbox:
    """A sandbox, by its ID. Its commands and its file calls wake it if it is paused."""

    def __init__(self, session: AsyncSession, info: SandboxInfo) -> None:
        self._session = session
        self._path = f"sandboxes/{segment(info.id)}"
        #: As of the last ``refresh`` or change that was made through this object.
        self.info = info
        self.files = AsyncFiles(session, self._path)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} {self.id} {self.state}>"

    @property
    def id(self) -> str:
        return self.info.id

    @property
    def name(self) -> str:
        return self.info.name

    @property
    def state(self) -> str:
        return self.info.state

    async def run(
        self,
        command: str | Sequence[str],
        *,
        stdin: str | bytes = b"",
        on_stdout: Handler | None = None,
        on_stderr: Handler | None = None,
        **options: Unpack[CommandOptions],
    ) -> Result:
        """Runs a command to its end: a string with ``/bin/sh -c``, or a list of arguments with no shell.

        The handlers get all of the text as it comes. An exit code other than zero is not an error.
        """
        return await collect(self.stream(command, stdin=stdin, **options), on_stdout, on_stderr)

    async def run_python(
        self,
        code: str,
        *,
        stdin: str | bytes = b"",
        on_stdout: Handler | None = None,
        on_stderr: Handler | None = None,
        **options: Unpack[CommandOptions],
    ) -> Result:
        """Runs up to 120 KiB of code in a new process of the sandbox's ``python3``."""
        args = ["python3", "-u", "-c", code]
        return await self.run(args, stdin=stdin, on_stdout=on_stdout, on_stderr=on_stderr, **options)

    def stream(
        self, command: str | Sequence[str], *, stdin: str | bytes = b"", **options: Unpack[CommandOptions]
    ) -> AsyncStream:
        """Is ``run`` as an iterator. The first read starts the command, and closing the stream kills it."""
        return attached(self._session, self._path, {**options, **program(command)}, stdin)

    async def spawn(self, command: str | Sequence[str], **options: Unpack[SpawnOptions]) -> AsyncCommand:
        """Starts a command that outlasts its caller. If the sandbox has the ``id`` already, returns that one."""
        return await self._detach({**options, **program(command)})

    async def run_agent(self, prompt: str, **options: Unpack[SpawnOptions]) -> AsyncCommand:
        """Spawns the template's ``agent_cmd`` on a prompt."""
        return await self._detach({**options, "prompt": prompt})

    async def _detach(self, body: dict[str, object]) -> AsyncCommand:
        # With an ID, a request whose answer is lost can be sent again.
        body["id"] = body.get("id") or f"cmd-{secrets.token_hex(8)}"
        info = await self._session.fetch(CommandInfo, Call("POST", f"{self._path}/commands", json=body))
        return AsyncCommand(self._session, self._path, info)

    async def command(self, id: str) -> AsyncCommand:
        """Returns a command that any caller has started."""
        info = await self._session.fetch(CommandInfo, Call("GET", f"{self._path}/commands/{segment(id)}"))
        return AsyncCommand(self._session, self._path, info)

    async def commands(self) -> list[AsyncCommand]:
        """Returns the commands by ID, attached ones included."""
        infos = await self._session.collect(CommandInfo, Call("GET", f"{self._path}/commands"), _MAX_COMMANDS + 1)
        if len(infos) > _MAX_COMMANDS:
            raise DownloadError(f"the guest lists over {_MAX_COMMANDS} commands, which is more than a sandbox holds")
        return [AsyncCommand(self._session, self._path, info) for info in infos]

    async def refresh(self) -> SandboxInfo:
        """Describes the sandbox, without waking it."""
        await self._keep(Call("GET", self._path))
        return self.info

    async def wait(self) -> None:
        """Waits until the sandbox is neither changing nor being prepared. Raises if either has failed."""
        call = Call("GET", self._path, {"wait": _POLL_SECONDS})
        await self._keep(call)
        while _is_busy(self.info):
            await self._keep(call)
        if self.state == "failed":
            raise SandboxFailedError(f"sandbox {self.name} failed: {self.info.status_message}", self.info)
        if (preparation := self.info.preparation) and preparation.state == "failed":
            raise SandboxFailedError(f"sandbox {self.name}: {preparation.step}: {preparation.message}", self.info)

    async def update(self, **changes: Unpack[SandboxUpdate]) -> None:
        """Changes the sandbox, and waits for any preparation that follows. A new size restarts it."""
        await self._keep(Call("PATCH", self._path, json=changes))
        if _is_busy(self.info) or changes.keys() & Workspace.__annotations__:
            await self.wait()

    async def prepare(self) -> None:
        """Takes up a preparation that failed, from the step that did, and waits for it."""
        await self._keep(Call("POST", f"{self._path}/prepare", once=True))
        await self.wait()

    async def pause(self) -> None:
        """Saves the sandbox's memory and ends its VM. Its processes continue when it is woken."""
        await self._keep(Call("POST", f"{self._path}/pause"))

    async def resume(self) -> None:
        """Continues the sandbox if it is paused, or boots it if it is stopped."""
        await self._keep(Call("POST", f"{self._path}/resume"))

    async def restart(self) -> None:
        """Ends the sandbox's processes, and boots it from its disk."""
        await self._keep(Call("POST", f"{self._path}/restart", once=True))

    async def delete(self) -> None:
        """Deletes the sandbox with its disk, its inline secrets and its previews, unless it is gone."""
        with suppress(NotFoundError):
            await self._session.do(Call("DELETE", self._path))

    async def snapshot(self, name: str | None = None) -> Snapshot:
        """Saves the sandbox's memory and disk, and returns once they are durable."""
        call = Call("POST", "snapshots", json={"name": name, "sandbox": self.id}, idempotency_key=secrets.token_hex(16))
        return await self._session.fetch(Snapshot, call)

    async def rollback(self, snapshot: str | Snapshot) -> None:
        """Takes the sandbox back to a snapshot, discarding all that it has done since."""
        ref = snapshot.id if isinstance(snapshot, Snapshot) else snapshot
        await self._keep(Call("POST", f"{self._path}/rollback", json={"snapshot": ref}, once=True))

    async def fork(self, **spec: Unpack[ForkSpec]) -> AsyncSandbox:
        """Creates a sandbox that continues this one's processes."""
        return await create(self._session, {**spec, "from_sandbox": self.id})

    async def attach_secret(self, variable: str, secret: str) -> None:
        """Binds a secret, by name or ID, to a variable. New commands get its stand-in there."""
        await self._keep(Call("PUT", f"{self._path}/secrets/{segment(variable)}", json={"secret": secret}))

    async def detach_secret(self, variable: str) -> None:
        """Unbinds a variable, if it is bound."""
        await self._keep(Call("DELETE", f"{self._path}/secrets/{segment(variable)}"))

    async def create_token(self, *, expires_in_seconds: int | None = None) -> Token:
        """Makes a token that serves as an ``api_key`` for this sandbox alone, for an hour by default."""
        call = Call("POST", f"{self._path}/tokens", json={"expires_in_seconds": expires_in_seconds})
        return await self._session.fetch(Token, call)

    async def revoke_token(self, token_id: str) -> None:
        """Ends a token, unless it has ended."""
        await self._session.do(Call("DELETE", f"{self._path}/tokens/{segment(token_id)}"))

    async def preview(
        self,
        port: int,
        *,
        access: Literal["private", "public"] | None = None,
        rewrite_host: bool | None = None,
        expires_in_seconds: int | None = None,
    ) -> AsyncPreview:
        """Gives a port a URL. One that it has already keeps the settings that are left out.

        A new one is private by default. A private one comes with a new token that lasts ``expires_in_seconds``.
        """
        path, info = f"{self._path}/previews/{port:d}", None
        with suppress(NotFoundError):
            info = await self._session.fetch(PreviewInfo, Call("GET", path))
        held = {"access": info.access, "rewrite_host": info.rewrite_host} if info else {}
        spec = held | given({"access": access, "rewrite_host": rewrite_host})
        if spec.get("access") == "public" and expires_in_seconds is not None:
            raise InvalidError(
                'a public preview has no token and never expires; remove this, or give access="private"',
                field="expires_in_seconds",
            )
        if info is None or spec != held:
            info = await self._session.fetch(PreviewInfo, Call("PUT", path, json=spec))
        preview = AsyncPreview(self._session, self._path, info)
        if info.access != "public":
            preview.token = await preview.create_token(expires_in_seconds=expires_in_seconds)
        return preview

    async def previews(self) -> list[AsyncPreview]:
        """Returns the previews by port, with no tokens."""
        infos = await self._session.collect(PreviewInfo, Call("GET", f"{self._path}/previews"))
        return [AsyncPreview(self._session, self._path, info) for info in infos]

    async def audit(self, *, limit: int | None = 100, **filters: Unpack[SandboxAuditFilter]) -> list[AuditEvent]:
        """Returns the sandbox's newest entries in the audit trail, newest first."""
        return await self._session.collect(AuditEvent, Call("GET", "audit", {**filters, "sandbox": self.id}), limit)

    async def network_log(
        self, *, kind: str | None = None, verdict: str | None = None, limit: int | None = 100
    ) -> list[NetworkEvent]:
        """Returns the newest lookups, connections and requests, newest first."""
        call = Call("GET", f"{self._path}/network", {"kind": kind, "verdict": verdict})
        return await self._session.collect(NetworkEvent, call, limit)

    async def _keep(self, call: Call) -> None:
        self.info = await self._session.fetch(SandboxInfo, call)
