"""What can be checked with no Docker engine."""

import json
import re
import shutil
import subprocess
import tomllib
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from adapters.cli.dispatch import parse_command
from tests.deploy.servers import SHIPPED, Server, free_ports
from tests.support.cli import resident
from tests.support.programs import program

pytestmark = pytest.mark.slow

ROOT = SHIPPED.parents[1]


@pytest.fixture
def deploy(tmp_path):
    local = shutil.ignore_patterns(".env*", "secrets*")
    return Path(shutil.copytree(SHIPPED.parent, tmp_path / "deploy", ignore=local))


def compose_config(deploy, name):
    command = [program("docker-compose"), "-f", name, "config"]
    return subprocess.run(command, cwd=deploy, capture_output=True, text=True)


def services_of(deploy, name):
    done = compose_config(deploy, name)
    assert done.returncode == 0, done.stderr
    return yaml.safe_load(done.stdout)["services"]


def test_the_image_gets_the_whole_program_and_is_not_root():
    lines = (ROOT / "deploy/Dockerfile").read_text().splitlines()
    steps = [line.split(maxsplit=1) for line in lines if re.match("[A-Z]+ ", line)]
    copied = {name for step, words in steps if step == "COPY" for name in words.split()[:-1]}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    assert set(project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]) < copied
    assert all((ROOT / name).exists() for name in copied)
    assert int(dict(steps)["USER"].partition(":")[0]) > 0
    name, *words = json.loads(dict(steps)["CMD"])
    assert parse_command(name, words)[1].port == int(dict(steps)["EXPOSE"])


def test_one_node(deploy):
    [service] = services_of(deploy, "compose.yaml").values()
    name, *words = service["command"]
    assert parse_command(name, words)[1].allow_host == ["reactor"]
    assert all("127.0.0.1" in str(port) for port in service["ports"])


def test_the_cluster_needs_its_secrets_and_its_settings_run(deploy, tmp_path, monkeypatch):
    program("openssl")
    assert "make-secrets.sh" in compose_config(deploy, "compose.cluster.yaml").stderr
    subprocess.run([deploy / "make-secrets.sh"], check=True)
    passwords = (deploy / ".env").read_text()
    subprocess.run([deploy / "make-secrets.sh"], check=True)
    assert (deploy / ".env").read_text() == passwords
    assert not any((deploy / name).stat().st_mode & 0o077 for name in (".env", "secrets"))

    services = services_of(deploy, "compose.cluster.yaml")
    nodes = [name for name in services if name.startswith("nats-")]
    addresses = [f"{node}:{port}" for node in nodes for port in (4222, 6222)]
    places = {a: f"127.0.0.1:{p}" for a, p in zip(addresses, free_ports(6), strict=True)}

    def on_loopback(name):
        text = json.dumps(services[name]["environment"]).replace("0.0.0.0", name)
        folders = {"/run/secrets": str(deploy / "secrets"), '"/data"': f'"{tmp_path / name}"'}
        for inside, here in (places | folders).items():
            text = text.replace(inside, here)
        assert not re.search(r"nats-\d:", text)
        return json.loads(text)

    with ExitStack() as stack:
        for node in nodes:
            server = Server(SHIPPED / "cluster.conf", tmp_path / f"{node}.log", on_loopback(node))
            stack.callback(server.kill)
            server.start()
        for variable, value in on_loopback("reactor-1").items():
            monkeypatch.setenv(variable, value)
        command = [*services["reactor-1"]["command"], "--host", "127.0.0.1", "--port", "0"]
        with resident(*command) as up:
            assert up.started["nats"].count("tls://") == 3
