"""An experiment's figures."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from unhiss.audio.stft import frame_size, stft
from unhiss.base.arrays import Floats
from unhiss.base.atomic import atomic_path
from unhiss.experiments.recipe import UNPROCESSED
from unhiss.experiments.tables import Results
from unhiss.metrics.table import all_metrics

# Names are the user's text, dollar signs and all.
_STYLE: Any = {"text.parse_math": False, "font.size": 9}
_RANGE_DB = 65


def _save(figure: Figure, path: Path) -> None:
    with atomic_path(path) as scratch:
        figure.savefig(scratch, format="png", dpi=110)


@rc_context(_STYLE)
def plot_scores(folder: Path, results: Results) -> None:
    """Each metric against the SNR, for each noise."""
    noises = list(dict.fromkeys(cell.noise for cell in results.cells if cell.noise))
    systems = list(dict.fromkeys(cell.system for cell in results.cells))
    figure = Figure((2 + 3.2 * len(noises), 2.6 * len(results.metrics)), layout="constrained")
    grid = figure.subplots(len(results.metrics), len(noises), sharex=True, sharey="row", squeeze=False)
    for metric, row in zip(results.metrics, grid, strict=True):
        score = all_metrics()[metric]
        row[0].set_ylabel(f"{score.title} ({score.unit})" if score.unit else score.title)
        for noise, axes in zip(noises, row, strict=True):
            for number, system in enumerate(systems):
                cells = [c for c in results.cells if (c.metric, c.noise, c.system) == (metric, noise, system)]
                snrs, means = zip(*sorted((cell.snr_db, cell.mean) for cell in cells), strict=True)
                style = {"color": "grey", "linestyle": ":"} if system == UNPROCESSED else {}
                axes.plot(snrs, np.array(means, float), marker="osD^v<>P"[number % 8], markersize=4, **style)
            axes.set(xticks=snrs, title=noise if metric == results.metrics[0] else "")
            axes.grid(alpha=0.3)
    figure.supxlabel("input SNR (dB)")
    figure.legend(grid[0, 0].lines, systems, loc="outside right upper")
    _save(figure, folder / "scores.png")


@rc_context(_STYLE)
def plot_spectrograms(path: Path, title: str, signals: dict[str, Floats], rate: int) -> None:
    """All on one scale."""
    levels = {
        name: 20 * np.log10(np.abs(stft(each, frame_size(0.032, rate))) + 1e-12) for name, each in signals.items()
    }
    top, rows = max(each.max() for each in levels.values()), -(-len(signals) // 2)
    figure = Figure((10, 0.6 + 1.9 * rows), layout="constrained")
    grid = figure.subplots(rows, 2, sharex=True, sharey=True, squeeze=False)
    for axes, (name, level) in zip(grid.flat, levels.items(), strict=False):
        extent = (0, len(signals[name]) / rate, 0, rate / 2000)
        image = axes.imshow(
            level.T - top, "magma", vmin=-_RANGE_DB, vmax=0, origin="lower", aspect="auto", extent=extent
        )
        axes.set_title(name)
    grid[-1, -1].set_visible(len(signals) % 2 == 0)
    figure.colorbar(image, ax=grid, label="dB", aspect=40)
    figure.suptitle(title)
    figure.supxlabel("time (s)")
    figure.supylabel("frequency (kHz)")
    _save(figure, path)
