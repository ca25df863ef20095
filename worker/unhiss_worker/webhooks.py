"""Telling a URL that a job has ended, signed as the Standard Webhooks specification lays out."""

import base64
import hmac
import json
import logging
import time

import httpx
from sqlalchemy import select

from unhiss.base.errors import UsageError
from unhiss_store import jobs
from unhiss_store.addresses import resolve_allowed
from unhiss_store.items import tally
from unhiss_store.store import Store
from unhiss_store.tables import Job, Now, Owner

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 8
_TIMEOUT_SECONDS = 10


def signature(secret: str, message_id: str, timestamp: int, body: bytes) -> str:
    key = base64.b64decode(secret.removeprefix("whsec_"))
    digest = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return f"v1,{base64.b64encode(digest).decode()}"


def post(url: httpx.URL, body: bytes, headers: dict[str, str], *, allow_private: bool) -> int:
    """Connects to the very address that was checked, whatever DNS says later, and follows no redirect."""
    addresses = resolve_allowed(url.raw_host.decode(), allow_private=allow_private)
    headers, extensions = headers | {"Host": url.netloc.decode()}, {"sni_hostname": url.raw_host.decode()}
    with httpx.Client(timeout=_TIMEOUT_SECONDS, trust_env=False, follow_redirects=False) as client:
        for address in addresses:
            try:
                pinned = url.copy_with(host=address)
                with client.stream("POST", pinned, content=body, headers=headers, extensions=extensions) as response:
                    return response.status_code
            except httpx.ConnectError:
                if address == addresses[-1]:
                    raise
    raise UsageError("the webhook's host has no address")


def deliver_due(store: Store) -> None:
    with store.db.read() as session:
        due = session.scalars(select(Job.id).where(Job.webhook_due_at <= Now()).order_by(Job.webhook_due_at)).all()
    for job_id in due:
        _deliver(store, job_id)


def _deliver(store: Store, job_id: str) -> None:
    with store.db.write() as session:
        job, now = jobs.lock(session, job_id), session.scalars(select(Now())).one()
        if not (job and job.webhook_due_at and job.webhook_due_at <= now):
            return
        # Booked before it is sent, so that no other worker sends it too, and a crash leads to a retry.
        wait = store.settings.webhook_retry_seconds * 3**job.webhook_attempts
        job.webhook_attempts += 1
        job.webhook_due_at = now + wait + 3 * _TIMEOUT_SECONDS
        secret = session.get_one(Owner, job.owner).webhook_secret
        shown = tally(session, job).counts

    counts = {"total": sum(shown.values()), "succeeded": shown["succeeded"], "failed": shown["failed"]}
    counts |= {"unchanged": job.unchanged}
    data = {"id": job.id, "type": job.type, "status": job.status, "error": job.error, "counts": counts}
    body = json.dumps({"type": "job.finished", "data": data | {"model": (job.result or {}).get("model")}}).encode()
    message_id, timestamp = f"{job.id}-{round(1000 * (job.finished_at or 0))}", int(time.time())
    headers = {"content-type": "application/json", "webhook-id": message_id, "webhook-timestamp": str(timestamp)}
    headers["webhook-signature"] = signature(secret, message_id, timestamp, body)
    try:
        status = post(
            httpx.URL(job.request["webhook"]), body, headers, allow_private=store.settings.allow_private_webhooks
        )
        outcome = "delivered" if 200 <= status < 300 else f"the server answered {status}"
    except UsageError as error:
        outcome = str(error)
    except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
        outcome = f"could not connect ({type(error).__name__})"
    log.info("webhook: %s", outcome, extra={"job": job_id})

    with store.db.write() as session:
        if (current := jobs.lock(session, job_id)) and current.finished_at == job.finished_at:
            finished = outcome == "delivered" or current.webhook_attempts >= MAX_ATTEMPTS
            current.webhook_outcome, current.webhook_due_at = outcome, None if finished else Now() + wait
