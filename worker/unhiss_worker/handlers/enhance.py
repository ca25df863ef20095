"""Cleaning one file of a job, and scoring it."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from unhiss.audio.formats import RawFormat
from unhiss.audio.targets import named_format
from unhiss.base.errors import InputError, naming
from unhiss.base.progress import Progress, part_of
from unhiss.batch.cleaning import facts_of
from unhiss.batch.delivery import AlreadyDoneError, Delivered
from unhiss.batch.report_table import event_counts
from unhiss.batch.storage import Facts, Input
from unhiss.methods.model import Model
from unhiss.metrics.dnsmos import add_dnsmos
from unhiss.metrics.report import METRICS, Evaluation, Scores
from unhiss.pipeline.files import EnhanceResult, OutputName, enhance_file
from unhiss.pipeline.pieces import CleanedPieces
from unhiss.pipeline.splitting import plan_pieces
from unhiss_store.items import noise_rank, note_unchanged
from unhiss_store.job_types.enhance import EnhanceRequest
from unhiss_store.leases import Outcome
from unhiss_store.resources import check_room
from unhiss_store.tables import Item, Status, new_id
from unhiss_worker.context import Context, remembered
from unhiss_worker.handlers import pieces
from unhiss_worker.handlers.destination import Destination, destination_of
from unhiss_worker.handlers.listing import list_source
from unhiss_worker.handlers.recordings import handle_recording

_BYTES_WORTH_A_LOOK = 2**18  # No recording that is worth cutting in pieces is smaller.


def enhance_item(context: Context, item: Item, request: EnhanceRequest) -> Outcome:
    its_pieces = pieces.pieces_of(context, item) if item.task and not item.role else []
    if outcome := pieces.unless_joinable(item, its_pieces):
        return outcome
    model = _model(context, request)
    destination = destination_of(context, request, model)
    if item.role == "listing":
        return list_source(context, item, request, destination)
    if destination and item.losses:  # Its last worker may have left half a file.
        destination.tidy(item.name.rpartition("/")[0])
    # A stored file has lost its name, which is all that tells a telephone system's format.
    options = request.model_copy(update={"raw": request.raw or RawFormat.of_name(item.name)})

    def work(source: Input) -> Outcome:
        if item.role == "piece":
            return pieces.clean(context, item, source, model, options)
        return _Work(context, item, request, options, model, source).run(destination, its_pieces)

    return handle_recording(context, item, request, work)


@dataclass(frozen=True)
class _Work:
    context: Context
    item: Item
    request: EnhanceRequest
    options: EnhanceRequest
    """The request, with what the file's name tells."""
    model: Model | None
    source: Input

    def run(self, destination: Destination | None, its_pieces: Sequence[Item]) -> Outcome:
        context, item, settings = self.context, self.item, self.context.store.settings
        try:
            if not its_pieces and item.size >= _BYTES_WORTH_A_LOOK:
                plan = plan_pieces(
                    self.source.path,
                    self.options,
                    seconds=settings.piece_seconds,
                    limits=settings,
                    progress=lambda _: context.tick(),
                )
                if plan:
                    self._check_worth_cutting(destination)
                    return pieces.cut(item, self.source, plan)
            cleaned = pieces.to_join(context, item, self.source, its_pieces) if its_pieces else None
            return self._deliver(destination, cleaned) if destination else self._store(cleaned)
        except AlreadyDoneError as error:
            assert destination
            if not item.attempts:
                return Outcome(item, None, record=lambda _, job: note_unchanged(job, 1))
            # Its last worker was lost between writing it and saying so.
            return Outcome(
                item, Status.SUCCEEDED, _reported(error.earlier.report()) | _written(destination, error.earlier)
            )

    def _check_worth_cutting(self, destination: Destination | None) -> None:
        """Raises if the result is there already or may not be written, where its name can be foreseen."""
        wanted = self.request.format
        if destination and (wanted or (named_format(PurePosixPath(self.item.name)) and not self.request.lossless)):
            outputs = destination.outputs(self.item.name, self.item.stem)
            with destination.courier.delivering(self.source, outputs) as delivery:
                for name in delivery.names:
                    name.with_format(wanted and f".{wanted}")

    def _deliver(self, destination: Destination, cleaned: CleanedPieces | None) -> Outcome:
        outputs = destination.outputs(self.item.name, self.item.stem)
        with destination.courier.delivering(self.source, outputs) as delivery:
            result, values = self._clean(delivery.names, cleaned)
            delivered = delivery.complete(facts_of(result))
        return Outcome(self.item, Status.SUCCEEDED, values | _written(destination, delivered))

    def _store(self, cleaned: CleanedPieces | None) -> Outcome:
        context, item, name = self.context, self.item, PurePosixPath(self.item.name)
        outputs = [OutputName(context.scratch / f"{stem}{name.suffix[:16]}", stem) for stem in (new_id(), new_id())]
        result, values = self._clean(outputs[: 1 + self.request.keep_noise], cleaned)
        self.source.check_unchanged()
        if context.store.settings.max_owner_bytes:
            with context.store.db.read() as session:
                check_room(context.store, session, context.job.owner, result.output.stat().st_size)
        converted = result.output != outputs[0].path
        stem = str(name.with_name(item.stem) if converted and item.stem else name.with_suffix(""))
        files = [context.keep(result.output, stem + result.output.suffix if converted else item.name)]
        if result.noise_output:
            files.append(context.keep(result.noise_output, f"{stem}.noise{result.noise_output.suffix}"))
        values |= {"output_id": files[0].id, "noise_id": files[1].id if result.noise_output else None}
        return Outcome(item, Status.SUCCEEDED, values, list(files))

    def _clean(self, outputs: list[OutputName], cleaned: CleanedPieces | None) -> tuple[EnhanceResult, dict[str, Any]]:
        context, source, share = self.context, self.source.path, 0.3 if self.item.reference_id else 1
        progress = part_of(context.progress, 0, pieces.JOINING_SHARE if cleaned else 1)
        result = enhance_file(
            source,
            outputs,
            self.model,
            self.options,
            overwrite=True,
            device=context.device,
            threads=context.threads,
            limits=context.store.settings,
            progress=part_of(progress, 0, share),
            pieces=cleaned,
        )
        evaluation = self._score(result, part_of(progress, share, 1))
        if self.request.dnsmos and evaluation.input:
            for scores, path in ((evaluation.input, source), (evaluation.output, result.output)):
                add_dnsmos(scores, path, self.options.raw, context.tick)
        measured = {"metrics": evaluation.model_dump(exclude={"notes"}), "outline": _outline(result)}
        return result, _reported(facts_of(result)) | measured | {"notes": result.notes + evaluation.notes}

    def _score(self, result: EnhanceResult, progress: Progress) -> Evaluation:
        """A reference that cannot be used costs the scores, and not the cleaned audio."""
        before, after = (Scores.without_reference(level) for level in (result.input_noise_db, result.output_noise_db))
        if self.item.reference_id:
            from unhiss.metrics.scoring import evaluate  # It brings scipy, which most workers never need.

            try:
                with self.context.fetch(self.item.reference_id) as reference:
                    return evaluate(
                        reference,
                        result.output,
                        self.source.path,
                        raw=self.options.raw,
                        limits=self.context.store.settings,
                        progress=progress,
                        names=("the reference", "the output", "the input"),
                    )
            except InputError as error:
                before.missing = after.missing = dict.fromkeys(METRICS, str(error))
                return Evaluation(input=before, output=after, notes=[f"not scored: {error}"])
        return Evaluation(input=before, output=after)


def _model(context: Context, request: EnhanceRequest) -> Model | None:
    model = context.model(request.model) if request.model else None

    def learn() -> Model:
        from unhiss.pipeline.own_noise import noise_model

        with naming("the noise file"), context.fetch(request.noise) as path:
            return noise_model(path, None, model, request.raw, context.store.settings)

    return remembered((request.model, request.noise, request.raw), learn) if request.noise else model


def _written(destination: Destination, delivered: Delivered) -> dict[str, Any]:
    return {"written": destination.location.path(delivered.addresses["output"])}


def _reported(report: Facts | None) -> dict[str, Any]:
    """The events have a column of their own, which lists do not load."""
    if not report:
        return {}
    noise_db, lufs = report["input_noise_db"], report["input_lufs"]
    return noise_rank(None if noise_db is None or lufs is None else noise_db - lufs) | {
        "seconds": report["seconds"],
        "notes": report.get("notes"),
        "report": report | {"events": [], "event_counts": event_counts(report)},
        "events": report.get("events"),
    }


def _outline(result: EnhanceResult) -> dict[str, str]:
    highest = max(1e-9, *result.input_peaks, *result.output_peaks)
    sides = {"input": result.input_peaks, "output": result.output_peaks}
    heights = {side: np.rint(np.array(peaks) * (255 / highest)).astype(np.uint8) for side, peaks in sides.items()}
    return {side: b64encode(each.tobytes()).decode() for side, each in heights.items()}
