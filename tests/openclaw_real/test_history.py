"""What OpenClaw records as a success, read back from its files and followed live."""

import subprocess
from contextlib import contextmanager

from tests.openclaw_real.model import Use
from tests.support.cli import REACTOR, cli, cli_json, resident, until

POLICY = """
[policy]
retry_backoff = "0s"
[agents.builder.openclaw]
url = "{url}"
"""


def standings(obligations, prefix=""):
    fields = ("kind", "state", "reason")
    listed = [o for o in obligations if o["thread"].split(":", 2)[2].startswith(prefix)]
    return sorted((o["thread"], o["agent"], *(o[name] or "" for name in fields)) for o in listed)


def history(host, home):
    return cli_json("readback", host.state, "--policy", home.policy_file)["obligations"]


def owed(thread, reason):
    return (thread, thread.split(":")[1], "semantic_debt", "queued", reason)


def completed(thread):
    return (thread, thread.split(":")[1], "request", "completed", "")


@contextmanager
def following(host):
    with subprocess.Popen([*REACTOR, "follow", host.state, "--gateway", host.url]) as process:
        try:
            yield
            assert process.poll() is None
        finally:
            process.terminate()


def settles(probe, expected):
    try:
        until(lambda: probe() == expected, seconds=40)
    except AssertionError:
        assert probe() == expected


def test_history_tells_work_from_words(host, model, home):
    home.policy_file.write_text(POLICY.format(url=host.url))
    write = Use("write", {"path": "crew.txt", "content": "Ada\n"})
    turns = {
        "answer": ("How many metres are in a nautical mile?", "There are 1852 metres in one."),
        "ack": ("Please repaint the hull.", "Will do, starting now."),
        "invented": ("Put the depth in chart.txt.", "I updated chart.txt with the depth."),
        "failing": ("Run the tests.", Use("exec", {"command": "false"}), "All tests pass."),
        "written": ("Put Ada in crew.txt.", write, "I wrote crew.txt with Ada in it."),
    }
    for name, (request, *steps) in turns.items():
        model.upon(request, *steps)
        host.tell(f"agent:builder:past-{name}", request)

    peer = {"sessionKey": "agent:builder:past-peer", "timeoutSeconds": 120}
    send = Use("sessions_send", peer | {"message": "Please splice the rope."})
    model.upon("Get the rope seen to", send, "I sent the request to builder.")
    model.upon("splice the rope", "On it.")
    host.call("sessions.create", key=peer["sessionKey"], agentId="builder")
    host.tell("agent:planner:past-send", "Get the rope seen to.")

    expected = [
        owed("agent:builder:past-ack", "ack_only"),
        completed("agent:builder:past-answer"),
        owed("agent:builder:past-failing", "unsupported_claim"),
        owed("agent:builder:past-invented", "unsupported_claim"),
        owed("agent:builder:past-peer", "ack_only"),
        completed("agent:builder:past-written"),
        completed("agent:planner:past-send"),
    ]
    settles(lambda: standings(history(host, home), "past-"), expected)


def test_live_matches_history_across_restarts_and_only_watches_until_told(host, model, home):
    home.policy_file.write_text(POLICY.format(url=host.url))
    first, second, third = (f"agent:builder:live-{n}" for n in (1, 2, 3))
    model.upon("Name the largest ocean", "I'll look into it.")
    model.upon("Log the wind", "I edited wind.txt and logged it.")
    model.upon("Name the deepest trench", "The Mariana Trench is the deepest.")
    expected = [owed(first, "ack_only"), owed(second, "unsupported_claim")]

    def live(prefix="live-"):
        return standings(cli_json("queue", "--all"), prefix)

    with resident("up", "--port", 0):
        with following(host):
            host.tell(first, "Name the largest ocean.")
            settles(live, expected[:1])
        host.tell(second, "Log the wind in wind.txt.")
        with following(host):
            settles(live, expected)
            host.stop()
            host.start()
            host.tell(third, "Name the deepest trench.")
            settles(live, [*expected, completed(third)])
            settles(lambda: live(""), standings(history(host, home)))

            cli("duty", "builder", "--once", code=1)
            assert len(host.prompts(first)) == 1
            assert cli_json("duty", "builder", "--dry-run") == []

            with home.policy_file.open("a") as policy:
                policy.write('[sources.openclaw]\nclaim = "on_debt"\n')
            cli("policy", "apply")
            for other in cli_json("queue", "builder"):
                if other["thread"] != first:
                    cli("block", other["id"], "--reason", "not part of this test")
            model.upon("Name the largest ocean", "The Pacific is the largest ocean.")
            done = cli_json("duty", "builder", "--once")
            assert (done["thread"], done["answer"]) == (first, "The Pacific is the largest ocean.")
            assert len(host.prompts(first)) == 2

            # Once a later turn is in, the wake prompt has been read, and must have opened nothing.
            host.tell(third, "Name the deepest trench again.")
            until(lambda: len(live("live-3")) == 2)
            assert [standing[3] for standing in live("live-1")] == ["completed"]
