"""What other packages add through entry points."""

import logging
from collections.abc import Collection
from importlib.metadata import entry_points
from typing import Protocol

log = logging.getLogger(__name__)


class Named(Protocol):
    @property
    def name(self) -> str: ...


def load_plugins[Added: Named](group: str, kind: type[Added], taken: Collection[str]) -> dict[str, Added]:
    """By name. One that is broken is left out with a warning, so that all else keeps working."""
    found: dict[str, Added] = {}
    for entry in sorted(entry_points(group=group), key=lambda each: each.name):
        try:
            added = entry.load()
            if not isinstance(added, kind):
                raise TypeError(f"it is no unhiss.{kind.__name__}")
            if added.name in taken or added.name in found:
                raise ValueError(f"the name {added.name} is taken")
            found[added.name] = added
        except Exception as error:  # Importing another's code can raise anything.
            log.warning("the plug-in %s was left out: %s", entry.value, error)
    return found
