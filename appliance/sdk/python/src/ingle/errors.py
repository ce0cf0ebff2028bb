"""The errors that the SDK raises. None holds a key or a secret's value."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .models import SandboxInfo


class IngleError(Exception):
    """The base of all the others."""


class ConfigError(IngleError):
    """The endpoint, the key, the team or the CA file is missing or unusable."""


class TransportError(IngleError):
    """No whole answer came from the appliance. The call may have taken effect."""


class DownloadError(IngleError):
    """A download is damaged, hostile, over its limit or at odds with its destination, and changed nothing."""


class SandboxFailedError(IngleError):
    """A sandbox, or its preparation, failed. The sandbox exists until it is deleted."""

    def __init__(self, message: str, sandbox: SandboxInfo) -> None:
        super().__init__(message, sandbox)
        self.message = message
        self.sandbox = sandbox

    def __str__(self) -> str:
        return self.message


class APIError(IngleError):
    """A refusal or a failure that the appliance reported. A code with no class of its own raises this one."""

    #: Stable, which the message is not.
    code = ""

    def __init__(
        self, message: str, *, field: str | None = None, request_id: str | None = None, temporary: bool = False
    ) -> None:
        super().__init__(message)
        self.message = message
        #: The input at fault, written like ``allow[0].host``.
        self.field = field
        #: Finds the request in the appliance's log and in the audit trail.
        self.request_id = request_id
        #: Whether a lack of room is due to work that will end by itself.
        self.temporary = temporary

    def __str__(self) -> str:
        text = f"{self.field}: {self.message}" if self.field else self.message
        return f"{text} (request {self.request_id})" if self.request_id else text


class InvalidError(APIError):
    """The input is wrong. Nothing was changed."""

    code = "invalid"


class UnauthorizedError(APIError):
    """The key is unknown or has ended, or the session or token has."""

    code = "unauthorized"


class ForbiddenError(APIError):
    """The key or token is valid, but not for this."""

    code = "forbidden"


class NotFoundError(APIError):
    """The sandbox, snapshot or preview does not exist, or is out of the key's reach."""

    code = "not_found"


class GuestFileNotFoundError(APIError):
    """The path does not exist in the sandbox."""

    code = "file_not_found"


class CommandNotFoundError(APIError):
    """The command is unknown, or has ended and was not detached."""

    code = "command_not_found"


class RouteNotFoundError(APIError):
    """The appliance has no such route, so it may be older than the SDK."""

    code = "route_not_found"


class NameTakenError(APIError):
    """Another object of the kind has the name."""

    code = "name_taken"


class ConflictError(APIError):
    """The object's state does not allow the request."""

    code = "conflict"


class TooLargeError(APIError):
    """The request's body is over its limit."""

    code = "too_large"


class NoCapacityError(APIError):
    """The host has no room now. Nothing was done."""

    code = "no_capacity"


class QuotaExceededError(APIError):
    """The team's quota has no room now. Nothing was done."""

    code = "quota_exceeded"


class InternalError(APIError):
    """The appliance failed. Its log has the cause, under the request's ID."""

    code = "internal"


class GuestFailedError(APIError):
    """The guest did not answer, or answered wrongly."""

    code = "guest_failed"


class HostFailedError(APIError):
    """The sandbox's host got the call and gave no answer. It may have been carried out."""

    code = "host_failed"


class UnavailableError(APIError):
    """Nothing was done, and the call can be repeated."""

    code = "unavailable"


class DiskFullError(APIError):
    """A disk has no room."""

    code = "disk_full"


_BY_CODE = {kind.code: kind for kind in APIError.__subclasses__()}


def _reported(error: Mapping[str, Any], request_id: str | None) -> APIError:
    code = str(error.get("code"))
    raised = _BY_CODE.get(code, APIError)(
        str(error.get("message")),
        field=error.get("field"),
        request_id=request_id,
        temporary=error.get("temporary") is True,
    )
    raised.code = code
    return raised
