"""Files of OTLP, as the collector's file exporter writes them: JSON Lines, or protobuf."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain
from pathlib import Path
from time import monotonic

import msgspec

from adapters.hosts.dialogue import Owners
from adapters.hosts.otel.frames import FramedFile, is_binary
from adapters.hosts.otel.otlp import TraceExport, from_json, from_protobuf
from adapters.hosts.otel.runs import NO_CONTENT, SOURCE, AgentRun, SpanTree, Told, tell, thread_of
from adapters.hosts.otel.spans import AgentSpan, read_spans
from adapters.hosts.prompts import read_together
from adapters.hosts.records import Damaged, bad_line
from adapters.hosts.transcripts import TranscriptReader
from adapters.hosts.turns import Sourced, in_batches
from adapters.hosts.unpacking import as_lines, as_utf8, start_in, unpack
from adapters.terminal.output import shown
from reactor.readback.batch import BadLine, Batch

_NO_AGENT = (
    "It has spans, but none of an agent's run (gen_ai.operation.name = invoke_agent). Switch on "
    "its instrumentation, with OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental"
)
_HEAD = 4096
_RUNS_AT_A_TIME = 200
_split = msgspec.json.Decoder(msgspec.Raw).decode_lines


class _Found(msgspec.Struct, frozen=True, gc=False):
    span: AgentSpan
    file: str
    line: int
    at: float


class OtelReader(TranscriptReader):
    source = SOURCE
    reads_apart = False  # A trace goes on in the next file when the exporter rotates them.

    def __init__(self, owners: Owners) -> None:
        super().__init__(owners)
        self._traces: defaultdict[str, SpanTree] = defaultdict(SpanTree)
        self._agents: dict[tuple[str, str], _Found] = {}
        self._told: dict[tuple[str, str], Told] = {}
        self._first: dict[str, tuple[str, str]] = {}
        """The first run that was told of each thread."""
        self._changed: dict[tuple[str, str], None] = {}
        """The runs that may have something to tell."""
        self._loose: list[tuple[AgentSpan, str]] = []
        """The spans, each with its file, whose agent's span may be still to come."""
        self._framed: dict[Path, FramedFile] = {}
        self._file, self._has_advised = "", False

    def read(self, path: Path, bad: list[BadLine]) -> None:
        file, now = shown(path), monotonic()
        for line, export in self._exports(path, bad):
            spans, faults = read_spans(export)
            bad += (bad_line(file, line, fault) for fault in dict.fromkeys(faults))
            for span in spans:
                if not (trace := self._traces[span.trace]).add(span):
                    continue
                if span.role == "agent":
                    self._agents[key := (span.trace, span.id)] = _Found(span, file, line, now)
                    self._changed[key] = None
                elif span.role:
                    self._loose.append((span, file))
                for above in trace.above(span) if self._told else ():
                    if above.role == "agent":
                        self._changed[above.trace, above.id] = None

    def take(self, now: datetime | None) -> Iterable[Batch]:
        found, advice = list[Sourced](), list[BadLine]()
        keys = sorted(self._changed, key=lambda key: (self._agents[key].span.start, key))
        early = set(filter(self._is_early, keys)) if now else set()
        waiting = {thread_of(self._agents[key].span) for key in early}
        for key, run in self._runs([key for key in keys if key not in early]):
            file, line = (agent := self._agents[key]).file, agent.line
            thread = thread_of(run.agent)
            is_known = self._first.setdefault(thread, key) != key and thread not in waiting
            signals, self._told[key] = tell(run, self._told.get(key), knows_thread=is_known)
            found += [Sourced(file, line, signal) for signal in signals]
            del self._changed[key]
            if run.lacks_content and not self._has_advised:
                advice, self._has_advised = [BadLine(file, line, NO_CONTENT.rstrip("."))], True
        if not (now or self._agents or self._has_advised) and self._traces:
            advice, self._has_advised = [BadLine(self._file, None, _NO_AGENT)], True
        return chain((Batch(each.file, bad=[each]) for each in advice), in_batches(found))

    def threads(self) -> Iterable[str]:
        return {thread_of(found.span) for found in self._agents.values()}

    def unsettled_files(self) -> set[str]:
        self._loose = [(span, file) for span, file in self._loose if not self._is_told(span)]
        return {file for _, file in self._loose} | {self._agents[key].file for key in self._changed}

    def _run(self, key: tuple[str, str]) -> AgentRun:
        return self._traces[key[0]].run_of(self._agents[key].span)

    def _runs(self, keys: list[tuple[str, str]]) -> Iterator[tuple[tuple[str, str], AgentRun]]:
        for start in range(0, len(keys), _RUNS_AT_A_TIME):
            runs = {key: self._run(key) for key in keys[start : start + _RUNS_AT_A_TIME]}
            read_together({r.request for r in runs.values() if r.request and not r.actions})
            yield from runs.items()

    def _is_early(self, key: tuple[str, str]) -> bool:
        """More of its spans may be on their way."""
        waited = monotonic() - self._agents[key].at
        return key not in self._told and waited < self._run(key).patience

    def _is_told(self, span: AgentSpan) -> bool:
        """Or it never will be, since its trace is known up to the root, and has no agent."""
        line = [span, *self._traces[span.trace].above(span)]
        agents = [(each.trace, each.id) for each in line if each.role == "agent"]
        return agents[0] in self._told if agents else not line[-1].parent

    def _exports(self, path: Path, bad: list[BadLine]) -> Iterator[tuple[int, TraceExport]]:
        self._file = shown(path)
        has_frames = is_binary(path)
        frames = self._framed.setdefault(path, FramedFile(path)).new_frames()
        for number, piece in frames if has_frames else self._documents(path):
            try:
                data = unpack(piece)
                is_json = not has_frames or data.startswith(b"{")
                yield number, from_json(data) if is_json else from_protobuf(data)
            except Damaged as damage:
                bad.append(bad_line(self._file, number, damage))

    def _documents(self, path: Path) -> Iterator[tuple[int, bytes]]:
        """A line each, unless someone has indented the file."""
        with path.open("rb") as stream:
            first = start_in(stream.read(_HEAD)).partition(b"\n")[0].strip()
        if len(first) < _HEAD // 2 and first.endswith((b"{", b"[")):
            try:
                pieces = _split(as_lines(as_utf8(unpack(path.read_bytes()))))
            except (ValueError, RecursionError) as error:
                raise Damaged(f"not valid JSON ({error})") from None
            yield from ((1, bytes(piece)) for piece in pieces)
            return
        for number, raw in self._new_lines(path):
            is_tidy = raw.startswith(b"{") and raw.endswith(b"}\n")  # Stripping would copy it.
            if is_tidy or (raw := raw.strip(b"\0 \t\r\n")):
                yield number, raw
