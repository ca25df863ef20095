"""What unhiss raises. Every message is written for the person who will read it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError


class UnhissError(Exception):
    """Base of every expected failure."""


class UsageError(UnhissError):
    """The call is wrong: an unknown method or setting, or options that conflict."""


class InputError(UnhissError):
    """A recording, corpus or model cannot be used."""


class NotAudioError(InputError):
    """The file is of some other kind altogether, as opposed to damaged audio."""


class PastTheEndError(InputError):
    def __str__(self) -> str:
        return super().__str__() or "the range starts after the recording ends"


def describe_invalid(error: ValidationError) -> str:
    def describe(place: tuple[int | str, ...], kind: str, message: str) -> str:
        message = "is not a known setting" if kind == "extra_forbidden" else message.removeprefix("Value error, ")
        return f"{'.'.join(map(str, place))}: {message}" if place else message

    return "; ".join(describe(each["loc"], each["type"], each["msg"]) for each in error.errors())


@contextmanager
def as_usage_error() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise UsageError(describe_invalid(error)) from None


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Put a file's name before the message of an InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{subject}: {error}") from None


@contextmanager
def explaining_memory(advice: str) -> Iterator[None]:
    """torch and ONNX Runtime have errors of their own for it, which only their words tell from others."""
    try:
        yield
    except Exception as error:
        if isinstance(error, MemoryError) or re.search("allocate memory|out of memory|bad_alloc", str(error)):
            raise UnhissError(f"out of memory; {advice}") from None
        raise
