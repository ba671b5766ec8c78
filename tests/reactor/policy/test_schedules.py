import subprocess
import sys

import pytest

from reactor.policy.file import load_policy_file
from reactor.policy.terms import read_policy
from signalstream.errors import BadInput

GOOD = """[policy]
agents = ["coder"]
[schedules.nightly]
cron = "0 3 * * *"
timezone = "Europe/Berlin"
agent = "coder"
text = "Tidy up."
contract = { checks = ["tests"] }
[checks]
tests = ["true"]
"""


def load(home, text):
    home.policy_file.write_text(text)
    return load_policy_file(home.policy_file).policy


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("0 3 * * *", "0 0 3 * * *", 4, "has 6; write minute, hour"),
        ("0 3 * * *", "0 24 * * *", 4, "'24' is no hour; write a number from 0 to 23"),
        ("0 3 * * *", "0 3 * * 8", 4, "'8' is no weekday"),
        ("0 3 * * *", "0 3 L * *", 4, "'l' is no day"),
        ("0 3 * * *", "0, 3 * * *", 4, "'' is no minute"),
        ("0 3 * * *", "0 22-2 * * *", 4, "like 22-23,0-2"),
        ("0 3 * * *", "*/90 * * * *", 4, "a step from 1 to 60"),
        ("0 3 * * *", "*/0 * * * *", 4, "a step from 1 to 60"),
        ("0 3 * * *", "0 3 30 feb *", 4, "never comes"),
        ("0 3 * * *", "@reboot", 4, "use one of @hourly"),
        ('"0 3 * * *"', "3", 4, "in quotes"),
        ("Europe/Berlin", "berlin", 5, "did you mean 'Europe/Berlin'"),
        ("Europe/Berlin", "../x", 5, "an IANA name"),
        ("Europe/Berlin", "Europe", 5, "no time zone"),
        ("timezone", "time_zone", 5, "timezone"),
        ('agent = "coder"', 'agent = "codr"', 6, "coder"),
        ('agent = "coder"', "", 3, "has no `agent`"),
        ("Tidy up.", " ", 7, "what the agent is asked"),
        ('["tests"]', '["test"]', 8, "no check called 'test'"),
        (".nightly", "", 4, "under [schedules.NAME]"),
    ],
)
def test_a_bad_schedule_is_refused_with_its_line_and_a_remedy(home, old, new, line, said):
    with pytest.raises(BadInput) as refusal:
        load(home, GOOD.replace(old, new))
    assert f"reactor.toml:{line}: schedules." in str(refusal.value)
    assert said in str(refusal.value)


def test_it_is_logged_masked_and_only_under_the_rules_that_know_it(home):
    policy = load(home, GOOD.replace("Tidy up.", "Use ACME-7.") + "[redact]\npatterns = ['ACME-.']")
    tables = policy.as_tables()
    assert tables["schedules"]["nightly"]["text"] == "Use [redacted]."
    assert read_policy(tables, 4) == policy
    with pytest.raises(BadInput, match="version 4"):
        read_policy(tables, 3)


@pytest.mark.slow
def test_neither_reading_a_schedule_nor_importing_its_users_loads_apscheduler(home):
    load(home, GOOD)
    code = (
        "import sys, pathlib, duty_loop.loop, reactor.service.run, reactor.policy.file as file;"
        "file.load_policy_file(pathlib.Path(sys.argv[1])); sys.exit('apscheduler' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, home.policy_file]).returncode == 0
