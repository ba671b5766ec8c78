"""What the readers of the hosts' histories have in common."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Generic

import msgspec

from adapters.hosts.decoding import Lines, R, marked_records, records
from adapters.hosts.dialogue import Dialogue, Owners
from adapters.hosts.finding import FileHead
from adapters.hosts.lines import GrowingFile
from adapters.hosts.prompts import read_together
from adapters.hosts.turns import Conversation, Copy, in_batches
from adapters.terminal.output import shown
from reactor.readback.batch import BadLine, Batch


class TranscriptReader(ABC):
    """Reads any number of one host's files, and copies of them, piece by piece."""

    source: str
    reads_exports = False
    reads_apart = True
    """Whether its files bear on each other only through their `threads` and their prompts.

    What it makes of such a file must depend on no other, since a readback keeps the result.
    """
    only_thread: str | None = None
    """If it is set, a store's other conversations need not be read."""
    heads: Mapping[Path, FileHead] = {}
    """What a search has already found out about its files."""

    def __init__(self, owners: Owners) -> None:
        self.dialogues: dict[str, Dialogue] = {}
        self.unknown: Counter[str] = Counter()
        """The records that were skipped, by type."""
        self._owners = owners
        self._active: dict[Dialogue, None] = {}
        self._growing: dict[Path, GrowingFile] = {}

    @abstractmethod
    def read(self, path: Path, bad: list[BadLine]) -> None:
        """What is new there. A file is read when it has changed, and a store at every look.

        For a file of which nothing can be read, it raises OSError or Damaged.
        """

    def prompts_in(self, path: Path) -> list[str]:
        """Those that a quick search finds before the file is first read, to be read together."""
        return []

    def take(self, now: datetime | None) -> Iterable[Batch]:
        """The signals that are new. With `now`, a reply that may not be the last is kept back."""
        found = [each for dialogue in self._active for each in dialogue.take(now)]
        self._active = {dialogue: None for dialogue in self._active if not dialogue.is_settled}
        return in_batches(found)

    def threads(self) -> Iterable[str]:
        """Those that its files have spoken of."""
        return self.dialogues

    def unsettled_files(self) -> set[str]:
        return {dialogue.place.file for dialogue in self._active}

    def keep_to(self, project: Path, store: Path) -> bool:
        """Reads only that project's conversations from now on. False if the store has none."""
        return False

    def _is_own(self, path: Path, thread: str) -> bool:
        """A host names its own file after the conversation."""
        return thread in path.name

    def _new_lines(self, path: Path) -> Lines:
        return self._growing.setdefault(path, GrowingFile(path)).new_lines()

    def _dialogue(self, path: Path, thread: str, project: str, parent: str = "") -> Dialogue:
        if (dialogue := self.dialogues.get(thread)) is None:
            agent = f"{self.source}-subagent" if parent else self.source
            place = Conversation(self.source, agent, thread, "", project, parent)
            dialogue = self.dialogues[thread] = Dialogue(place, self._owners)
        is_own = bool(dialogue.place.parent_thread) or self._is_own(path, thread)
        copy: Copy = "export" if self.reads_exports else "" if is_own else "snapshot"
        dialogue.place = dialogue.place._replace(file=shown(path), copy=copy)
        self._active[dialogue] = None
        return dialogue


class JsonReader(TranscriptReader, Generic[R]):
    """For files that are a series of JSON records."""

    decoder: msgspec.json.Decoder[R]
    prompt_mark = '"user"'
    """What a prompt's JSON holds. A wrong guess only costs time."""
    result_mark: bytes | None = None
    """What follows that in a tool's result, if the host gives it the user's role too."""

    def __init__(self, owners: Owners) -> None:
        super().__init__(owners)
        self._searched: set[Path] = set()

    def prompts_in(self, path: Path) -> list[str]:
        if path in self._searched:
            return []
        self._searched.add(path)
        marked = marked_records(path, self.prompt_mark, self.result_mark)
        found = records(self.decoder, path, marked, [])
        return [text for _, record in found if (text := self._prompt_in(record).strip())]

    @abstractmethod
    def _prompt_in(self, record: R) -> str:
        """Empty if it is none."""

    def _records(self, path: Path, lines: Lines, bad: list[BadLine]) -> Iterator[tuple[int, R]]:
        read_together(self.prompts_in(path))
        return records(self.decoder, path, lines, bad)
