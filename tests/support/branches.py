"""Work that has run on a branch, for the tests of what shows it."""

from duty_loop import DutyLoop
from reactor import Contract

SECRET = "ghp_" + "a1B2c3" * 6


async def edited_on_a_branch(client, workspace, line):
    """Its one attempt adds the line and a secret to `notes.txt`, and fails the check `ready`."""
    workspace.mkdir()
    (workspace / "notes.txt").write_text("old line\n")
    policy = workspace.with_suffix(".toml")
    policy.write_text('[checks]\nready = ["test", "-e", "ready"]\n')

    async def edit(context):
        (context.workspace / "notes.txt").write_text(f"{line}\nuse {SECRET}\n")
        return "I edited the notes."

    contract = Contract(paths=["notes.txt"], checks=["ready"])
    opened = await client.ask("coder", "Edit the notes", contract=contract)
    await DutyLoop(client, "coder", edit, workspace=workspace, policy=policy).run_once()
    return opened
