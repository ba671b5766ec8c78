"""SpecStory's Markdown copies of conversations. They show only some of the tool calls."""

import re
from datetime import timedelta
from pathlib import Path

from adapters.hosts.dialogue import Dialogue
from adapters.hosts.prompts import read_together
from adapters.hosts.records import Damaged, bad_line, read_time
from adapters.hosts.transcripts import TranscriptReader
from adapters.hosts.turns import HostEvent
from adapters.hosts.unpacking import as_utf8, unpack
from adapters.terminal.output import shown
from omega.markup import STOP_MARK, without_thoughts
from reactor.readback.batch import BadLine

_SESSION = re.compile(r"<!-- .{0,40}Session ([\w-]+)")
_TIME = re.compile(r"(\d{4}-\d\d-\d\d)[ T_](\d\d)[:-](\d\d)(?:[:-](\d\d))?")
# The first versions spelled a time as the editor's locale does.
_LOCAL_TIME = re.compile(
    r"\((\d{1,4})[/.-] ?(\d\d?)[/.-] ?(\d{1,4})([^\d()\n]{1,8})"
    r"(\d\d?)[:.](\d\d)[:.](\d\d)([^()\n]*)\)"
)
_AFTERNOON = re.compile(r"(?i)p\.?\s?m|下午|午後|오후").search
_MORNING = re.compile(r"(?i)a\.?\s?m|上午|午前|오전").search
_SPEAKER = re.compile(r"^_\*\*(User|Assistant|Agent)(.*)\*\*_$", re.MULTILINE)
_CALL = re.compile(
    r"^(<tool-use .*?(?:</tool-use>|\Z)|Tool use: \*\*.*?(?=^---$|\Z)|Read file: [^\n]*"
    r"|<details>\s*<summary>(?:Edit file|Searched|Listed|Grep).*?(?:</details>|\Z)"
    # Older exports name no tool: they show a command with its output, or an empty part.
    r"|```bash\n(?:(?!```).)*+```\s*^```\n.*?^```$|---\n\s*^---$)",
    re.DOTALL | re.MULTILINE,
)
_TOOL = re.compile(
    r'<tool-use [^>]*?data-tool-name="([^"]{1,100})"|Tool use: \*\*([^*]{1,100})'
).match
_NO_PROMPT = (
    "<",
    "[Image: source:",
    "This session is being continued",
    "Caveat:",
    "Base directory for this skill",
)
# Claude Code writes these itself when it resumes a conversation that ended in mid-turn.
_RESUMED, _NO_RESPONSE = "Continue from where you left off.", "No response requested."


class SpecStoryReader(TranscriptReader):
    source = "specstory"
    reads_exports = True

    def read(self, path: Path, bad: list[BadLine]) -> None:
        rows = [*as_utf8(unpack(path.read_bytes())).splitlines(), b""]
        # The first versions put a speaker with no name before each further part of a reply.
        text = b"\n".join(map(bytes.rstrip, rows)).decode()
        head, *parts = _SPEAKER.split(text.replace("\n---\n\n_****_\n", "\n\n\n\n"))
        session = _SESSION.search(head)
        thread = session[1] if session else path.stem
        # It writes the whole file anew each time, and what is read twice is a duplicate.
        if earlier := self.dialogues.pop(thread, None):
            self._active.pop(earlier, None)
        project = path.absolute().parents[2] if path.parent.parent.name == ".specstory" else ""
        dialogue = self._dialogue(path, thread, shown(project))
        dialogue.shows_all_calls = False
        read_together(
            _bare(b) for who, b in zip(parts[::3], parts[2::3], strict=True) if who == "User"
        )
        try:
            at = read_time(_time_in(f"{head} {path.name}") or _local_time_in(head))
            line = head.count("\n") + 1
            for speaker, detail, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
                # Many times are only to the minute, and the order must hold.
                given = _time_in(detail)
                at = max(read_time(given) if given else at, at + timedelta(milliseconds=1))
                is_hosts_own = _bare(body) == (_RESUMED if speaker == "User" else _NO_RESPONSE)
                if "sidechain" not in detail and not is_hosts_own:
                    event = HostEvent(id=f"{thread}:{line}", at=at, line=line)
                    (_read_person if speaker == "User" else _read_agent)(dialogue, event, body)
                line += body.count("\n")
        except Damaged as damage:
            bad.append(bad_line(shown(path), None, damage))


def _time_in(text: str) -> str:
    found = _TIME.search(text)
    return "{}T{}:{}:{}Z".format(*found.groups("00")) if found else ""


def _local_time_in(text: str) -> str:
    """Only the locale that writes "AM" and "PM" puts the month first."""
    if not (found := _LOCAL_TIME.search(text)):
        return ""
    first, second, third, hour = (int(found[group]) for group in (1, 2, 3, 5))
    half = found[4] + found[8]
    if len(found[1]) == 4:
        year, month, day = first, second, third
    elif half.endswith(("AM", "PM")) and first <= 12:
        month, day, year = first, second, third
    else:
        day, month, year = first, second, third
    if _AFTERNOON(half) or _MORNING(half):
        hour = hour % 12 + 12 * bool(_AFTERNOON(half))
    return f"{year:04}-{month:02}-{day:02}T{hour:02}:{found[6]}:{found[7]}Z"


def _read_person(dialogue: Dialogue, event: HostEvent, body: str) -> None:
    text = _bare(body)
    if text.startswith("[Request interrupted by user"):
        dialogue.interrupt(event)
    elif text and not text.startswith(_NO_PROMPT):
        dialogue.prompt(event, text)


def _read_agent(dialogue: Dialogue, event: HostEvent, body: str) -> None:
    for number, piece in enumerate(_CALL.split(without_thoughts(body))):
        if number % 2:
            dialogue.call(event, f"{event.id}:{number}", [{"tool": _tool_of(piece)}])
        elif (text := _bare(piece)).rpartition("\n")[2] == STOP_MARK:
            dialogue.interrupt(event)
        else:
            dialogue.say(event, text)


def _tool_of(call: str) -> str:
    if named := _TOOL(call):
        return named[1] or named[2]
    if call.startswith(("<details>", "Read file")):
        return "edit_file" if "<summary>Edit file" in call[:100] else "read"
    return "shell" if call.startswith("```") else "unknown"


def _bare(text: str) -> str:
    return text.strip().removeprefix("---").removesuffix("---").strip()
