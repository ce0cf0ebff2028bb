# Generated from ../_async/preview.py by `check.sh generate`. Do not edit.
"""URLs for a sandbox's ports."""

from __future__ import annotations

from .._wire import Call, segment
from ..models import PreviewInfo, PreviewToken
from .session import Session


class Preview:
    """A URL for one port of a sandbox."""

    def __init__(self, session: Session, sandbox: str, info: PreviewInfo) -> None:
        self._session = session
        self._path = f"{sandbox}/previews/{info.port}"
        self.info = info
        #: What the sandbox's ``preview`` made for a private one. Its ``url`` is the link to hand out.
        self.token: PreviewToken | None = None

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.url} {self.info.access}>"

    @property
    def port(self) -> int:
        return self.info.port

    @property
    def url(self) -> str:
        """The preview's origin, with no token."""
        return self.info.url

    def create_token(self, *, expires_in_seconds: int | None = None) -> PreviewToken:
        """Makes a token, for an hour by default."""
        call = Call("POST", f"{self._path}/tokens", json={"expires_in_seconds": expires_in_seconds})
        return self._session.fetch(PreviewToken, call)

    def tokens(self) -> list[PreviewToken]:
        """Describes the live tokens, whose ``token`` and ``url`` are empty here."""
        return self._session.collect(PreviewToken, Call("GET", f"{self._path}/tokens"))

    def revoke_token(self, token_id: str) -> None:
        """Ends one token, unless it has ended."""
        self._session.do(Call("DELETE", f"{self._path}/tokens/{segment(token_id)}"))

    def revoke_all_tokens(self) -> None:
        """Ends all of the preview's tokens, whoever made them."""
        self._session.do(Call("DELETE", f"{self._path}/tokens"))

    def delete(self) -> None:
        """Ends the preview and its tokens."""
        self._session.do(Call("DELETE", self._path))
