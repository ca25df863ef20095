"""Lists of recordings: a path a line, CSV, or JSON lines. The same rows are written back with what came of each."""

import csv
import io
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, Literal
from unicodedata import normalize

from unhiss.base.errors import UsageError
from unhiss.base.spreadsheet import as_text
from unhiss.batch.names import safe_name
from unhiss.batch.places import check_address
from unhiss.batch.planning import bucket_source
from unhiss.batch.report_table import REPORT_COLUMNS, report_cells
from unhiss.batch.sources import Source, walk
from unhiss.batch.storage import Facts, is_url, is_within

PATH_COLUMNS = ("audio_filepath", "audio_path", "audio", "path", "filepath", "file", "filename", "wav", "input")
_DELIMITERS = ",;\t|"
_MOST_TITLE_ROWS = 20


@dataclass(frozen=True)
class Row:
    line: int
    content: Any
    """Its cells or its object, or its text if it is neither."""
    address: str = ""
    problem: str | None = None


@dataclass(frozen=True)
class Result:
    status: str
    outputs: Mapping[Any, str]
    error: str | None
    report: Facts | None


@dataclass(frozen=True)
class Manifest:
    path: Path
    kind: Literal["list", "csv", "jsonl"]
    rows: list[Row]
    header: Sequence[str] = ("input",)
    delimiter: str = ","

    def source(self, row: Row) -> Source:
        """Its name does not depend on the other rows, so that results keep their places as the manifest grows."""
        failed = Source(Path(row.address), row.address, named_directly=True, problem=row.problem)
        if row.problem:
            return failed
        try:
            check_address(row.address)
        except UsageError as error:
            return replace(failed, problem=str(error).removeprefix(f"{row.address}: "))
        if is_url(row.address):
            source = bucket_source(row.address, safe_name(row.address.removeprefix("s3://")))
            return source or replace(failed, problem="it is a prefix, and a row names one recording")
        found = self._find(row.address)
        if len(found) != 1:
            places = "there is one beside the manifest and another in the current folder; give the whole path"
            return replace(failed, problem=places if found else "no such file")
        if os.path.isdir(found[0]):
            return replace(failed, problem="it is a folder, and a row names one recording")
        whole, home = os.path.abspath(found[0]), os.path.abspath(self.path.parent)
        name = whole.removeprefix(home) if is_within(whole, home) else os.path.normpath(row.address)
        return replace(next(walk(Path(found[0]))), name=safe_name(name))

    def _find(self, address: str) -> list[str]:
        """Windows writes backslashes, and macOS splits accents from their letters."""
        slashed = address.replace("\\", "/")
        for spelling in dict.fromkeys((address, slashed, normalize("NFC", slashed), normalize("NFD", slashed))):
            places = (os.path.join(self.path.parent, spelling), spelling)
            if found := {os.path.realpath(place): place for place in reversed(places) if os.path.lexists(place)}:
                return list(found.values())
        return []

    @property
    def extension(self) -> str:
        """Of what is written back."""
        return ".csv" if self.kind == "list" else self.path.suffix

    def write(self, file: IO[str], results: Iterable[Result], roles: Sequence[str]) -> None:
        """The manifest's own cells stay as they are, even where their names are those of ours."""
        pairs = zip(self.rows, results, strict=True)
        if self.kind == "jsonl":
            file.writelines(f"{json.dumps(_with_result(*pair, roles), ensure_ascii=False)}\n" for pair in pairs)
            return
        writer = csv.writer(file, delimiter=self.delimiter)
        added = [*roles, "status", "error", *REPORT_COLUMNS]
        writer.writerow([*self.header, *(_unused(name, self.header) for name in added)])
        for row, result in pairs:
            cells = [as_text(row.content)] if isinstance(row.content, str) else row.content
            last = len(self.header) - 1
            if any(cells[last + 1 :]):
                cells = [*cells[:last], self.delimiter.join(cells[last:])]
            cells = [*cells, *[""] * len(self.header)][: len(self.header)]
            texts = [*(result.outputs.get(role, "") for role in roles), result.status, result.error or ""]
            writer.writerow([*cells, *map(as_text, texts), *report_cells(result.report)])


def _unused(name: str, taken: Iterable[str]) -> str:
    while name in taken:
        name = f"unhiss_{name}"
    return name


def _with_result(row: Row, result: Result, roles: Sequence[str]) -> dict[str, Any]:
    given = row.content if isinstance(row.content, dict) else {"line": row.line, "text": row.content}
    added = {role: result.outputs.get(role) for role in roles}
    added_too = {"status": result.status, "error": result.error, "report": result.report}
    return given | {_unused(name, given): value for name, value in (added | added_too).items()}


def read_manifest(path: Path, column: str | None = None) -> Manifest:
    """Its content tells its kind. `column` is the one with the paths, if it has none of the usual names."""
    try:
        text = path.read_text("utf-8-sig", "surrogateescape")  # A row with other bytes may still name a file.
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    if text[:40].count("\0") > 2:
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8, or from a spreadsheet as CSV UTF-8")
    names = (column,) if column else PATH_COLUMNS
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    first = [line for _, line in lines[:_MOST_TITLE_ROWS]]
    if re.match(r"\s*\[\s*[{\"]|\s*{[ \t]*\n", text):
        raise UsageError(f"{path} is one JSON value; write JSON lines, with an object on each line")
    if any(re.match(r"{\s*\"", line) for line in first) or path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        manifest = Manifest(path, "jsonl", [_json_row(number, line, names) for number, line in lines])
    elif table := _table(path, text, names):
        manifest = table
    elif column or (path.suffix.lower() in (".csv", ".tsv") and any(map(_has_cells, first))):
        raise UsageError(f"{path} has no column called {_either(names)}; name the one with the paths by --column")
    else:
        # Windows's "Copy as path" adds quotes, and playlists have comments.
        rows = [_row(number, line, line.strip('"')) for number, line in lines if not re.match("#(EXT|$| |#)", line)]
        manifest = Manifest(path, "list", rows)
    if not manifest.rows:
        raise UsageError(f"{path} lists no recordings")
    return manifest


def _has_cells(line: str) -> bool:
    return any(len(next(csv.reader([line[:1000]], delimiter=delimiter))) > 1 for delimiter in _DELIMITERS)


def _either(names: Sequence[str]) -> str:
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _find_name(keys: Sequence[str], names: Sequence[str]) -> int | None:
    """The place of the key that has the earliest of the names, however it is spelt."""

    def plain(name: str) -> str:
        return re.sub(r"[\s_-]", "", name).casefold()

    spelt = list(map(plain, keys))
    return next((spelt.index(name) for name in map(plain, names) if name in spelt), None)


def _row(line: int, content: Any, address: object) -> Row:
    if not (isinstance(address, str) and address.strip()):
        return Row(line, content, problem="its path is empty, or is not text")
    if re.search("[\0\ud800-\udc7f\udd00-\udfff]", address):
        return Row(line, content, problem="its path has a character that no file's name can")
    return Row(line, content, address.strip())


def _json_row(number: int, line: str, names: Sequence[str]) -> Row:
    try:
        content = json.loads(line)
    except (ValueError, RecursionError) as error:
        return Row(number, line, problem=f"it is not JSON: {getattr(error, 'msg', 'it is too large or too deep')}")
    if not isinstance(content, dict):
        return Row(number, line, problem="it is not a JSON object")
    keys = [names[0]] if names[0] in content else list(content)
    if (place := _find_name(keys, names)) is None:
        return Row(number, content, problem=f"it has no {_either(names)}; --column names another key")
    return _row(number, content, content[keys[place]])


def _table(path: Path, text: str, names: Sequence[str]) -> Manifest | None:
    """The header is the first line with one of the names, and whatever splits it so is the delimiter."""
    lines = io.StringIO(text).readlines()
    for number, line in enumerate(lines[:_MOST_TITLE_ROWS], 1):
        for delimiter in _DELIMITERS:
            header = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])
            if (place := _find_name(header, names)) is not None:
                if len(header) == 1 and not line.strip().startswith('"'):  # Then a comma is part of a name.
                    delimiter = "\t" if path.suffix.lower() != ".csv" else delimiter
                return Manifest(path, "csv", list(_records(lines, number, header, place, delimiter)), header, delimiter)
    return None


def _records(lines: list[str], start: int, header: list[str], place: int, delimiter: str) -> Iterator[Row]:
    """A quote that is never closed costs its own line, and not all those after it."""
    while start < len(lines):
        rest = map(lines.__getitem__, range(start, len(lines)))
        reader, first = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True), start
        try:
            for cells in reader:
                number, start = start + 1, first + reader.line_num
                if any(cell.strip() for cell in cells[len(header) :]) or (0 < len(cells) <= place and any(cells)):
                    yield Row(number, cells, problem=f"the header has {len(header)} cells, and it has {len(cells)}")
                elif any(cell.strip() for cell in cells) and cells != header:
                    yield _row(number, cells, cells[place])
            return
        except csv.Error:
            # Tables that were written with no quoting have quotes in their text.
            cells, start = lines[start].rstrip("\n").split(delimiter), start + 1
            if len(cells) == len(header) and '"' not in cells[place]:
                yield _row(start, cells, cells[place])
            else:
                yield Row(start, cells, problem="it has a quote that is not closed, or is out of place")
