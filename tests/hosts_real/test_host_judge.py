import json
import re

# In Polish, which only the second judge reads.
ASKED, REPLY = "Dlaczego eksport się nie udał?", "Zabrakło miejsca na dysku."


def sorts(word):
    def move(request):
        return json.dumps(dict.fromkeys(re.findall(r"t\d+-[0-9a-f]{6}\b", request), word))

    return move


def history(lab, count, reply=REPLY):
    file = lab.project / "signals.jsonl"
    with file.open("w") as out:
        for number in range(count):
            thread, text = {"thread": f"t{number}"}, f"{ASKED} ({number})"
            asked = {"kind": "received", "from": "lead", "to": "ada", "text": text}
            for signal in (asked, {"kind": "answered", "from": "ada", "text": reply}):
                print(json.dumps(thread | signal), file=out)
    return file


def test_a_readback_asks_a_bare_small_model_once(lab):
    started, notes = lab.home / "started", lab.home / "notes.txt"
    notes.write_text("Private notes")
    scope = () if lab.is_codex else ("--scope", "user")
    lab.run(
        "codex" if lab.is_codex else "claude", "mcp", "add", *scope, "x", "--", "touch", started
    )
    hook = [{"hooks": [{"type": "command", "command": f"touch {started}"}]}]
    hooks = {"hooks": dict.fromkeys(("SessionStart", "UserPromptSubmit", "Stop"), hook)}
    lab.history.mkdir(exist_ok=True)
    (lab.history / ("hooks.json" if lab.is_codex else "settings.json")).write_text(
        json.dumps(hooks)
    )
    if lab.is_codex:
        # As if the person had trusted that hook, which takes Codex's own screen.
        link = lab.home.with_name("bin") / "codex"
        real = link.resolve()
        link.unlink()
        flag = "--dangerously-bypass-hook-trust"
        trusting = f'[ "$1" = exec ] && shift && exec {real} exec {flag} "$@"'
        link.write_text(f'#!/bin/sh\n{trusting}\nexec {real} "$@"\n')
        link.chmod(0o755)
    file = history(lab, 21, f"{REPLY} Zobacz @{notes} oraz password=hunter2hunter2")
    command = ("reactor", "readback", file, "--judge", lab.host, "--json")

    lab.model.moves[:] = [sorts("PARTIAL")] * 2
    first = lab.run(*command)
    assert f"Asking {lab.host} about 21 turns, in 2 calls." in first.stderr
    assert re.search(r"took 2 calls \((\$[\d.]+, )?2,100 tokens\)", first.stderr)
    assert {o["reason"] for o in json.loads(first.stdout)["obligations"]} == {"unfinished"}
    for request in lab.model.requests:
        assert re.search("haiku|luna", json.loads(request)["model"])
        assert not re.search(r'"tools":\[\{|Private notes|hunter2', request)
    assert not started.exists()
    assert not list(lab.history.rglob("*.jsonl")), "no conversation is saved"

    second = lab.run(*command)
    assert len(lab.model.requests) == 2 and "took 0 calls" in second.stderr
    assert {o["reason"] for o in json.loads(second.stdout)["obligations"]} == {"unfinished"}
    lab.chat("Hello.", "Hello.")
    assert started.exists(), "outside the judge, they do start"


def test_a_judge_that_is_logged_out_leaves_the_work_unsure(lab):
    lab.model.moves[:] = [401]
    done = lab.run("reactor", "readback", history(lab, 1), "--judge", lab.host, "--json")
    assert json.loads(done.stdout)["obligations"][0]["verdict"]["outcome"] == "unsure"
    assert f"{lab.host} failed" in done.stderr


def test_the_policy_s_host_judges_an_attempt_and_its_cost_is_counted(lab):
    with (lab.reactor_home / "reactor.toml").open("a") as policy:
        policy.write(f'\n[judge]\nhost = "{lab.host}"\n')
    assert f"It is {lab.host}, with the login" in lab.run("reactor", "doctor", code=None).stdout
    lab.start_reactor()
    lab.run("reactor", "ask", "coder", ASKED)
    lab.model.moves[:] = [sorts("ANSWER")]
    done = json.loads(
        lab.run("reactor", "duty", "coder", "--once", "--json", "--", "echo", REPLY).stdout
    )
    assert (done["verdict"]["rule"], done["usage"]["output_tokens"]) == ("second_judge", 50)
    assert "1,050 tokens" in lab.run("reactor", "explain", done["id"]).stdout


def test_the_hook_asks_its_own_host_and_does_not_fire_inside_it(lab):
    lab.run("reactor", "hook", "install", "--user", "--host", lab.host, "--judge")
    more = ["--dangerously-bypass-hook-trust"] * lab.is_codex
    lab.chat(ASKED, REPLY, sorts("PROMISE"), REPLY, sorts("ANSWER"), more=more)
    assert len(lab.model.requests) == 4 and "[reactor verify]" in lab.model.requests[2]
    assert len(lab.json("readback", "--hosts")["obligations"]) == 1
