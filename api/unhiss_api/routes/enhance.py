import json
import time

from flask import Response, request
from sqlalchemy import select

from unhiss.base.errors import InputError
from unhiss_api.endpoints import endpoint, json_reply
from unhiss_api.routes.files import Naming, download_file, recording_upload, store_upload
from unhiss_api.routes.jobs import read_job, show_job, wake_workers
from unhiss_api.schemas import JobView
from unhiss_api.state import owner, owners_turn, store
from unhiss_store import submission
from unhiss_store.errors import NotFoundError
from unhiss_store.job_types.enhance import Cleaning, EnhanceRequest, Input
from unhiss_store.tables import LIVE, Item, Job, Status


class OneCall(Cleaning, Naming, extra="forbid"):
    pass


@endpoint("POST", "/v1/enhance", media="*/*", upload=True, also={202: JobView})
def enhance_now(query: OneCall) -> Response:
    """Clean one recording, and get it back in the same call.

    Options go in the query, or in form fields. If it takes long, or the file is an archive, the answer
    is 202 and the job. `Location` names the job either way; deleting it removes upload and result.
    """
    file, fields = store_upload(query.name)
    with recording_upload(file) as session:
        options = OneCall.model_validate(request.args.to_dict() | fields).model_dump(exclude={"name"})
        wanted = EnhanceRequest(type="enhance", inputs=[Input(file=file.id)], **options)
        job = submission.submit(store(), session, owner(), wanted)
        file.parent_id = job.id
        view = show_job(session, job)
    wake_workers(view)

    if file.is_archive or not _ends_soon(job.id):
        response = json_reply(read_job(job.id), 202)
    else:
        with store().db.read() as session:
            item = session.scalars(select(Item).where(Item.job_id == job.id)).one_or_none()
        if not item:
            raise NotFoundError("the job has been deleted")
        if item.status != Status.SUCCEEDED or not item.output_id:
            raise InputError(item.error or "the job was canceled")
        response = download_file(item.output_id)
        response.headers["Unhiss-Notes"] = json.dumps(item.notes)
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return response


def _ends_soon(job_id: str) -> bool:
    started = time.monotonic()
    while (waited := time.monotonic() - started) < store().settings.wait_seconds:
        time.sleep(min(0.25, 0.008 + waited / 20))
        with owners_turn(), store().db.read() as session:
            if session.scalar(select(Job.status).where(Job.id == job_id)) not in LIVE:
                return True
    return False
