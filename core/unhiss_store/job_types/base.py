"""What all types of job share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, get_args

from pydantic import Field, HttpUrl
from sqlalchemy.orm import Session

from unhiss.base.settings import Settings
from unhiss.models.header import ModelHeader
from unhiss_store.items import add_items
from unhiss_store.store import Store
from unhiss_store.tables import Corpus, File, Job, Pool

Id = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Table = Literal["scores", "inspections"]
MAX_LISTED_FILES = 10_000
STORED = "stored"  # The context in which a request is read back from a job's row.


@dataclass(frozen=True)
class Resources:
    """What a request names, by id."""

    files: Mapping[str, File]
    corpora: Mapping[str, Corpus]
    models: Mapping[str, ModelHeader]


class JobRequest(Settings):
    # The class methods work from a job's row, so that no stored request has to pass today's checks to be listed.
    IS_LONG: ClassVar[bool] = False
    """It runs beside a worker's slots, so that it holds up no short job."""
    TABLE: ClassVar[Table] = "scores"
    """What its CSV holds."""

    pool: Pool | None = Field(None, description="By default, neural training takes a GPU worker if one is alive.")
    webhook: HttpUrl | None = Field(None, description="Gets a signed POST when the job ends.")

    @classmethod
    def type_name(cls) -> str:
        name: str = get_args(cls.model_fields["type"].annotation)[0]
        return name

    def files(self) -> list[str]:
        return []

    def corpora(self) -> dict[str, tuple[str, ...]]:
        """The id of each corpus that it names, and the kinds that will do."""
        return {}

    def models(self) -> list[str]:
        return []

    def try_places(self, store: Store, owner: str) -> None:
        """Raise if it names a location that cannot be used. That may take seconds, so no transaction is open."""

    def check(self, named: Resources) -> None:
        """Raise UsageError if the request does not fit what it names."""

    def trains_network(self) -> bool:
        """Then it needs a worker with torch, and prefers one with a GPU."""
        return False

    def is_transient(self) -> bool:
        return False

    def is_preview(self) -> bool:
        """Then it goes before its owner's other jobs, and need not wait for a slot."""
        return False

    def to_store(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)

    def count_items(self, named: Resources) -> int:
        """As far as is known before any archive is unpacked."""
        return 1

    def listed_items(self, named: Resources) -> list[dict[str, Any]]:
        """The items that it has from the start."""
        return []

    @classmethod
    def on_release(cls, session: Session, job: Job, corpora: Sequence[Corpus]) -> None:
        """Add the items that had to wait until the corpora were unpacked."""
        add_items(session, job, [{"name": job.type}])

    @classmethod
    def on_end(cls, session: Session, job: Job) -> None:
        """Further changes for the transaction that ends a job, in whatever way."""

    @classmethod
    def title(cls, session: Session, job: Job) -> str:
        return ""
