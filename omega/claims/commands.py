"""What a shell command does, going by its words alone."""

import re
from functools import lru_cache
from typing import Literal

import msgspec
from msgspec.structs import replace

from omega.outputs import RunnerCounts
from omega.run import Deed
from omega.shell import LAUNCHERS, SHELLS, SUBSTITUTED, WRAPPERS, split_script

ANYTHING: frozenset[Deed] = frozenset(
    {"edit", "run", "look", "test", "commit", "push", "send", "schedule", "deploy", "act"}
)
NOTHING: frozenset[Deed] = frozenset()

Mask = Literal["hidden", "discarded"]
"""A pipe hides an exit code by the way; `|| true` discards it on purpose."""


class CommandStep(msgspec.Struct, frozen=True, gc=False):
    """One thing that an agent did: a tool call, or one program of a shell command."""

    does: Deed | None
    """What it surely does; None if its name does not tell."""
    might: frozenset[Deed] = NOTHING
    """What else it could do."""
    paths: tuple[str, ...] | None = None
    """The files that it works on; None if they could be any."""
    ok: bool | None = True
    mask: Mask | None = None
    """Why the call's success is not this step's."""
    tool: str = ""
    """The name of the tool; empty for a program."""
    checks: frozenset[str] = frozenset()
    """Which of `build`, `types` and `lint` it surely runs."""
    counts: RunnerCounts = RunnerCounts()
    is_one_suite: bool = False
    """Its runner prints one summary, so its counts are of all the tests that it ran."""

    @property
    def is_unknown(self) -> bool:
        return self.might == ANYTHING

    def could(self, deed: Deed) -> bool:
        return deed == self.does or deed in self.might


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_INERT = _set(
    "cd pushd popd echo printf true false : export set unset sleep exit return test [ [[ ]] read "
    "wait clear local write-host write-output set-location start-sleep"
)
_READERS = _set(
    "cat ls ll dir grep egrep fgrep rg ag ack head tail wc pwd which whereis type file stat du df "
    "tree less more nl cut tr uniq sort diff cmp comm jq bat basename dirname realpath readlink "
    "date whoami id uname hostname printenv ps pgrep lsof ss netstat free uptime top od xxd "
    "hexdump strings md5sum sha1sum sha256sum shasum column tac rev seq fold paste man journalctl "
    "dig nslookup ping findstr get-content get-childitem get-item get-location select-string "
    "select-object test-path measure-object format-table"
)
_PRINTERS = _set("cat head tail nl get-content")
_WRITERS = _set("tee mv cp rm touch ln chmod truncate unlink mkdir rmdir")
_PATCHERS = _set("apply_patch applypatch patch ed set-content add-content out-file remove-item")
_SHELLS = SHELLS | {"fish", "pwsh", "powershell"}
_TEST_RUNNERS = _set(
    "pytest py.test unittest nose2 tox nox jest vitest mocha ava karma jasmine rspec phpunit pest "
    "ctest bats behave gotestsum ginkgo prove"
)
_TASK_RUNNERS = _set(
    "npm pnpm yarn bun deno node go cargo make gmake just task mvn mvnw gradle gradlew dotnet mix "
    "swift rake rails flutter dart sbt lein stack cabal bazel zig composer playwright cypress ng "
    "nx turbo meson xcodebuild mise"
)
_LINTERS = _set(
    "ruff black isort mypy pyright flake8 pylint eslint prettier tsc biome gofmt goimports "
    "golangci-lint rustfmt rubocop shellcheck"
)
_ONE_SUITE = _set("pytest py.test unittest jest vitest mocha rspec phpunit")
_CHECKS = {
    "build": _set("build compile package assemble gcc g++ cc clang clang++ javac rustc ninja tsc"),
    "types": _set("typecheck type-check check-types mypy pyright tsc vue-tsc phpstan"),
    "lint": _set(
        "lint clippy vet ruff flake8 pylint eslint oxlint biome golangci-lint rubocop shellcheck "
        "phpcs"
    ),
}
_BUNDLERS = _set("vite next nuxt astro cmake")
_HOUSEKEEPING = _set("install i add build vet fmt format lint mod clippy typecheck tsc compile")
_PROGRAMS: dict[str, Deed] = {
    **dict.fromkeys(_set("mail mailx sendmail mutt msmtp swaks notify-send"), "send"),
    **dict.fromkeys(_set("crontab at systemd-run schtasks"), "schedule"),
}
_QUERIES = {
    "git": _set(
        "status diff log show blame grep ls-files ls-tree ls-remote rev-parse rev-list describe "
        "shortlog reflog cat-file check-ignore show-ref merge-base"
    ),
    "docker": _set("ps logs images inspect"),
    "kubectl": _set("get describe logs top"),
    "systemctl": _set("status is-active list-units list-timers"),
    "crontab": _set("-l"),
    "pip": _set("list show freeze"),
    "npm": _set("ls list view"),
}
_GIT_BOOKKEEPING = _set("add fetch branch remote config tag init")
_GIT_COMMITTING = _set("merge rebase cherry-pick revert am pull")
_REQUEST_BODY = re.compile(
    r"-[a-zA-Z]*[dFTXoOK]|--(?:data|json|form|upload|request|out|conf)"
).match
_TEST_TASK = re.compile(r"(?:^|[\W_])(?:tests?|specs?|e2e|nextest)(?:$|[\W_])|[a-z]Test").search
_SETTING = re.compile(r"\w+=|-|\d+[smh]?$").match
_VAGUE = re.compile(r"[*?$`{]").search
_REDIRECTS = re.compile(r">(?!&\d| ?/dev/)").search
_ESCAPES_A_LETTER = re.compile(r"\\\w").search
_TO_WORDS = bytes(c if bytes([c]).isalnum() or c in b"_-" else 32 for c in range(256))
_EDITORS = frozenset(name.encode() for name in {*_WRITERS, *_PATCHERS, "sed"})
_MAX_COMMAND = 20_000
_MAX_DEPTH = 3

UNKNOWN = CommandStep(None, ANYTHING)
_LOOK = CommandStep("look")
_RUN: frozenset[Deed] = frozenset({"run", "look"})
_RUN_AND_EDIT: frozenset[Deed] = _RUN | {"edit"}


@lru_cache(maxsize=512)
def _read_command(command: str, ok: bool | None, depth: int) -> tuple[CommandStep, ...]:
    programs, is_whole = split_script(command)
    if not is_whole:
        return (replace(UNKNOWN, ok=ok or None),)
    steps: list[CommandStep] = []
    piped = "pipefail" not in command
    strict = "set -" in command and re.search(r"\bset -\w*e", command) is not None
    # From the end, since what follows a program decides whether its exit code is the call's.
    mask: Mask | None = None
    own, following = ok, ""
    for words, written, joint in reversed(programs):
        if joint == "||" and following not in ("exit", "false", "return"):
            mask = "discarded"
        elif following and joint == ";" and not strict:
            mask = "discarded" if following in ("true", ":", "exit 0") else mask or "hidden"
        elif joint in ("&", SUBSTITUTED) or (joint in ("|", "|&") and piped):
            mask = mask or "hidden"
        found = [CommandStep("edit", paths=_paths(written))] if written else []
        found += _read_program(words, depth)
        for step in reversed(found):
            hidden = step.mask or mask
            steps.append(replace(step, ok=None if hidden else own, mask=hidden))
        if found and own is False:
            own = None  # which of several programs failed is not known
        following = ("exit 0" if words == ["exit", "0"] else words[0]) if words else following
    return tuple(reversed(steps))


def read_command(command: str, ok: bool | None = True, depth: int = 0) -> tuple[CommandStep, ...]:
    """The steps of a command in order, given whether it succeeded as a whole."""
    # A record may hold only the start of a long command.
    if len(command) > _MAX_COMMAND or depth > _MAX_DEPTH or command.endswith("…"):
        return (replace(UNKNOWN, ok=ok or None),)
    return _read_command(command, ok, depth)


def may_name(deed: Deed, command: str) -> bool:
    """False if none of its steps `does` this, which is far quicker to see than what they do."""
    if deed not in ("edit", "commit", "push", "deploy") or _ESCAPES_A_LETTER(command):
        return True
    unquoted = command.lower().encode(errors="replace").translate(_TO_WORDS, b"\"'")
    if deed != "edit":
        return deed.encode() in unquoted
    return bool(_REDIRECTS(command)) or not _EDITORS.isdisjoint(unquoted.split())


def _paths(words: list[str]) -> tuple[str, ...] | None:
    named = tuple(word for word in words if word and not word.startswith("-"))
    return None if not named or any(map(_VAGUE, named)) else named


def _program(word: str) -> str:
    return word.replace("\\", "/").rpartition("/")[2].lower().removesuffix(".exe")


def _unwrap(words: list[str]) -> list[str]:
    """Without what only starts the program: `CI=1 timeout 60 uv run python -m pytest`."""
    at = 0
    while at < len(words):
        name, second = _program(words[at]), words[at + 1 : at + 2]
        is_launcher = name in LAUNCHERS and second in (["run"], ["exec"])
        if is_launcher or (name.startswith("python") and second == ["-m"]):
            at += 2
        elif name in WRAPPERS or _SETTING(words[at]):
            at += 1
        else:
            break
    return words[at:]


def _read_program(words: list[str], depth: int) -> tuple[CommandStep, ...]:
    bare = _unwrap(words)
    if not bare:
        return ()
    name, arguments = _program(bare[0]), bare[1:]
    if name in _SHELLS and len(arguments) > 1:
        flag = arguments[-2].lower()
        if flag == "-command" or (flag.startswith("-") and flag.endswith("c")):
            strict = "set -o pipefail && " if "pipefail" in arguments else ""
            return read_command(strict + arguments[-1], True, depth + 1)
    step = None if name in _INERT else _classify(name, arguments)
    if step is None or step.does == "look":
        return (step,) if step else ()
    if step.does == "run" and (checks := _checks(name, arguments)):
        might = _RUN_AND_EDIT if step.is_unknown and name not in ("make", "gmake") else step.might
        step = replace(step, checks=checks, might=might)
    return (replace(step, paths=None) if "xargs" in words else step,)


def _checks(name: str, arguments: list[str]) -> frozenset[str]:
    operands = [word for word in arguments if not word.startswith("-") and "=" not in word]
    if name in ("make", "gmake") and operands in ([], ["all"]):
        return frozenset({"build"})
    if (name, *operands[:1]) == ("cargo", "check"):
        return frozenset({"build", "types"})
    if operands[:1] in (["format"], ["install"], ["add"], ["i"]):
        return frozenset()
    tasks = [name]
    if name in _TASK_RUNNERS or name in _BUNDLERS:
        tasks = [word.lstrip("-").partition(":")[0] for word in (*arguments[:1], *operands[:3])]
    return frozenset(kind for kind, names in _CHECKS.items() if not names.isdisjoint(tasks))


def _classify(name: str, arguments: list[str]) -> CommandStep:
    if name == "git":
        return _classify_git(arguments)
    if _only_reads(name, arguments):
        return CommandStep("look", paths=_paths(arguments)) if name in _PRINTERS else _LOOK
    if name in _WRITERS or name == "sed":
        files = arguments if name != "sed" else [a for a in arguments if not a.startswith("s/")]
        return CommandStep("edit", _RUN, _paths(files))
    if name in _PATCHERS:
        return CommandStep("edit", _RUN)
    if name in _PROGRAMS:
        return CommandStep(_PROGRAMS[name], _RUN)
    if name in ("gh", "glab") and arguments[:1] in (["pr"], ["mr"], ["issue"], ["release"]):
        return CommandStep("run", ANYTHING - {"test"})
    if name in _LINTERS:
        return CommandStep("run", _RUN_AND_EDIT)
    if _runs_tests(name, arguments):
        return CommandStep("test", _RUN, is_one_suite=name in _ONE_SUITE)
    if name in _TASK_RUNNERS and not _HOUSEKEEPING.isdisjoint(arguments[:2]):
        # Maven and Gradle run the tests as a part of building.
        tests = name.startswith(("mvn", "gradle"))
        return CommandStep("run", _RUN_AND_EDIT | {"test"} if tests else _RUN_AND_EDIT)
    return CommandStep(
        "deploy" if "deploy" in name or "deploy" in arguments[:2] else "run", ANYTHING
    )


def _only_reads(name: str, arguments: list[str]) -> bool:
    if name in ("sed", "yq"):
        return not any(re.match(r"-[a-zA-Z]*i|--in-?place", word) for word in arguments)
    if name in ("find", "fd"):
        action = next((at for at, word in enumerate(arguments) if word[:5] in ("-exec", "-x")), -1)
        runs = arguments[action + 1 : action + 2] if action >= 0 else []
        return "-delete" not in arguments and _READERS.issuperset(runs)
    if name == "awk":
        return not any("system" in word or word == "inplace" for word in arguments)
    if name == "curl":
        return not any(map(_REQUEST_BODY, arguments))
    if name == "gh":
        return not {"view", "list", "status", "diff", "checks"}.isdisjoint(arguments[:2])
    if name in _READERS:
        return name != "sort" or "-o" not in arguments
    if arguments in (["--version"], ["--help"]) or "--collect-only" in arguments:
        return True
    return bool(arguments) and arguments[0] in _QUERIES.get(name, ())


def _runs_tests(name: str, arguments: list[str]) -> bool:
    if name in _TEST_RUNNERS or _TEST_TASK(name):
        return True
    if name in _TASK_RUNNERS or name in _SHELLS or name.startswith(("python", "php", "ruby")):
        if {"-c", "-e", "-"}.intersection(arguments[:1]) or _HOUSEKEEPING & {*arguments[:2]}:
            return False
        if name == "make" and "check" in arguments:
            return True
        return any(word in _TEST_RUNNERS or _TEST_TASK(word) for word in arguments[:4])
    return False


def _classify_git(arguments: list[str]) -> CommandStep:
    at = 0
    while at < len(arguments) and arguments[at].startswith("-"):
        at += 2 if arguments[at] in ("-C", "-c") else 1
    verb = arguments[at] if at < len(arguments) else "status"
    if verb in _QUERIES["git"] or "--dry-run" in arguments:
        return _LOOK
    if verb == "commit":
        return CommandStep("commit", _RUN | {"test"})  # in a hook
    if verb == "push":
        return CommandStep("push", _RUN | {"deploy", "send", "test"})
    if verb in _GIT_BOOKKEEPING:
        return CommandStep("look", _RUN)
    if verb in _GIT_COMMITTING:
        return CommandStep("run", _RUN_AND_EDIT | {"commit"})
    return CommandStep("run", _RUN_AND_EDIT)
