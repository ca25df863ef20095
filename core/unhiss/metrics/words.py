"""Word error rate: what Whisper (Radford et al., 2022) hears in a recording, against what was said."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from unhiss.audio.blocks import mono
from unhiss.base.arrays import Samples
from unhiss.base.errors import InputError, UsageError
from unhiss.batch.sources import is_clutter, walk
from unhiss.metrics.ratings import RATE
from unhiss.metrics.report import UnscorableError

_WINDOW_SECONDS = 30
_MOST_TOKENS_PER_SECOND = 12  # No speech has so many. Whisper would otherwise repeat a word for as long as it can.


@cache
def _whisper(name: str) -> tuple[Any, Any]:
    try:
        import jiwer  # noqa: F401
        import transformers
    except ImportError:
        raise UnscorableError("the wer extra is not installed") from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        processor = transformers.WhisperProcessor.from_pretrained(name)
        return processor, transformers.WhisperForConditionalGeneration.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise UsageError(f"the recogniser {name} cannot be loaded: {error}") from None


@dataclass(frozen=True)
class Recogniser:
    model: str = "openai/whisper-base"
    """A Whisper model on the Hugging Face hub, or a folder that holds one."""
    language: str = "en"

    def transcribe(self, blocks: Iterable[Samples]) -> str:
        """Blocks are at 16 kHz."""
        processor, whisper = _whisper(self.model)
        samples = np.concatenate([mono(each)[:, 0] for each in blocks])
        seconds = len(samples) / RATE
        padding = "longest" if seconds > _WINDOW_SECONDS else "max_length"
        inputs = processor(
            samples,
            sampling_rate=RATE,
            return_tensors="pt",
            truncation=False,
            padding=padding,
            return_attention_mask=True,
        )
        task = {"language": self.language, "task": "transcribe"} if whisper.generation_config.is_multilingual else {}
        most = 16 + round(_MOST_TOKENS_PER_SECOND * min(seconds, _WINDOW_SECONDS))
        try:
            tokens = whisper.generate(
                **inputs, **task, max_new_tokens=most, return_timestamps=seconds > _WINDOW_SECONDS
            )
        except ValueError as error:  # A language that it does not know.
            raise UsageError(f"the recogniser {self.model}: {error}") from None
        return str(processor.batch_decode(tokens, skip_special_tokens=True)[0])

    def errors(self, said: str, heard: str) -> tuple[int, int]:
        """The errors and the words said, after Whisper's own normalisation of case, marks, numbers and spelling."""
        tokenizer = _whisper(self.model)[0].tokenizer
        import jiwer

        normalised = tokenizer.normalize if self.language in ("en", "english") else tokenizer.basic_normalize
        if not normalised(said).strip():
            raise UnscorableError("the transcript has no words")
        found = jiwer.process_words(normalised(said), normalised(heard))
        wrong = found.substitutions + found.deletions
        return wrong + found.insertions, wrong + found.hits


def _text_of(path: Path) -> str:
    data = path.read_bytes()
    try:
        return data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: a transcript must be saved as UTF-8") from None


def _listed(path: Path) -> dict[str, str]:
    lines = [line for line in _text_of(path).splitlines() if line.strip()]
    if path.suffix.lower() == ".csv":
        rows: Iterable[list[str]] = csv.reader(lines)
    else:
        rows = (re.split("\t" if "\t" in line else " ", line.strip()) for line in lines)
    return {name.strip(): " ".join(words) for name, *words in rows}


def read_transcripts(path: Path) -> dict[str, str]:
    """From a file whose lines are a name and its words, or from a folder with NAME.txt for each, or *.trans.txt."""
    if not path.is_dir():
        return _listed(path)
    found: dict[str, str] = {}
    for source in walk(path):
        if source.name.lower().endswith(".txt") and not is_clutter(source.name):
            is_list = source.name.endswith(".trans.txt")
            found |= _listed(source.path) if is_list else {source.name[:-4]: _text_of(source.path)}
    return found
