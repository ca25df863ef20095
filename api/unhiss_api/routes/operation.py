from collections import Counter

from flask import Response, jsonify
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from sqlalchemy import select

from unhiss_api.endpoints import endpoint, json_reply
from unhiss_api.monitoring import registry
from unhiss_api.openapi import describe
from unhiss_api.paging import Page
from unhiss_api.schemas import Account, Health, WorkerView
from unhiss_api.state import owner, parts, store
from unhiss_store import workers
from unhiss_store.resources import stored_bytes
from unhiss_store.tables import Lease, Owner


@endpoint("GET", "/v1/account")
def read_account() -> Account:
    """Get the key's owner, the storage used, and the secret that signs webhooks."""
    with store().db.read() as session:
        return Account(
            owner=owner(),
            stored_bytes=stored_bytes(session, owner()),
            max_bytes=store().settings.max_owner_bytes,
            webhook_secret=session.get_one(Owner, owner()).webhook_secret,
        )


@endpoint("GET", "/v1/workers")
def list_workers() -> Page[WorkerView]:
    """List the workers that are alive."""
    with store().db.read() as session:
        busy = Counter(session.scalars(select(Lease.worker_id)))
        return Page(items=[WorkerView.model_validate(vars(w) | {"busy": busy[w.id]}) for w in workers.alive(session)])


@endpoint("GET", "/healthz", public=True)
def check_alive() -> Health:
    """Learn whether the API answers."""
    return Health(status="ok")


@endpoint("GET", "/readyz", public=True, also={200: Health, 503: Health})
def check_ready() -> Response:
    """Learn whether the database, the storage and the broker answer."""
    checks = parts().readiness.check()
    ready = all(checks.values())
    return json_reply(Health(status="ok" if ready else "failing", checks=checks), 200 if ready else 503)


@endpoint("GET", "/metrics", public=True, media="text/plain")
def read_prometheus_metrics() -> Response:
    """Get totals for Prometheus. They name no owner."""
    return Response(generate_latest(registry(store())), content_type=CONTENT_TYPE_LATEST)


@endpoint("GET", "/openapi.json", public=True, media="application/json")
def read_description() -> Response:
    """Get this description."""
    return jsonify(describe())
