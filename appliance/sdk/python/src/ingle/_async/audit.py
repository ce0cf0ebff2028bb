"""The audit trail."""

from __future__ import annotations

import builtins
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import TYPE_CHECKING

from .. import _retry
from .._wire import Call, parse
from ..errors import IngleError, TransportError
from ..models import AuditEvent
from ..specs import AuditFilter, FollowFilter
from . import runtime
from .session import AsyncSession

if TYPE_CHECKING:
    from typing_extensions import Unpack


class AsyncAudit:
    """The team's audit trail."""

    def __init__(self, session: AsyncSession) -> None:
        self._session = session

    async def list(self, *, limit: int | None = 100, **filters: Unpack[AuditFilter]) -> builtins.list[AuditEvent]:
        """Returns the newest entries, newest first."""
        return await self._session.collect(AuditEvent, Call("GET", "audit", filters), limit)

    def export(self, *, after: int = 0, **filters: Unpack[AuditFilter]) -> AsyncGenerator[AuditEvent, None]:
        """Yields the entries so far whose ID is above ``after``, oldest first."""
        return self._read(filters, after, follow=False)

    def follow(self, *, after: int = 0, **filters: Unpack[FollowFilter]) -> AsyncGenerator[AuditEvent, None]:
        """Is ``export`` that goes on with new entries, across lost connections, until it is closed."""
        return self._read(filters, after, follow=True)

    async def _read(self, filters: Mapping[str, object], after: int, follow: bool) -> AsyncGenerator[AuditEvent, None]:
        reconnects = _retry.Reconnects()
        while True:
            query = {**filters, "after": after, "follow": follow}
            call = Call("GET", "audit/stream", query, silence=_retry.SILENCE_SECONDS if follow else None)
            try:
                async with aclosing(self._session.events(call)) as lines:
                    await anext(lines)
                    reconnects.connected()
                    async for line in lines:
                        if "id" in line:
                            event = parse(AuditEvent, line)
                            after = event.id
                            yield event
                        reconnects.heard()
                if not follow:
                    return
                raise TransportError("the appliance ended the audit trail's stream")
            except IngleError as error:
                if not follow:
                    raise
                await runtime.sleep(reconnects.after(error))
