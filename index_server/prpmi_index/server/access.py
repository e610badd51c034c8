"""Hold each scoped token to its collections, and to reading if it may not write."""

import re
import secrets
from dataclasses import dataclass

from starlette.responses import JSONResponse
from starlette.types import Scope

from prpmi.shared.serving.access import PUBLIC_PATHS, Access, bearer_token
from prpmi_index.database import StorageError
from prpmi_index.tokens import Grant, Tokens, token_digest

_ACTION = re.compile(r"/collections/([^/]+)/(?:search|get|files|(upsert|delete))")


@dataclass(frozen=True, kw_only=True)
class ScopedAccess(Access):
    """Once an index has had a token, every request needs one, even from this machine."""

    tokens: Tokens

    def refusal(self, scope: Scope) -> JSONResponse | None:
        try:
            grants = self.tokens.grants()
        except StorageError as error:
            return JSONResponse({"detail": str(error)}, 507)
        if grants is None:
            return super().refusal(scope)
        digest = token_digest(bearer_token(scope))
        if not (grant := next((grant for grant in grants if grant.digest == digest), None)):
            return Access(self.variable, self.token or secrets.token_hex()).refusal(scope)
        scope["user"], scope["grant"] = grant.name, grant
        if _allows(grant, scope["path"]):
            return None
        return JSONResponse({"detail": f"The token {grant.name!r} does not allow this."}, 403)


def _allows(grant: Grant, path: str) -> bool:
    """What is not listed here, such as dropping a collection, takes the server's own token."""
    if action := _ACTION.fullmatch(path):
        return grant.reaches(action[1]) and (grant.write or not action[2])
    # The metrics name every collection.
    return path in (*PUBLIC_PATHS, "/collections") or (path == "/metrics" and not grant.collections)
