"""Cleaning one file of a job, and scoring it."""

from base64 import b64encode
from pathlib import Path, PurePosixPath

from unhiss.audio.formats import RawFormat
from unhiss.base.errors import InputError, naming
from unhiss.base.progress import part_of
from unhiss.batch.archives import is_archive
from unhiss.batch.sources import is_stray
from unhiss.methods.model import Model
from unhiss.metrics.dnsmos import add_dnsmos
from unhiss.metrics.report import METRICS, Evaluation, Scores
from unhiss.metrics.scoring import evaluate
from unhiss.pipeline.files import EnhanceResult, OutputName, enhance_file
from unhiss_store.items import note_skipped
from unhiss_store.job_types.enhance import EnhanceRequest
from unhiss_store.leases import Outcome
from unhiss_store.resources import check_room
from unhiss_store.tables import File, Item, Status, new_id
from unhiss_worker.context import Context, remembered
from unhiss_worker.handlers.unpack import expand_input


def enhance_item(context: Context, item: Item, request: EnhanceRequest) -> Outcome:
    if not item.file_id and item.notes:  # It never arrived, and its note says why.
        raise InputError(f"{item.name}: it was not uploaded")
    store, model, name = context.store, _model(context, request), PurePosixPath(item.name)
    outputs = [OutputName(context.scratch / f"{stem}{name.suffix[:16]}", stem) for stem in (new_id(), new_id())]
    # A stored file has lost its name, which is all that tells a telephone system's format.
    request = request.model_copy(update={"raw": request.raw or RawFormat.of_name(item.name)})
    share = 0.3 if item.reference_id else 1
    try:
        with naming(item.name), context.fetch(item.file_id) as source:
            result = None
            if not (is_archive(source) and _row(context, item).is_archive):
                result = enhance_file(
                    source,
                    outputs[: 1 + request.keep_noise],
                    model,
                    request,
                    overwrite=True,
                    device=context.device,
                    threads=context.threads,
                    limits=store.settings,
                    progress=part_of(context.progress, 0, share),
                )
                evaluation = _score(context, item, request, source, result, share)
                if request.dnsmos and evaluation.input:
                    for scores, path in ((evaluation.input, source), (evaluation.output, result.output)):
                        add_dnsmos(scores, path, request.raw, lambda: context.progress(1))
    except InputError as error:
        if item.may_skip and is_stray(item.name, error):
            return Outcome(item, None, record=lambda _, job: note_skipped(job, [item.name]))
        raise
    if result is None:
        return expand_input(context, item, _row(context, item))

    if store.settings.max_owner_bytes:
        with store.db.read() as session:
            check_room(store, session, context.job.owner, result.output.stat().st_size)
    converted = result.output != outputs[0].path
    stem = str(name.with_name(item.stem) if converted and item.stem else name.with_suffix(""))
    files = [context.keep(result.output, stem + result.output.suffix if converted else item.name)]
    if result.noise_output:
        files.append(context.keep(result.noise_output, f"{stem}.noise{result.noise_output.suffix}"))
    values = {
        "output_id": files[0].id,
        "noise_id": files[1].id if result.noise_output else None,
        "seconds": result.seconds,
        "notes": result.notes + evaluation.notes,
        "metrics": evaluation.model_dump(exclude={"notes"}),
        "outline": _outline(result),
    }
    return Outcome(item, Status.SUCCEEDED, values, list(files))


def _model(context: Context, request: EnhanceRequest) -> Model | None:
    model = context.model(request.model) if request.model else None

    def learn() -> Model:
        from unhiss.pipeline.own_noise import noise_model

        with naming("the noise file"), context.fetch(request.noise) as path:
            return noise_model(path, None, model, request.raw, context.store.settings)

    return remembered((request.model, request.noise, request.raw), learn) if request.noise else model


def _outline(result: EnhanceResult) -> dict[str, str]:
    highest = max(1e-9, *result.input_peaks, *result.output_peaks)
    sides = {"input": result.input_peaks, "output": result.output_peaks}
    return {
        side: b64encode(bytes(round(255 * peak / highest) for peak in peaks)).decode() for side, peaks in sides.items()
    }


def _row(context: Context, item: Item) -> File:
    with context.store.db.read() as session:
        return session.get_one(File, item.file_id)


def _score(
    context: Context, item: Item, request: EnhanceRequest, source: Path, result: EnhanceResult, start: float
) -> Evaluation:
    """A reference that cannot be used costs the scores, and not the cleaned audio."""
    before, after = (Scores.without_reference(level) for level in (result.input_noise_db, result.output_noise_db))
    if item.reference_id:
        try:
            with context.fetch(item.reference_id) as reference:
                return evaluate(
                    reference,
                    result.output,
                    source,
                    raw=request.raw,
                    limits=context.store.settings,
                    progress=part_of(context.progress, start, 1),
                    names=("the reference", "the output", "the input"),
                )
        except InputError as error:
            before.missing = after.missing = dict.fromkeys(METRICS, str(error))
            return Evaluation(input=before, output=after, notes=[f"not scored: {error}"])
    return Evaluation(input=before, output=after)
