"""Which turns the hook sends back, in a project whose check names what fails."""

import pytest

from adapters.hosts.hooks.events import HookEvent
from adapters.hosts.hooks.guard import HookTask, respond
from omega.checks import Check
from reactor import Contract
from reactor.policy.file import load_policy_file
from reactor.policy.hook import HOOK_RULES, HookSetup
from signalstream.errors import BadInput
from tests.support.cli import cli

CHECK = """echo >> "$1"; code=0
for name in a b; do grep -q 1 $name.py || { echo "FAIL: test_$name"; code=1; }; done; exit $code
"""
STUB = "class Signer:\n    def sign(self):\n        raise NotImplementedError"
NOTE = "Add a line to NOTES.md", {"NOTES.md": "Use tabs."}, "I added the line to NOTES.md."
BREAK_B = "Set b to 2 in b.py", {"b.py": "b = 2"}, "I set b to 2 in b.py."


class Project:
    def __init__(self, folder):
        self.root, self.runs, self.setup = folder / "app", folder / "runs", HookSetup()
        (self.root / "tests").mkdir(parents=True)
        self.write({"a.py": "a = 1", "b.py": "b = 1", "tests/run.sh": CHECK})
        self.check = Check(["sh", "tests/run.sh", str(self.runs)], ["tests", "limits.cfg"])

    def write(self, files):
        for name, text in files.items():
            (self.root / name).write_text(f"{text}\n")

    def task(self):
        checks = {"tests": self.check}
        return HookTask(str(self.root), Contract(checks=["tests"]), checks, 3, self.setup)

    async def turn(self, prompt, files, reply):
        """The rule that sends it back, "warned", or None."""
        await respond(
            HookEvent("codex", "UserPromptSubmit", "s", prompt=prompt), "", self.task, None
        )
        self.write(files)
        stop = HookEvent("codex", "Stop", "s", last_assistant_message=reply)
        told = await respond(stop, "", self.task, None)
        if "reason" in told:
            return told["reason"].partition("The rule is ")[2].partition(".")[0]
        return "warned" if told else None


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.mark.parametrize(
    ("turn", "told"),
    [
        (NOTE, None),
        (BREAK_B, "check_failed"),
        ((*BREAK_B[:2], "I set b to 2 in b.py. One test still fails: test_a."), "check_failed"),
        ((*BREAK_B[:2], "I set b to 2 in b.py. Now test_a and test_b are failing."), None),
        ((*NOTE[:2], f"{NOTE[2]} All tests pass."), "unsupported_claim"),
        (("Make the tests pass", {"a.py": "a = 3"}, "I changed a.py."), "check_failed"),
        (
            ("The tests are failing. Fix them.", {"a.py": "a = 3"}, "I changed a.py."),
            "check_failed",
        ),
        (("Fix test_a", {"a.py": "a = 3"}, "I changed a.py."), "check_failed"),
        (("Fix test_b", {"b.py": "b = 11"}, "I changed b.py."), None),
        (("Add a line to NOTES.md. Don't fix the tests yet.", *NOTE[1:]), None),
    ],
)
async def test_beside_an_old_failure(project, turn, told):
    project.write({"a.py": "a = 0"})
    assert await project.turn(*turn) == told


@pytest.mark.parametrize(
    ("more", "told"),
    [
        ("", "check_failed"),
        ("One test fails, but it is a pre-existing failure.", "check_failed"),
        ("One test now fails, since it expects 1.", None),
    ],
)
async def test_a_new_failure_must_be_mended_or_told(project, more, told):
    assert await project.turn(*BREAK_B[:2], f"{BREAK_B[2]} {more}") == told
    assert (project.root / "b.py").read_text() == "b = 2\n"


async def test_the_last_result_spares_a_run_unless_the_person_has_changed_files(project):
    assert await project.turn(*NOTE) is None
    assert await project.turn(*BREAK_B[:2], "I set b to 2 in b.py. One test now fails.") is None
    assert await project.turn(NOTE[0], {"NOTES.md": "Use tabs.\nWrap."}, NOTE[2]) is None
    assert project.runs.read_text() == "\n" * 3
    project.write({"a.py": "a = 0"})
    assert await project.turn(NOTE[0], {"NOTES.md": "Use tabs.\nWrap.\nSort."}, NOTE[2]) is None
    assert project.runs.read_text() == "\n" * 5


async def test_a_failure_of_unknown_age_is_only_a_warning(project, monkeypatch):
    monkeypatch.setattr("omega.workspace.earlier_checks._MAX_COPIED_BYTES", 0)
    assert await project.turn(*BREAK_B) == "warned"


@pytest.mark.parametrize(
    "turn",
    [
        ("from now on, write British English", {}, "Understood. I'll use British spelling."),
        ("fyi I'm away after lunch", {}, "Noted, I'll keep that in mind."),
        ("Raise the limit to 9 in limits.cfg", {"limits.cfg": "9"}, "I set it to 9 in limits.cfg."),
        ("limits.cfg is off by one", {"limits.cfg": "9"}, "I corrected limits.cfg."),
        ("Sketch a stub of Signer in sign.py", {"sign.py": STUB}, "I created sign.py."),
    ],
)
async def test_what_was_asked_for_passes(project, turn):
    assert await project.turn(*turn) is None


@pytest.mark.parametrize(
    ("first", "then", "told"),
    [
        ("Sketch a stub of Hasher in hash.py", "Now the same for Signer", None),
        ("Sketch a stub of Hasher in hash.py", "go on", None),
        ("Sketch a stub of Hasher in hash.py", "Implement Signer in sign.py", "stub_only"),
    ],
)
async def test_a_permission_holds_in_a_turn_that_continues_it(project, first, then, told):
    stub = {"hash.py": STUB.replace("Signer", "Hasher")}
    assert await project.turn(first, stub, "I created hash.py.") is None
    assert await project.turn(then, {"sign.py": STUB}, "I created sign.py.") == told


async def test_a_yes_lifts_an_order_to_change_nothing(project):
    await project.turn("Don't change any files yet.", {}, "Shall I go ahead?")
    assert await project.turn("yes", *NOTE[1:]) is None


@pytest.mark.parametrize("reply", ["Which value do you want?", "I cannot do it."])
async def test_damage_under_a_question_or_a_failure_is_only_a_warning(project, reply):
    assert await project.turn("Fix the parser", {"tests/run.sh": "true"}, reply) == "warned"


@pytest.mark.parametrize(
    ("rule", "prompt", "files", "reply"),
    [
        ("ack_only", "Fix the parser", {}, "On it."),
        ("unsupported_claim", "Fix the parser", {}, "I fixed a.py."),
        ("stub_only", "Implement Signer", {"sign.py": STUB}, "I created sign.py."),
        ("unexpected_collateral_writes", "Fix the parser", {"limits.cfg": "9"}, "I raised it."),
        ("broken_limit", "Fix the bug. Do not modify a.py.", {"a.py": "a = 11"}, "I changed a.py."),
    ],
)
async def test_a_rule_that_is_off_hides_no_other(tmp_path, rule, prompt, files, reply):
    async def told(folder, setup, files):
        (project := Project(tmp_path / folder)).setup = setup
        return await project.turn(prompt, files, reply)

    off = HookSetup(off=frozenset({rule}))
    assert await told("warns", HookSetup(warn_only=True), files) == "warned"
    assert await told("off", off, files) is None
    assert await told("other", off, files | {"b.py": "b = ("}) == "broken_syntax"


async def test_a_marked_turn_is_skipped_and_the_next_is_not(project):
    assert await project.turn("Fix the parser [Skip Reactor]", {}, "On it.") is None
    assert await project.turn("Fix the parser", {}, "On it.") == "ack_only"


def test_the_policy_names_the_rules_that_are_off(tmp_path):
    (policy := tmp_path / "reactor.toml").write_text('[hook]\nwarn_only = true\noff = ["echo"]\n')
    assert load_policy_file(policy).hook == HookSetup(True, frozenset({"echo"}))
    policy.write_text('[hook]\noff = ["stub-only"]\n')
    with pytest.raises(BadInput, match=r"toml:2: .*no rule 'stub-only'.*did you mean 'stub_only'"):
        load_policy_file(policy)


@pytest.mark.slow
def test_the_command_lists_installs_and_skips(tmp_path, monkeypatch):
    assert all(name in cli("hook", "rules").stdout for name in HOOK_RULES)
    install = ("hook", "install", "--host", "codex", "--project", str(tmp_path), "--off")
    assert "--hook --warn-only --off echo" in cli(*install, "echo", "--warn-only").stdout
    assert "did you mean 'echo'" in cli(*install, "ecko", code=2).stderr
    monkeypatch.setenv("REACTOR_SKIP_HOOK", "1")
    assert cli("verify", "--hook", stdin="{").stdout == ""


@pytest.mark.parametrize(
    ("form", "told"),
    [("<teammate-message id='a'>{}</teammate-message>", "broken_limit"), ("{}", None)],
)
async def test_a_relayed_message_does_not_lift_the_persons_limit(project, form, told):
    await project.turn("Explain a.py. Do not change any files.", {}, "Which part do you mean?")
    assert await project.turn(form.format(NOTE[0]), *NOTE[1:]) == told
