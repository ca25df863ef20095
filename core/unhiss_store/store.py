"""The service's state, opened from its settings."""

from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, ValidationError
from sqlalchemy import exists, select

from unhiss.base.errors import UnhissError, UsageError
from unhiss.base.scratch import clear_abandoned, scratch_folder
from unhiss_store.blobs import MARKER, Blobs, FolderBlobs
from unhiss_store.database import Database, migrate
from unhiss_store.dispatch import Dispatcher
from unhiss_store.settings import ServiceSettings
from unhiss_store.tables import File, Installation, StoredModel, new_id

BLOB_FORMAT = 1
_CHECK_SETTINGS = "check UNHISS_DATA_DIR, UNHISS_DATABASE_URL and UNHISS_STORAGE_URL"


class Marker(BaseModel):
    """Kept among the blobs. With another database, the sweeper would take every one of them for an orphan."""

    format: int = BLOB_FORMAT
    installation: str
    restoring: bool = False
    """A restore has begun. It is whole once the database has the same installation."""


def check_belongs(marker: Marker | None, installation_id: str | None) -> None:
    if marker is None:
        raise UnhissError(f"the storage holds none of this database's files; {_CHECK_SETTINGS}")
    if marker.installation == installation_id:
        return
    if marker.restoring:
        raise UnhissError("a restore did not finish; run `unhiss restore` again, or empty the storage to start anew")
    raise UnhissError(f"the stored files belong to another database; {_CHECK_SETTINGS}")


class Store:
    """Each process opens its own, after any fork. Opening creates nothing."""

    def __init__(self, settings: ServiceSettings) -> None:
        self.settings = settings
        self.scratch_root = settings.data_dir / "scratch"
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
            return S3Blobs(url)
        if "://" in url.removeprefix("file://"):
            raise UsageError("UNHISS_STORAGE_URL must be a folder or s3://bucket/prefix")
        return FolderBlobs(Path(url.removeprefix("file://")).absolute())

    def scratch(self) -> AbstractContextManager[Path]:
        """A folder on the data disk, from which a file can move into a folder of blobs without a copy."""
        return scratch_folder(self.scratch_root)

    def make_folders(self) -> None:
        self.settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.scratch_root.mkdir(exist_ok=True)

    def prepare(self) -> None:
        """Create or migrate the database, and make sure that it and the blobs belong together."""
        self.make_folders()
        clear_abandoned(self.scratch_root)
        with self.db.changing_schema() as session:
            migrate(session)
            installation_id, marker = session.scalar(select(Installation.id)), self.read_marker()
            if marker or session.scalar(select(exists(File.id) | exists(StoredModel.id))):
                check_belongs(marker, installation_id)
            if not installation_id:
                session.add(Installation(id=(installation_id := new_id())))
        if not marker or marker.restoring:
            self.write_marker(Marker(installation=installation_id))

    def read_marker(self) -> Marker | None:
        try:
            marker = Marker.model_validate_json(b"".join(self.blobs.read(MARKER)))
        except FileNotFoundError:
            return None
        except ValidationError:
            raise UnhissError(f"the stored file {MARKER}, which names the installation, is damaged") from None
        if marker.format > BLOB_FORMAT:
            raise UnhissError("the stored files were written by a newer unhiss")
        return marker

    def write_marker(self, marker: Marker) -> None:
        with self.scratch() as folder:
            (folder / MARKER).write_text(marker.model_dump_json(), "utf-8")
            self.blobs.put(MARKER, folder / MARKER)
