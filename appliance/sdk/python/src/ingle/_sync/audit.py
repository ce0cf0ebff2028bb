# Generated from ../_async/audit.py by `check.sh generate`. Do not edit.
"""The audit trail."""

from __future__ import annotations

import builtins
from collections.abc import Generator, Mapping
from contextlib import closing
from typing import TYPE_CHECKING

from .. import _retry
from .._wire import Call, parse
from ..errors import IngleError, TransportError
from ..models import AuditEvent
from ..specs import AuditFilter, FollowFilter
from . import runtime
from .session import Session

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Audit:
    """The team's audit trail."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def list(self, *, limit: int | None = 100, **filters: Unpack[AuditFilter]) -> builtins.list[AuditEvent]:
        """Returns the newest entries, newest first."""
        return self._session.collect(AuditEvent, Call("GET", "audit", filters), limit)

    def export(self, *, after: int = 0, **filters: Unpack[AuditFilter]) -> Generator[AuditEvent, None, None]:
        """Yields the entries so far whose ID is above ``after``, oldest first."""
        return self._read(filters, after, follow=False)

    def follow(self, *, after: int = 0, **filters: Unpack[FollowFilter]) -> Generator[AuditEvent, None, None]:
        """Is ``export`` that goes on with new entries, across lost connections, until it is closed."""
        return self._read(filters, after, follow=True)

    def _read(self, filters: Mapping[str, object], after: int, follow: bool) -> Generator[AuditEvent, None, None]:
        reconnects = _retry.Reconnects()
        while True:
            query = {**filters, "after": after, "follow": follow}
            call = Call("GET", "audit/stream", query, silence=_retry.SILENCE_SECONDS if follow else None)
            try:
                with closing(self._session.events(call)) as lines:
                    next(lines)
                    reconnects.connected()
                    for line in lines:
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
                runtime.sleep(reconnects.after(error))
