"""Finding and fetching the server, with the real apt and a repository in a temporary folder."""

import hashlib
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from signalstream.errors import ReactorError
from signalstream.server import binary, find_server

needs_apt = pytest.mark.skipif(not shutil.which("apt-get"), reason="needs apt")
CONTROL = "Package: nats-server\nVersion: 2.9.10\nArchitecture: all\n"


def program(path, says="nats-server: v2.9.10"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\necho '{says}'\n")
    path.chmod(0o755)
    return path


@pytest.fixture(autouse=True)
def bare_system(tmp_path, monkeypatch):
    """A Debian with no server, no package lists and no sources."""
    for folder in "bin", "etc/apt.conf.d", "etc/preferences.d", "lists/partial":
        (tmp_path / folder).mkdir(parents=True)
    for tool in "apt-get", "dpkg", "dpkg-deb", "tar", "rm":
        if found := shutil.which(tool):
            (tmp_path / "bin" / tool).symlink_to(found)
    (tmp_path / "apt.conf").write_text(
        f'Dir::Etc "{tmp_path}/etc"; Dir::State::lists "{tmp_path}/lists";\n'
        f'Dir::State::status "/dev/null"; Dir::Cache "{tmp_path}";\n'
        f'APT::Update::Post-Invoke {{ ": > {tmp_path}/hook-ran"; }};\n'
    )
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "caché 'x' $y"))
    monkeypatch.setattr(binary, "_SYSTEM_FOLDER", str(tmp_path / "sbin"))
    monkeypatch.setattr(binary, "_system_names", lambda: ["linuxmint", "ubuntu"])


def publish(folder, trusted):
    program(folder / "package/usr/sbin/nats-server")
    (folder / "package/DEBIAN").mkdir(mode=0o755)
    (folder / "package/DEBIAN/control").write_text(CONTROL)
    subprocess.run(["dpkg-deb", "--build", "package", "n.deb"], cwd=folder, check=True)
    content = (folder / "n.deb").read_bytes()
    digest = hashlib.sha256(content).hexdigest()
    index = f"{CONTROL}Filename: ./n.deb\nSize: {len(content)}\nSHA256: {digest}\n"
    (folder / "Packages").write_text(index)
    trust = "[trusted=yes]" if trusted else ""
    (folder / "etc/sources.list").write_text(f"deb {trust} copy:{folder} ./\n")


def test_path_comes_before_the_system_folder(tmp_path):
    system = program(tmp_path / "sbin/nats-server")
    assert find_server(pytest.fail) == system
    on_path = program(tmp_path / "bin/nats-server")
    assert find_server(pytest.fail) == on_path


@needs_apt
def test_rivals_share_one_fetch_that_leaves_the_system_alone(tmp_path):
    publish(tmp_path, trusted=True)
    told = []
    with ThreadPoolExecutor() as pool:
        (found,) = set(pool.map(find_server, [told.append] * 3))
    assert binary.read_version(found) == (2, 9, 10)
    assert sum(f"to {found}" in message for message in told) == 1
    assert find_server(pytest.fail) == found
    assert {path.name for path in found.parent.iterdir()} <= {"nats-server", "fetch.lock"}
    assert [path.name for path in (tmp_path / "lists").iterdir()] == ["partial"]
    assert not (tmp_path / "hook-ran").exists()


@needs_apt
def test_an_unsigned_repository_is_refused(tmp_path):
    publish(tmp_path, trusted=False)
    with pytest.raises(ReactorError, match=r"(?s)Release file.*sudo apt-get install nats-server"):
        find_server(print)


@pytest.mark.parametrize(
    ("names", "command"),
    [(["darwin"], "brew install"), (["manjaro", "arch"], "pacman -S"), (["other"], "conda-forge")],
)
def test_other_systems_get_their_install_command(names, command, monkeypatch):
    monkeypatch.setattr(binary, "_system_names", lambda: names)
    with pytest.raises(ReactorError, match=f"{command} nats-server"):
        find_server(pytest.fail)


@pytest.mark.parametrize(
    ("says", "cause"), [("nats-server: v2.7.4", r"2\.9 or later"), ("hello", "does not run.*hello")]
)
def test_an_old_or_foreign_program_is_refused(says, cause, tmp_path):
    with pytest.raises(ReactorError, match=cause):
        binary.read_version(program(tmp_path / "other", says))


def test_the_module_prints_the_path(tmp_path):
    path = program(tmp_path / "bin/nats-server")
    printed = subprocess.check_output([sys.executable, "-m", "signalstream.server"], text=True)
    assert printed == f"{path}\n"
