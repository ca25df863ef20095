"""Where an input's results go. The command and the service both get that here, so they agree."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from unhiss.batch.names import split_extension
from unhiss.batch.storage import Entry, is_within, join

Role = Literal["output", "noise_output", "labels"]
LABELS = ".labels.txt"
SUFFIX_PATTERN = r"^[^/\\\x00-\x1f\x7f]{1,64}$"


class Output(NamedTuple):
    address: str
    stem: str | None = None
    """For a result in another format, if the name's own stem is shared with another input."""
    role: Role = "output"

    def with_extension(self, extension: str) -> str:
        if not self.stem:
            return split_extension(self.address)[0] + extension
        return self.address.removesuffix(os.path.basename(self.address)) + self.stem + extension

    def for_labels(self) -> Output:
        return Output(self.with_extension(LABELS), role="labels")


@dataclass(frozen=True)
class Layout:
    folder: str = ""
    """Empty for beside each input."""
    noise_folder: str | None = None
    suffix: str = ""
    labels: bool = False
    noise_beside: bool = False

    def outputs(self, name: str, stem: str | None, beside: str = "") -> list[Output]:
        """`name` is an input's place in its folder, and `beside` its whole address."""
        stem = stem and stem + self.suffix
        main = Output(self._suffixed(join(self.folder, name) if self.folder else beside), stem)
        outputs = [main]
        if self.noise_folder:
            outputs.append(Output(self._suffixed(join(self.noise_folder, name)), stem, "noise_output"))
        elif self.noise_beside:
            extension = split_extension(name)[1]
            outputs.append(Output(main.with_extension(f".noise{extension}"), None, "noise_output"))
        return [*outputs, main.for_labels()] if self.labels else outputs

    def _suffixed(self, address: str) -> str:
        return self.suffix.join(split_extension(address)) if self.suffix else address

    def names_a_result(self, name: str) -> bool:
        """Whether a file among the inputs is named as the results are that go beside them."""
        endings = (self.suffix, f"{self.suffix}.noise", f"{self.suffix}.labels")
        return bool(self.suffix) and (split_extension(name)[0].endswith(endings) or name.endswith(self.suffix))

    def could_replace_an_input(self, name: str, inputs: str) -> bool:
        """The folder `inputs` may lie within the outputs' folder, and have one of its own name within it."""
        folders = [each for each in (self.folder, self.noise_folder) if each and is_within(inputs, each)]
        return not self.suffix and any(is_within(join(folder, name), inputs) for folder in folders)


def in_batches(entries: Iterable[Entry], size: int) -> Iterator[list[Entry]]:
    """Of a sorted listing. Names that may share a stem stay together, since their results' names depend on it."""

    def family(entry: Entry) -> tuple[str, str]:
        folder, _, name = entry.name.rpartition("/")
        return folder, name.partition(".")[0]

    batch: list[Entry] = []
    for entry in entries:
        if len(batch) >= size and (family(entry) != family(batch[-1]) or len(batch) >= 2 * size):
            yield batch
            batch = []
        batch.append(entry)
    if batch:
        yield batch
