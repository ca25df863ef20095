"""Refusals that are about the service's state and not about the request's form."""

from unhiss.base.errors import UnhissError


class NotFoundError(UnhissError):
    """No such thing, or it is another owner's."""


class ConflictError(UnhissError):
    """The thing is not in a state that allows this."""


class QuotaError(UnhissError):
    """The owner is at a limit."""
