"""The commands that people and hosts wait for, as processes, on a normal install of the wheel."""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.processes import reactor_up, run
from bench.report import show
from training.transcripts import clone_of, kept_aside, read_table

INSTALLED = Path(".venv-installed/bin").absolute()
TURNS_PER_REPOSITORY = 4
REQUEST, REPLY = "Which port is it on?", "It listens on port 8443."
EMPTY, PEER, PROMPT, STOP = "python -c pass", "proof-of-done's hook", "a prompt", "a stop"
MOST = {PROMPT: 4, "ask": 6, "queue": 6, "verify": 8}


@dataclass
class Turn:
    workspace: Path
    before: list[dict]
    """The conversation's records, up to the turn's prompt."""
    own: list[dict]


def install() -> None:
    """As `make install` does. The peer is there too, so both pay the same for Python's start."""
    pip = (INSTALLED / "python", "-m", "pip", "install", "--quiet", "-c", "constraints.txt")
    if not INSTALLED.exists():
        run(sys.executable, "-m", "venv", "--upgrade-deps", INSTALLED.parent)
    run(*pip, "-c", Path(__file__).with_name("peers.txt"), ".", "proof-of-done")


def real_turns(clones: Path, scratch: Path, seed: int) -> Iterator[Turn]:
    """Finished turns, at random, of repositories that nothing learns from, each in a checkout."""
    blobs, chance = defaultdict(list), random.Random(seed)
    for row in read_table("transcripts.tsv"):
        if row["host"] == "Claude Code" and row["origin"] in kept_aside():
            blobs[row["origin"]].append(row["blob"])
    for origin, own in blobs.items():
        clone, workspace = clone_of(origin, clones), scratch / origin.replace("/", "+")
        run("git", "clone", "--quiet", "--shared", "--no-checkout", clone, workspace)
        run("git", "-C", workspace, "reset", "--quiet")
        for blob in chance.choices(own, k=TURNS_PER_REPOSITORY):
            text = run("git", "-C", clone, "cat-file", "blob", blob).output
            if turns := list(_turns_in(text, workspace)):
                yield chance.choice(turns)


def _turns_in(text: str, workspace: Path) -> Iterator[Turn]:
    try:
        records = [json.loads(line) for line in text.split("\n") if line]
        folder = next(record["cwd"] for record in records if "cwd" in record)
    except (ValueError, StopIteration):
        return
    records = json.loads(json.dumps(records).replace(json.dumps(folder)[1:-1], str(workspace)))
    starts = [n for n, r in enumerate(records) if _words(r, "user")[:1] not in ("", "<", "[")]
    for start, end in zip(starts, [*starts[1:], len(records)], strict=False):
        spoken = [n for n in range(start, end) if "message" in records[n]]
        if _words(records[spoken[-1]], "assistant"):
            yield Turn(workspace, records[:start], records[start : spoken[-1] + 1])


def _words(record: dict, role: str) -> str:
    if record.get("type") != role or record.get("isMeta") or record.get("isSidechain"):
        return ""
    content = record["message"]["content"]
    return content if isinstance(content, str) else "".join(b.get("text", "") for b in content)


def _prepare(turn: Turn) -> None:
    """Commits the files as they were before the turn, as far as its edits tell."""
    _restore(turn.workspace)
    _edit(turn, undo=True)
    run("git", "-C", turn.workspace, "add", "--all")
    author = ("-c", "user.name=bench", "-c", "user.email=bench@example.invalid")
    run("git", "-C", turn.workspace, *author, "commit", "-qn", "--allow-empty", "-m", "Before")


def _restore(workspace: Path) -> None:
    """It goes on past the large files that a partial clone lacks."""
    script = "git ls-files -mz | git checkout-index -fuz --stdin; git clean -fdx"
    subprocess.run(script, shell=True, cwd=workspace, capture_output=True)


def _edit(turn: Turn, *, undo: bool = False) -> None:
    """Makes those of the turn's edits that still apply to the checkout, or takes them back."""
    said = (r["message"]["content"] for r in turn.own if r.get("type") == "assistant")
    calls = [block["input"] for blocks in said for block in blocks if "input" in block]
    for call in reversed(calls) if undo else calls:
        file = Path(call.get("file_path", "/")).resolve()
        if not file.is_relative_to(turn.workspace.resolve()):
            continue
        if "content" in call:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.unlink(missing_ok=True) if undo else file.write_text(call["content"])
        elif call.get("old_string") and call.get("new_string") and file.is_file():
            old, new = (call["old_string"], call["new_string"])[:: -1 if undo else 1]
            file.write_text(file.read_text().replace(old, new, 1))


def _is_a_spare(pid: str) -> bool:
    try:
        return Path(f"/proc/{pid}/cwd").samefile("/")
    except OSError:  # It is a worker that has just ended.
        return False


class Timer:
    """Runs commands in a home of their own, and keeps each one's seconds and CPU seconds."""

    def __init__(self, home: Path, **variables: str) -> None:
        home.mkdir()
        own = ("HOME", "REACTOR_HOME", "XDG_STATE_HOME")
        self.environment = dict.fromkeys(own, str(home)) | {"PATH": os.environ["PATH"]} | variables
        self.home, self.times = home, defaultdict(list)

    def time(self, name: str, *words: object, stdin: str = "", cwd: Path | None = None) -> str:
        command = [INSTALLED / str(words[0]), *map(str, words[1:])]
        cpu, began = self._cpu_seconds(), time.perf_counter()
        done = subprocess.run(
            command, input=stdin, cwd=cwd, env=self.environment, capture_output=True, text=True
        )
        self.times[name].append((time.perf_counter() - began, self._cpu_seconds() - cpu))
        if done.returncode:
            raise SystemExit(f"{name} exited with {done.returncode}:\n{done.stderr}")
        return done.stdout

    def hooks(self, turn: Turn) -> str:
        shutil.rmtree(self.home / "signal-reactor/hooks", ignore_errors=True)
        transcript, session = self.home / "turn.jsonl", turn.own[0]["sessionId"]
        common = {"session_id": session, "cwd": str(turn.workspace)}

        def send(name: str, *words: object, **fields: str) -> str:
            event = json.dumps(common | fields | {"transcript_path": str(transcript)})
            return self.time(name, *words, stdin=event, cwd=turn.workspace)

        def write(records: list[dict], mode: str) -> None:
            with transcript.open(mode) as file:
                lines = (json.dumps(record, separators=(",", ":")) for record in records)
                file.writelines(f"{line}\n" for line in lines)
            time.sleep(0.1)  # The files settle, as they do while a model thinks.

        hook = ("reactor", "verify", "--hook")
        _restore(turn.workspace)
        write(turn.before, "w")
        send(PROMPT, *hook, hook_event_name="UserPromptSubmit", prompt=_words(turn.own[0], "user"))
        _edit(turn)
        write(turn.own, "a")
        reply = _words(turn.own[-1], "assistant")
        stop = {"hook_event_name": "Stop", "last_assistant_message": reply}
        send(PEER, "proof-of-done", "hook", "stop", "--data-dir", self.home / "peer", **stop)
        return send(STOP, *hook, **stop).replace(str(self.home), "")

    def commands(self, reactor_home: Path) -> None:
        (workspace := self.home / "workspace").mkdir(exist_ok=True)
        self.time(EMPTY, "python", "-c", "pass")
        verify = ("--workspace", workspace, "--request", REQUEST, "--", "echo", REPLY)
        self.time("verify", "reactor", "verify", *verify)
        self.environment["REACTOR_HOME"] = str(reactor_home)
        self.time("ask", "reactor", "ask", "a", REQUEST)
        self.time("queue", "reactor", "queue", "a")
        self.environment["REACTOR_HOME"] = str(self.home)

    def wait_for_servers(self) -> None:
        deadline = time.monotonic() + 60
        while not all(map(Path.is_socket, self.home.glob("signal-reactor/fork-servers/*"))):
            if time.monotonic() > deadline:
                raise SystemExit("A fork server did not start.")
            time.sleep(0.05)

    def _cpu_seconds(self) -> float:
        """Of our children, and of this home's fork servers and their workers, once those end.

        A spare waits in "/" for a call, and all of its time is counted as that call's.
        """
        ticks = 0
        for process in Path("/proc").glob("[0-9]*"):
            try:
                is_ours = f"{self.home}/signal-reactor/fork" in (process / "cmdline").read_text()
                if is_ours and os.getsid(int(process.name)) == int(process.name):
                    children = (process / f"task/{process.name}/children").read_text
                    while not all(map(_is_a_spare, children().split())):
                        time.sleep(0.005)
                    ticks += sum(map(int, (process / "stat").read_text().split()[13:17]))
            except (OSError, ValueError):
                continue
        return sum(os.times()[2:4]) + ticks / os.sysconf("SC_CLK_TCK")

    def against(self, name: str, other: str) -> tuple[float, str]:
        """The median of the rounds' ratios. CPU time is counted in ticks, so that is summed."""
        ours, theirs = self.times[name], self.times[other]
        ratio = statistics.median(a[0] / b[0] for a, b in zip(ours, theirs, strict=True))
        cpu = sum(a[1] for a in ours) / sum(b[1] for b in theirs)
        return ratio, f"{self.milliseconds(name)}, {ratio:.2f}x ({cpu:.2f}x its CPU)"

    def milliseconds(self, name: str) -> str:
        return f"{statistics.median(each[0] for each in self.times[name]) * 1000:.0f} ms"


def startup(scratch: Path, clones: Path | None, seed: int = 1) -> None:
    install()
    turns = list(real_turns(clones, scratch, seed)) if clones else []
    warm, cold = Timer(scratch / "warm"), Timer(scratch / "cold", REACTOR_FORK_SERVER="0")
    with reactor_up(home := scratch / "startup"):
        for timer in (warm, cold):
            timer.commands(home)
            timer.wait_for_servers()
            for turn in {turn.workspace: turn for turn in turns}.values():
                _prepare(turn)
                timer.hooks(turn)  # A project's first baseline reads every file.
            timer.times.clear()
        for turn in turns or [None] * 15:
            warm.commands(home)
            cold.commands(home)
            if turn:
                _prepare(turn)
            if turn and len(said := {warm.hooks(turn), cold.hooks(turn)}) > 1:
                raise SystemExit(f"The fork server changed a verdict: {said}")
    shutil.rmtree(warm.home)  # Its servers end with it.
    show(f"start: {EMPTY}", warm.milliseconds(EMPTY))
    for name, most in MOST.items():
        if name in warm.times:
            ratio, measured = warm.against(name, EMPTY)
            show(f"start: {name}", measured, f"at most {most}x", ratio <= most)
            show(f"start: {name}, cold", cold.against(name, EMPTY)[1])
    if not turns:
        show("start: the hook", "skipped: give --clones, a folder to clone transcripts into")
        return
    show(f"start: {PEER}, {len(turns)} turns", warm.against(PEER, EMPTY)[1])
    ratio, measured = warm.against(STOP, PEER)
    show(f"start: {STOP}, against that", measured, "at most 0.5x", ratio <= 0.5)
    show(f"start: {STOP}, cold", cold.against(STOP, PEER)[1])
