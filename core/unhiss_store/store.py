"""The service's state, opened from its settings."""

import json
import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.exc import OperationalError

from unhiss.base.errors import UnhissError, UsageError
from unhiss_store.blobs import MARKER, Blobs, FolderBlobs
from unhiss_store.database import Database
from unhiss_store.dispatch import Dispatcher
from unhiss_store.settings import ServiceSettings
from unhiss_store.tables import Installation, new_id

BLOB_FORMAT = 1


def scratch_prefix(pid: int) -> str:
    return f"{socket.gethostname()}-{pid}-"


class Store:
    """Each process opens its own, after any fork."""

    def __init__(self, settings: ServiceSettings) -> None:
        self.settings = settings
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.scratch_root = settings.data_dir / "scratch"
        self.scratch_root.mkdir(exist_ok=True)
        self.db = Database(settings.database_url or f"sqlite:///{settings.data_dir / 'unhiss.db'}")
        self.dispatcher = Dispatcher(settings.broker_url)

    @cached_property
    def blobs(self) -> Blobs:
        url = self.settings.storage_url or str(self.settings.data_dir / "blobs")
        if url.startswith("s3://"):
            try:
                from unhiss_store.s3 import S3Blobs
            except ImportError:
                raise UsageError("storage in S3 needs the s3 extra") from None
            return S3Blobs(url, self.scratch_root)
        if "://" in url.removeprefix("file://"):
            raise UsageError("UNHISS_STORAGE_URL must be a folder or s3://bucket/prefix")
        return FolderBlobs(Path(url.removeprefix("file://")).absolute())

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder on the data disk, from which a file can move into a folder of blobs without a copy."""
        with tempfile.TemporaryDirectory(dir=self.scratch_root, prefix=scratch_prefix(os.getpid())) as folder:
            yield Path(folder)

    def prepare(self) -> None:
        """Migrate the database, and make sure that it and the blobs belong together."""
        try:
            with self.db.migrating() as session:
                if not (installation := session.scalar(select(Installation))):
                    session.add(installation := Installation(id=new_id()))
                    # Or the sweeper would take every blob for an orphan.
                    self._refuse_other_marker(installation.id)
        except OperationalError as error:
            raise UnhissError(f"cannot use the database: {str(error.orig).splitlines()[0]}") from None
        if not self._refuse_other_marker(installation.id):
            with self.scratch() as folder:
                (folder / MARKER).write_text(json.dumps({"format": BLOB_FORMAT, "installation": installation.id}))
                self.blobs.put(MARKER, folder / MARKER)

    def _refuse_other_marker(self, installation_id: str) -> bool:
        """Whether there is a marker."""
        try:
            with self.blobs.open(MARKER) as file:
                marker = json.load(file)
        except FileNotFoundError:
            return False
        if marker["format"] > BLOB_FORMAT:
            raise UnhissError("the stored files were written by a newer unhiss")
        if marker["installation"] != installation_id:
            raise UnhissError("the stored files belong to another database; check UNHISS_DATABASE_URL and _STORAGE_URL")
        return True
