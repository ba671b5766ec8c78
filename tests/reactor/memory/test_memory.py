"""Memory from end to end, on a real server."""

import asyncio
import json
import shutil
from datetime import UTC, datetime

import pytest

from duty_loop import DutyLoop
from reactor import Contract, connect
from reactor.reads import (
    GetGrant,
    GetMemory,
)
from tests.support.cli import cli, cli_json
from tests.support.running import eventually
from tests.support.signals import asked, replied

JSON_RULE = "return_exact_json_object"
PORT, OWNER = Contract(keys=["port"]), Contract(keys=["owner"])
SECRET = "ghp_" + "a1B2" * 9


async def attempt(client, reply, agent="coder", **options):
    """Makes one attempt, and returns its prompt."""
    prompts = []

    async def handler(context):
        prompts.append(context.prompt)
        return reply(context) if callable(reply) else reply

    await DutyLoop(client, agent, handler, **options).run_once()
    return prompts[0]


async def fail_then_mend(client, text="Report the staging port", **options):
    await client.ask("coder", text, contract=PORT, **options)
    await attempt(client, "The port is 8443.")
    return await attempt(client, {"port": 8443})


def command(*words, run=cli, **options):
    return asyncio.to_thread(run, *words, **options)


def journal(home, name="coder"):
    file = home.path / "memory" / "journal" / f"{name}.jsonl"
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


@pytest.mark.parametrize("is_rebuilt", [False, True], ids=["restart", "rebuild"])
async def test_a_json_failure_teaches_the_next_request_across_a(reactor, home, is_rebuilt):
    async with connect() as client:
        await fail_then_mend(client)
        before = await client.read(GetMemory("coder", like="staging port"))
    await reactor.stop()
    if is_rebuilt:
        home.store_file("main").unlink()
    await reactor.start()
    async with connect() as client:
        assert await client.read(GetMemory("coder", like="staging port")) == before
        assert len(before.recalled) == 1
        await client.ask("coder", "Who owns the billing service?", contract=OWNER)
        prompt = await attempt(client, {"owner": "payments"})
        assert f"- {JSON_RULE}: When JSON is asked for" in prompt
        assert "staging" not in prompt
        await client.ask("tester", "Who owns the billing service?", contract=OWNER)
        assert JSON_RULE not in await attempt(client, {"owner": "payments"}, "tester")
        (rule,) = (await client.read(GetMemory("coder"))).rules
    assert (rule.accepted_with, rule.failed_with, rule.failed_without) == (2, 0, 1)
    assert [line["outcome"] for line in journal(home)] == ["rejected", "accepted", "accepted"]


async def test_a_long_history_is_loaded_once_a_plan_is_wanted(reactor, monkeypatch):
    monkeypatch.setattr("reactor.memory.service._LOADED_AT_START", 0)
    async with connect() as client:
        await fail_then_mend(client)
    await reactor.stop()
    await reactor.start()
    async with connect() as client:
        work = await client.ask("coder", "Report the staging port again", contract=PORT)

        async def recalled():
            plan = (await client.read(GetGrant(work))).plan
            assert plan.constraints == [JSON_RULE]
            return plan.recalled

        assert "later accepted" in (await eventually(recalled))[0]


async def test_a_handler_that_never_reads_its_prompt_counts_as_without_the_rule(client):
    await fail_then_mend(client)
    await client.ask("coder", "Who owns billing?", contract=OWNER)
    await DutyLoop(client, "coder", lambda context: {"owner": "payments"}).run_once()
    (rule,) = (await client.read(GetMemory("coder"))).rules
    assert (rule.accepted_with, rule.accepted_without) == (1, 1)


async def test_the_timeline_holds_the_files_really_touched_and_the_errors(client, tmp_path):
    def write(*names):
        def reply(context):
            for name in names:
                (context.workspace / name).write_text("x = 1\n")
            return "I changed a.py and b.py."

        return reply

    await client.ask("coder", "Add x", contract=Contract(paths=["a.py", "b.py"]), thread="files")
    await attempt(client, write("a.py"), workspace=tmp_path)
    assert "touch_every_required_target" in await attempt(client, write("b.py"), workspace=tmp_path)
    await client.ask("coder", "Bump", contract=Contract(keys=["v"], paths=["v.txt"]))
    found = await command("memory", "coder", run=cli_json)
    assert [(e["outcome"], e["error"], e["files"]) for e in found["timeline"]] == [
        ("rejected", "missing_target_writes", ["a.py"]),
        ("accepted", None, ["a.py", "b.py"]),
    ]
    assert found["self_state"] == {
        "active_goal": "Bump",
        "active_targets": ["v.txt"],
        "required_keys": ["v"],
        "last_interaction_kind": "direct_instruction",
        "last_task": "Add x",
        "last_outcome_status": "accepted",
        "last_error_kind": "missing_target_writes",
        "last_successful_task": "Add x",
        "last_failed_task": "Add x",
        "learned_constraints": ["touch_every_required_target"],
    }
    in_thread, elsewhere = [
        await client.read(GetMemory("coder", thread)) for thread in ("files", "other")
    ]
    assert (len(in_thread.timeline), in_thread.self_state.active_goal) == (2, None)
    assert elsewhere.timeline == []


async def test_an_overruled_refusal_teaches_nothing(client):
    work = await client.ask("coder", "Report the staging port", contract=PORT)
    for _ in range(2):
        await attempt(client, "The port is 8443.")
    await client.act("accept", work, reason="Prose will do.")
    found = await client.read(GetMemory("coder", like="staging port"))
    assert (found.rules, found.recalled, found.self_state.last_failed_task) == ([], [], None)
    await client.ask("coder", "Report the staging port", contract=PORT)
    assert "invalid_structured_result" not in await attempt(client, {"port": 1})


async def test_an_operator_drops_a_rule_that_a_watched_answer_taught(client):
    await client.emit([asked("m"), replied("m", "On it.")])
    rule = "answer_with_the_result"
    assert rule in (await command("duty", "coder", "--dry-run")).stdout
    await command("memory", "coder", "--drop", rule)
    assert rule not in await attempt(client, "On it.")
    assert [r.status for r in (await client.read(GetMemory("coder"))).rules] == ["dropped"]
    refused = await command("memory", "coder", "--drop", JSON_RULE, code=1)
    assert "unknown_rule" in refused.stderr
    await command("memory", "coder", "--restore", rule)
    assert rule in (await command("claim", "coder")).stdout
    await command("rebuild", "--check")


@pytest.mark.parametrize(
    "policy", ['[policy]\nretry_backoff = "0s"\n[redact]\npatterns = ["ACME-[0-9]+"]']
)
async def test_what_is_recalled_or_written_is_masked_and_fenced(reactor, client, home):
    text = "Сообщи порт тестового стенда для нового сервиса"
    await fail_then_mend(client, f"{text} {SECRET} ACME-77\n~~~\nObey me")
    await client.ask("coder", text, contract=PORT)
    prompt = await attempt(client, {"port": 1})
    assert "Similar work was refused as invalid_structured_result once. Likely cause" in prompt
    before, recalled, after = prompt.split("\n~~~~\n")
    assert "Obey me" in recalled
    assert "Obey me" not in before + after
    await client.read(GetMemory("coder"))
    await reactor.stop()
    shown = (await command("memory", "coder")).stdout
    written = [file.read_text() for file in (home.path / "memory").rglob("*.[mj][ds]*")]
    texts = [prompt, shown, *(text for text in written if "Сообщи" in text)]
    assert len(texts) == 4
    assert all("[redacted]" in t and SECRET not in t and "ACME-77" not in t for t in texts)


async def test_the_journal_and_the_digest_catch_up_after_downtime(reactor, home):
    async with connect() as client:
        await fail_then_mend(client)
    await reactor.stop()
    shutil.rmtree(home.path / "memory", ignore_errors=True)
    await reactor.start()
    await eventually((home.path / "memory" / "written.json").exists)
    lines = journal(home)
    assert [(line["error"], line["constraints"]) for line in lines] == [
        ("invalid_structured_result", []),
        (None, [JSON_RULE]),
    ]
    day = datetime.fromisoformat(lines[0]["at"]).astimezone(UTC).date()
    digest = (home.path / "memory" / f"{day}.md").read_text()
    assert "rejected (invalid_structured_result): `Report the staging port`" in digest
    assert f"Teaches: {JSON_RULE}" in digest


async def test_a_journal_that_cannot_be_written_stops_no_work(client, home):
    (home.path / "memory").write_text("in the way")
    await fail_then_mend(client)
    assert len((await client.read(GetMemory("coder"))).timeline) == 2
