from flask import Response, send_file
from pydantic import Field

from unhiss.base.errors import naming
from unhiss.methods.catalogue import DEFAULT_MODEL, bundled_headers, bundled_path
from unhiss.methods.model import read_header
from unhiss.methods.table import all_methods
from unhiss.metrics.table import all_metrics
from unhiss.models.file import MAX_MODEL_BYTES, SUFFIX
from unhiss_api.endpoints import endpoint
from unhiss_api.paging import Page, Paging, newest_first
from unhiss_api.routes.files import Naming, recording_upload
from unhiss_api.schemas import MethodView, ModelView, Resource
from unhiss_api.state import owner, store
from unhiss_api.transfer import receive, send_blob
from unhiss_store.errors import ConflictError, NotFoundError
from unhiss_store.resources import find, remove
from unhiss_store.tables import StoredModel, new_id


class MetricView(Resource):
    title: str
    summary: str
    unit: str
    higher_is_better: bool
    needs_reference: bool
    by_default: bool = Field(description="Otherwise it must be asked for.")
    digits: int = Field(description="The decimals that are worth showing.")


def _stored(model: StoredModel) -> ModelView:
    return ModelView.model_validate(model.header | {"id": model.id, "name": model.name, "created_at": model.created_at})


def _bundled(name: str) -> ModelView:
    return ModelView(id=name, name=name, bundled=True, default=name == DEFAULT_MODEL, **dict(bundled_headers()[name]))


@endpoint("GET", "/v1/methods")
def list_methods() -> Page[MethodView]:
    """List the methods, each with its settings as JSON Schema."""
    views = [
        MethodView.model_validate(vars(method) | {"id": name, "settings": method.settings.model_json_schema()})
        for name, method in all_methods().items()
    ]
    return Page(items=views)


@endpoint("GET", "/v1/metrics")
def list_metrics() -> Page[MetricView]:
    """List the scores, with what each means."""
    return Page(items=[MetricView.model_validate(vars(each) | {"id": name}) for name, each in all_metrics().items()])


@endpoint("GET", "/v1/models")
def list_models(query: Paging) -> Page[ModelView]:
    """List your models, newest first. The bundled ones follow on the last page."""
    with store().db.read() as session:
        page = newest_first(session, StoredModel, query, _stored)
    page.items += [] if page.next else map(_bundled, bundled_headers())
    return page


@endpoint("POST", "/v1/models", 201, upload=True)
def upload_model(query: Naming) -> ModelView:
    """Upload a model file."""
    with receive(query.name, MAX_MODEL_BYTES) as upload, naming(upload.name):
        header, size = read_header(upload.path).model_dump(), upload.path.stat().st_size
        model = StoredModel(id=new_id(), owner=owner(), name=upload.name.removesuffix(SUFFIX), size=size, header=header)
        store().blobs.put(model.id, upload.path)
    with recording_upload(model) as session:
        session.flush()
        return _stored(model)


@endpoint("GET", "/v1/models/{id}")
def read_model(id: str) -> ModelView:
    """Describe a model, with its held-out scores."""
    if id in bundled_headers():
        return _bundled(id)
    with store().db.read() as session:
        return _stored(find(session, StoredModel, owner(), id))


@endpoint("GET", "/v1/models/{id}/content", media="application/octet-stream")
def download_model(id: str) -> Response:
    """Download a model file."""
    if path := bundled_path(id):
        return send_file(path, "application/octet-stream", as_attachment=True)
    if id in bundled_headers():
        raise NotFoundError(f"{id} has no weights")
    with store().db.read() as session:
        model = find(session, StoredModel, owner(), id)
    return send_blob(model.id, model.name + SUFFIX, model.size)


@endpoint("DELETE", "/v1/models/{id}", 204)
def delete_model(id: str) -> None:
    """Delete a model, unless a live job uses it."""
    if id in bundled_headers():
        raise ConflictError("a bundled model cannot be deleted")
    remove(store(), StoredModel, owner(), id)
