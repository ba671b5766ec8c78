import csv
import io
import json
import subprocess

import duckdb

from reactor.health.queries import QUERIES
from tests.support.cli import REACTOR, cli, cli_json, json_lines, resident, until
from tests.support.signals import asked, replied


def test_the_names_are_listed_with_no_reactor():
    assert [query["name"] for query in cli_json("sql")] == list(QUERIES)
    assert "debts" in cli("sql", "debt", code=2).stderr


def test_each_format(tmp_path):
    query = """SELECT '=1+1' AS "@é", -2 AS n, sum(attempts) AS s, min(opened_at) AS at,
        NULL::DATE AS day FROM obligations; -- and a comment"""
    with resident("up", "--port", 0):
        cli("emit", "-", stdin=json_lines(asked("m", "Fix\x1b[2J it"), replied("m", "On it.")))
        assert "debt: ack_only  Fix\\x1b[2J it" in cli("health").stdout
        header, row = csv.reader(io.StringIO(cli("sql", query, "--format", "csv").stdout))
        assert (header[0], row[:3], row[4]) == ("'@é", ["'=1+1", "-2", "0"], "")
        cli("sql", query, "--output", parquet := tmp_path / "rows.parquet")
        assert "--force" in cli("sql", query, "--output", parquet, code=2).stderr
        cli("sql", "debts", "--output", debts := tmp_path / "debts.json")
    assert [debt["reason"] for debt in json.loads(debts.read_text())] == ["ack_only"]
    rows = duckdb.connect().read_parquet(str(parquet))
    assert rows.fetchall()[0][:3] == ("=1+1", -2, 0)
    assert [kind.id for kind in rows.types] == [
        *("varchar", "integer", "decimal", "timestamp with time zone", "date")
    ]


def test_the_dead_alarm_across_a_restart_and_the_rest_do_not(home, tmp_path):
    home.policy_file.write_text('[health]\ngone_after = "2s"')
    for name in ("kept", "killed"):
        (tmp_path / name).mkdir()

    def states(name):
        return sorted(row["state"] for row in cli_json("sql", name))

    mcp = [*REACTOR, "mcp", "--agent", "helper"]
    with (
        resident("up", "--port", 0),
        subprocess.Popen(mcp, stdin=subprocess.PIPE),
        resident("follow", tmp_path / "kept"),
        resident("follow", tmp_path / "killed") as follower,
        resident("duty", "coder", "--", "true") as loop,
    ):
        until(lambda: states("duty_state") == ["idle", "idle"])
        follower.kill()
        loop.kill()
        until(lambda: states("duty_state") == ["gone", "idle"])
        until(lambda: states("followers") == ["following", "gone"])
    with resident("up", "--port", 0):
        health = cli_json("health", code=1)
        assert [each["path"] for each in health["followers"]] == [str(tmp_path / "killed")]
        assert [each["agent"] for each in health["loops"]] == ["coder"]
        assert (len(health["reasons"]), health["sequence"]) == (2, 1)
        assert cli("health", "--forget-gone").stdout.startswith("ok: ")
