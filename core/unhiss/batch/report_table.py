"""A report as the cells of a table's row, for a manifest and for a job's CSV."""

import json
from collections import Counter

from unhiss.base.spreadsheet import as_text
from unhiss.batch.storage import Facts

_FIGURES = ("seconds", "input_noise_db", "output_noise_db", "noise_reduction_db", "input_lufs", "output_lufs")
REPORT_COLUMNS = ("model", "settings", *_FIGURES, "gain_db", "untouched", "events", "notes")


def event_counts(report: Facts) -> Counter[str]:
    """A stored report has them in place of its events."""
    return Counter(report.get("event_counts") or (event["kind"] for event in report.get("events", ())))


def report_cells(report: Facts | None, columns: tuple[str, ...] = REPORT_COLUMNS) -> list[object]:
    if not report:
        return [None] * len(columns)
    cells = report | {
        "settings": json.dumps(report["settings"], ensure_ascii=False) if "settings" in report else None,
        "events": "; ".join(f"{kind}: {count}" for kind, count in event_counts(report).items()),
        "notes": "; ".join(report.get("notes", ())),
    }
    return [as_text(cell) if isinstance(cell, str) else cell for cell in map(cells.get, columns)]
