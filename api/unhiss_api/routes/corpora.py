from pydantic import Field

from unhiss.base.settings import Label, Settings
from unhiss_api.endpoints import endpoint
from unhiss_api.paging import Page, Paging, newest_first
from unhiss_api.schemas import CorpusKind, CorpusView
from unhiss_api.state import owner, store
from unhiss_store import submission
from unhiss_store.job_types.base import MAX_LISTED_FILES, Id
from unhiss_store.resources import changing, find, remove
from unhiss_store.tables import LIVE, Corpus


class NewCorpus(Settings):
    name: Label
    kind: CorpusKind
    files: list[Id] = Field(min_length=1, max_length=MAX_LISTED_FILES, description="Recordings and archives.")


@endpoint("POST", "/v1/corpora", 201)
def create_corpus(body: NewCorpus) -> CorpusView:
    """Make a corpus of uploads.

    A worker unpacks the archives. A job may name the corpus meanwhile, and waits for it.
    """
    with changing(store(), owner()) as session:
        corpus = submission.create_corpus(store(), session, owner(), body.name, body.kind, body.files)
        view = CorpusView.model_validate(corpus)
    if view.status in LIVE:
        store().dispatcher.wake("cpu")
    return view


@endpoint("GET", "/v1/corpora")
def list_corpora(query: Paging) -> Page[CorpusView]:
    """List corpora, newest first."""
    with store().db.read() as session:
        return newest_first(session, Corpus, query, CorpusView.model_validate)


@endpoint("GET", "/v1/corpora/{id}")
def read_corpus(id: str) -> CorpusView:
    """Describe a corpus."""
    with store().db.read() as session:
        return CorpusView.model_validate(find(session, Corpus, owner(), id))


@endpoint("DELETE", "/v1/corpora/{id}", 204)
def delete_corpus(id: str) -> None:
    """Delete a corpus and what was unpacked for it. The uploads stay."""
    remove(store(), Corpus, owner(), id)
