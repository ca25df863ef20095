"""The two steps before `enhance_file` joins a recording's pieces: planning them, and cleaning each."""

from contextlib import suppress
from pathlib import Path

from unhiss.audio.reader import open_audio, probe
from unhiss.base.arrays import Samples
from unhiss.base.errors import PastTheEndError
from unhiss.base.progress import Progress, ignore
from unhiss.base.settings import DEFAULT_LIMITS, Device, Limits
from unhiss.methods.catalogue import ModelLike
from unhiss.pipeline.files import is_clean_enough, model_for, track_numbers
from unhiss.pipeline.options import EnhanceOptions
from unhiss.pipeline.pieces import PiecePlan, cut_track, write_piece
from unhiss.pipeline.plan import plan_stages
from unhiss.pipeline.runner import Runner
from unhiss.pipeline.track import expected_length, run_part

PIECE_SECONDS = 180.0


def plan_pieces(
    source: Path,
    options: EnhanceOptions,
    *,
    seconds: float = PIECE_SECONDS,
    limits: Limits = DEFAULT_LIMITS,
    progress: Progress = ignore,
) -> PiecePlan | None:
    """None for a recording that is not worth splitting. Only `skip_above_snr` makes this read more than the header."""
    if options.range or options.max_attenuation == 0:
        return None
    main = probe(source, raw=options.raw, limits=limits)
    numbers = track_numbers(main, options)
    tracks = [
        main if each == main.track else probe(source, raw=options.raw, limits=limits, track=each) for each in numbers
    ]
    pieces = [piece for each in tracks for piece in cut_track(each, expected_length(each, None), seconds)]
    return (
        PiecePlan(pieces=pieces) if pieces and not is_clean_enough(source, numbers, options, limits, progress) else None
    )


def clean_piece(
    source: Path,
    plan: PiecePlan,
    index: int,
    path: Path,
    model: ModelLike,
    options: EnhanceOptions,
    *,
    device: Device = "auto",
    threads: int = 1,
    limits: Limits = DEFAULT_LIMITS,
    progress: Progress = ignore,
) -> None:
    """Write the piece, as the stages before any levelling leave it, to one file."""
    piece, original, cleaned = plan.pieces[index], list[Samples](), list[Samples]()
    with open_audio(source, raw=options.raw, limits=limits, track=piece.track) as reader:
        info, length = reader.info, piece.stop - piece.start
        stages = plan_stages(options, model_for(source, info, model, options, limits), info, device).cleaning
        runner = Runner(stages, info.rate, info.channels, threads=threads, length=length, progress=progress)
        with suppress(PastTheEndError):  # A header may claim more than its file holds.
            cleaned += run_part(runner, reader, piece.start, length, lambda noisy, _: original.append(noisy))
    write_piece(path, original, cleaned, runner.events.findings)
