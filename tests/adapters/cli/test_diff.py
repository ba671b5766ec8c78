"""`reactor diff`, and what `explain` says of branches. The command runs in this process."""

import asyncio
import shutil
import subprocess

import pytest

from adapters.cli.dispatch import parse_command
from duty_loop import DutyLoop
from reactor import Contract
from signalstream.errors import BadInput
from tests.support.branches import SECRET, edited_on_a_branch


@pytest.fixture
def policy():
    return '[policy]\nretry_backoff = "0s"\n[checks]\nready = ["test", "-e", "ready"]\n'


@pytest.fixture
def workspace(tmp_path):
    (folder := tmp_path / "project").mkdir()
    (folder / "a.txt").write_bytes(b"caf\xe9\r\n")
    return folder


@pytest.fixture
def printed(capsysbinary):
    async def run(name, *words):
        capsysbinary.readouterr()
        command, arguments = parse_command(name, list(words))
        assert await asyncio.to_thread(command.run, arguments) == 0
        return capsysbinary.readouterr().out

    return run


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}


async def test_git_applies_each_attempts_diff_to_the_byte(client, workspace, tmp_path, printed):
    first = {"a.txt": b"th\xe9\r\n\x1b[2J", "b c.bin": b"\0\1\xff"}
    opened = await client.ask("coder", "Edit", contract=Contract(paths=["a.txt"], checks=["ready"]))
    with pytest.raises(BadInput, match="No attempt has been made"):
        await printed("diff", opened)
    original = shutil.copytree(workspace, tmp_path / "original")
    for files in (first, {"ready": b"yes\n"}):

        async def edit(context, files=files):
            for name, content in files.items():
                (context.workspace / name).write_bytes(content)
            return "I edited it."

        await DutyLoop(client, "coder", edit, workspace=workspace).run_once()
    for words, wanted in ((["--attempt", "1"], first), ([], first | {"ready": b"yes\n"})):
        copy = shutil.copytree(original, tmp_path / f"copy{len(words)}")
        diff = await printed("diff", opened[:8], *words)
        subprocess.run(["git", "apply"], input=diff, cwd=copy, check=True)
        assert contents(copy) == wanted
    with pytest.raises(BadInput, match=r"no attempt 3: .* has had 2 attempts"):
        await printed("diff", opened, "--attempt", "3")


async def test_a_terminal_gets_no_controls_and_explain_no_secret(
    client, tmp_path, printed, monkeypatch
):
    opened = await edited_on_a_branch(client, tmp_path / "notes", "\x1b[2J\u202e")
    monkeypatch.setattr("adapters.cli.commands.diff.is_terminal", lambda _: True)
    diff, story = await printed("diff", opened), await printed("explain", opened)
    assert all(rb"+\x1b[2J\u202e" in text and b"\x1b" not in text for text in (diff, story))
    assert SECRET.encode() in diff and SECRET.encode() not in story
    assert b"ready failed, with exit code 1" in story


async def test_explain_names_the_branch_on_which_work_waits(client, workspace, printed):
    async def edit_beside_the_user(context):
        (context.workspace / "a.txt").write_text("the agent's\n")
        (workspace / "a.txt").write_text("the user's\n")
        return "I edited it."

    for words in ("init", "add .", "-c user.name=u -c user.email=u@localhost commit -m Start"):
        subprocess.run(["git", *words.split()], cwd=workspace, check=True)
    opened = await client.ask("coder", "Edit", contract=Contract(paths=["a.txt"]))
    await DutyLoop(client, "coder", edit_beside_the_user, workspace=workspace).run_once()
    story = (await printed("explain", opened)).decode()
    assert f"It waits on reactor/{opened[:12]}" in story and "changes to 'a.txt'" in story
    (workspace / "a.txt").write_bytes(b"caf\xe9\r\n")
    await DutyLoop(client, "coder", edit_beside_the_user, workspace=workspace).run_once()
    story = (await printed("explain", opened)).decode()
    assert "landed in the workspace" in story and "It waits" not in story


async def test_work_in_place_says_why_it_has_no_diff(client, workspace, printed):
    async def edit(context):
        (context.workspace / "a.txt").write_text("new\n")
        return "I edited it."

    opened = await client.ask("coder", "Edit a.txt and commit.", contract=Contract(paths=["a.txt"]))
    await DutyLoop(client, "coder", edit, workspace=workspace).run_once()
    why = "because the workspace is in no git repository"
    assert why in (await printed("explain", opened)).decode()
    with pytest.raises(BadInput, match=f"ran in place, {why}"):
        await printed("diff", opened)
