"""Room kept on SQLite's disk. Deleting is a write too, so without it a full disk could never be emptied."""

import errno
import os
import shutil
from contextlib import suppress
from pathlib import Path

_MIB = 2**20
_LEAST_BYTES, _MOST_BYTES = 8 * _MIB, 256 * _MIB


class Reserve:
    def __init__(self, database: Path) -> None:
        self._database, self._path = database, database.with_name(f"{database.name}-reserve")

    def _wanted_and_free(self) -> tuple[int, int]:
        """In bytes. Deleting a large job may rewrite much of the database."""
        disk, whole_mib = shutil.disk_usage(self._path.parent), _size(self._database) // _MIB * _MIB
        return min(_LEAST_BYTES + 2 * whole_mib, _MOST_BYTES, disk.total // 8), disk.free

    def disk_is_low(self) -> bool:
        wanted, free = self._wanted_and_free()
        return free < wanted

    def check_room(self) -> None:
        """Files must leave some of the disk free, or no job could even record that the disk is full."""
        wanted, free = self._wanted_and_free()
        lent = max(0, wanted - _size(self._path))  # Room that was released for a deletion is not theirs to take.
        if free - lent < wanted * 3 // 4:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def fill(self) -> None:
        """As far as the disk allows."""
        if (missing := self._wanted_and_free()[0] - _size(self._path)) > 0:
            with suppress(OSError), self._path.open("ab", buffering=0) as file:
                for start in range(0, missing, _MIB):
                    file.write(os.urandom(min(_MIB, missing - start)))  # Some disks store no zeros.

    def release(self) -> None:
        """Half of it, since whatever is filling the disk may take that too."""
        if self._path.exists() and self.disk_is_low():
            os.truncate(self._path, _size(self._path) // 2)


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
