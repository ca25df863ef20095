"""Word error rates of openai/whisper-base before and after cleaning. Needs transformers and jiwer.

Usage: python -m benchmarks.transcription FOLDER [MAX_ATTENUATION]...
The folder holds noisy/ and transcripts.tsv, whose lines are a file's stem, a tab, and its words.
"""

import sys
from pathlib import Path

import jiwer
import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor

import unhiss
from benchmarks.measuring import report

MODEL, RATE, BATCH = "openai/whisper-base", 16_000, 16


def main(folder: Path, limits: list[float]) -> None:
    processor, whisper = WhisperProcessor.from_pretrained(MODEL), WhisperForConditionalGeneration.from_pretrained(MODEL)
    words = dict(line.split("\t") for line in (folder / "transcripts.tsv").read_text().splitlines())
    paths = sorted((folder / "noisy").iterdir())
    noisy = [unhiss.read_audio(path, rate=RATE)[0][:, 0] for path in paths]
    for limit in limits:
        options, heard = unhiss.EnhanceOptions(max_attenuation=limit), []
        for start in range(0, len(noisy), BATCH):
            cleaned = [unhiss.enhance_array(each, RATE, options=options) for each in noisy[start : start + BATCH]]
            features = processor(cleaned, sampling_rate=RATE, return_tensors="pt").input_features
            with torch.inference_mode():
                tokens = whisper.generate(features, language="en", task="transcribe", max_new_tokens=64)
            heard += processor.batch_decode(tokens, skip_special_tokens=True)
        spoken, found = (
            list(map(processor.tokenizer.normalize, texts)) for texts in ([words[p.stem] for p in paths], heard)
        )
        report(f"--max-attenuation {limit:g}", f"{jiwer.wer(spoken, found):.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), list(map(float, sys.argv[2:])) or [0, 3, 6, 12, 200])
