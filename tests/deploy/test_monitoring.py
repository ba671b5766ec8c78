import json
import re
import shutil
import subprocess
from contextlib import contextmanager, suppress

import httpx
import pytest
import yaml

from tests.deploy.servers import SHIPPED, free_ports
from tests.support.cli import cli, json_lines, resident, until
from tests.support.programs import program

pytestmark = pytest.mark.slow

PROMETHEUS = SHIPPED.parent / "prometheus"
RULES = yaml.safe_load((PROMETHEUS / "alerts.yml").read_text())["groups"][0]["rules"]
DASHBOARD = json.loads((SHIPPED.parent / "grafana" / "dashboard.json").read_text())
HEALTH = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]


def promtool(*words):
    command = [program("promtool", "prometheus"), *words]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_fires_when_it_should_and_only_then():
    promtool("check", "rules", PROMETHEUS / "alerts.yml")
    promtool("test", "rules", PROMETHEUS / "alerts.test.yml")
    tests = yaml.safe_load((PROMETHEUS / "alerts.test.yml").read_text())["tests"]
    assert {t["alert_rule_test"][0]["alertname"] for t in tests} == {r["alert"] for r in RULES}


@contextmanager
def scraping(target, token, folder):
    """Prometheus with the shipped settings, but for the target's port and a quicker pace."""
    shutil.copytree(PROMETHEUS, folder)
    shutil.copy(token, folder / "reactor.token")
    config, address = folder / "prometheus.yml", f"127.0.0.1:{free_ports(1)[0]}"
    config.write_text(config.read_text().replace("127.0.0.1:7326", target).replace("15s", "1s"))
    promtool("check", "config", config)
    command = [program("prometheus"), f"--config.file={config}", f"--web.listen-address={address}"]
    with (
        subprocess.Popen([*command, f"--storage.tsdb.path={folder / 'data'}"]) as server,
        httpx.Client(base_url=f"http://{address}/api/v1", trust_env=False) as api,
    ):
        try:
            yield api
        finally:
            server.kill()


def query(api, expression):
    reply = api.get("/query", params={"query": expression})
    assert reply.status_code != 400, (expression, reply.text)
    return reply.raise_for_status().json()["data"]["result"]


def has(api, expression):
    with suppress(httpx.HTTPError):
        return query(api, expression)


def test_a_real_scrape_feeds_every_alert_and_panel(home, tmp_path):
    program("prometheus")
    asked = {"kind": "received", "from": "lead", "to": "coder", "text": "What is 6 times 7?"}
    answer = {"kind": "answered", "from": "coder", "to": "lead"}
    signals = [asked | {"thread": thread} for thread in "abc"]
    signals += [answer | {"thread": "a", "text": "42"}, answer | {"thread": "b", "text": "On it!"}]
    (tmp_path / "empty.jsonl").touch()
    with resident("up", "--port", "0") as up:
        target = up.started["web"].removeprefix("http://")
        with (
            scraping(target, home.path / "token", tmp_path / "prometheus") as api,
            resident("duty", "helper", "--", "cat"),
            resident("follow", tmp_path / "empty.jsonl"),
        ):
            cli("emit", "-", stdin=json_lines(*signals))
            until(lambda: has(api, "count_over_time(reactor_rejections_total[1m]) > 1"), 40)
            _check_queries(api, target)


def _check_queries(api, target):
    assert query(api, 'reactor_open_obligations{kind="semantic_debt"}')[0]["value"][1] == "1"
    variables = [variable["query"] for variable in DASHBOARD["templating"]["list"]]
    everything = " ".join([*HEALTH, *variables, *(rule["expr"] for rule in RULES)])
    for name, selector in re.findall(r"\b(reactor_\w+)(\{.*?\})?", everything):
        series = until(lambda name=name: query(api, name))
        assert set(re.findall(r'(\w+)[=!]~?"', selector)) <= set(series[0]["metric"]), name
    assert query(api, 'reactor_followers{state="gone"}')[0]["value"][1] == "0"
    for expression in HEALTH:
        for name, value in {"$instance": target, "$agent": ".*", "$__rate_interval": "1m"}.items():
            expression = expression.replace(name, value)
        until(lambda expression=expression: query(api, expression))
    [group] = api.get("/rules").json()["data"]["groups"]
    assert [rule["health"] for rule in group["rules"]] == ["ok"] * len(RULES)
