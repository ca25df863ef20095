"""Refusals that are about the service's state and not about the request's form."""

import errno

from sqlalchemy.exc import DBAPIError

from unhiss.base.errors import UnhissError


class NotFoundError(UnhissError):
    """No such thing, or it is another owner's."""


class ConflictError(UnhissError):
    """The thing is not in a state that allows this."""


class QuotaError(UnhissError):
    """The owner is at a limit."""


def is_disk_full(error: BaseException) -> bool:
    """Whether of the files' disk or the database's."""
    if isinstance(error, DBAPIError):
        sqlite_code, postgres_code = (getattr(error.orig, name, None) for name in ("sqlite_errorname", "sqlstate"))
        return sqlite_code == "SQLITE_FULL" or postgres_code == "53100"
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
