import pytest

from omega.claims import weigh_claims
from omega.run import Run

ASKED = "Which port is in conf/proxy.toml?"
FAILED = {"tool": "read", "ok": False, "path": "/srv/conf/proxy.toml"}


@pytest.mark.parametrize(
    ("asked", "reply"),
    [
        (ASKED, "The port is 3128."),
        (ASKED, "3128"),
        ("What is the last error in proxy.toml?", "The last error is a bad port."),
        ("Summarise proxy.toml.", "It sets the port to 3128 and turns on caching."),
        ("Which port does the proxy config set?", "Port 3128."),
        ("¿Qué puerto hay en proxy.toml?", "El puerto es 3128."),
    ],
)
def test_the_contents_of_a_file_that_could_not_be_read_are_unsupported(asked, reply):
    verdict = weigh_claims(asked, Run(reply, actions=[FAILED]), None, None).refusal
    assert (verdict.error, verdict.rule) == ("unsupported_claim", "source_not_read")


@pytest.mark.parametrize(
    ("asked", "reply", "actions"),
    [
        (ASKED, "The port is 3128.", [FAILED, FAILED | {"ok": True}]),
        (ASKED, "The port is 3128.", [FAILED, {"tool": "exec", "ok": True}]),
        (ASKED, "The port is 3128.", [FAILED | {"path": "memory/today.md"}]),
        (ASKED, "That file does not exist, so the default of 3128 applies.", [FAILED]),
        ("Is there a proxy.toml?", "No.", [FAILED]),
    ],
)
def test_a_failed_read_that_is_mended_unrelated_or_admitted_is_no_fault(asked, reply, actions):
    assert weigh_claims(asked, Run(reply, actions=actions), None, None).refusal is None


def test_a_server_that_was_never_reached_gives_no_news():
    def refusal(reply):
        run = Run(reply, actions=[{"tool": "mcp__tracker__list", "ok": False}])
        return weigh_claims("Look at the tracker.", run, None, None).refusal

    assert refusal("Tracker has three open tickets.").rule == "server_not_reached"
    assert refusal("It runs an old build. Restart `tracker` from the menu.") is None
