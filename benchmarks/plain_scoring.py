"""The loop that one would write over pesq, pystoi and mir_eval. Usage: python plain_scoring.py CLEAN ENHANCED"""

import json
import sys
import warnings
from pathlib import Path

import soundfile
from mir_eval.separation import bss_eval_sources
from pesq import pesq
from pystoi import stoi


def main(references: Path, estimates: Path) -> None:
    warnings.simplefilter("ignore")
    for path in sorted(references.iterdir()):
        (clean, rate), (estimate, _) = soundfile.read(path), soundfile.read(estimates / path.name)
        scores = {
            "pesq_wb": pesq(rate, clean, estimate, "wb"),
            "pesq_nb": pesq(rate, clean, estimate, "nb"),
            "stoi": stoi(clean, estimate, rate),
            "estoi": stoi(clean, estimate, rate, extended=True),
            "sdr": bss_eval_sources(clean[None], estimate[None])[0][0],
        }
        print(json.dumps(scores))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
