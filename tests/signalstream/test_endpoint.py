import ssl
import subprocess
import sys
import traceback
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.pretty import pretty_repr

from signalstream.endpoint import Endpoint, load_endpoint, save_endpoint
from signalstream.errors import BadInput

LOCAL = ["nats://localhost:4222"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("localhost", {"servers": LOCAL}),
        (" NATS://localhost/ , localhost:4222,", {"servers": LOCAL}),
        ("nats://[::1]:5,127.0.0.1:6", {"servers": ["nats://[::1]:5", "nats://127.0.0.1:6"]}),
        ("nats://t%2Cok@localhost", {"servers": LOCAL, "token": "t,ok"}),
        ("me:p@s:s@localhost", {"servers": LOCAL, "user": "me", "password": "p@s:s"}),
        ("localhost,nats://me:pw@localhost", {"servers": LOCAL, "user": "me", "password": "pw"}),
    ],
)
def test_urls_become_connect_options(text, options):
    assert Endpoint.parse(text).options() == options


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.text(min_size=1), st.text())
def test_any_percent_encoded_login_survives(user, password):
    endpoint = Endpoint.parse(f"nats://{quote(user, safe='')}:{quote(password, safe='')}@localhost")
    assert endpoint == Endpoint(tuple(LOCAL), user=user, password=password)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" , ", "No NATS URL"),
        ("http://hunter2@localhost", "unknown scheme"),
        ("localhost,nats://me:hunter2", "number 2 has a malformed"),
        ("nats://me:hunter2/x@localhost", "malformed"),
        ("nats://hunter2#x@localhost", "text after the host"),
        ("nats://hunter2,x@localhost", "comma"),
        ("hunter2,x@localhost", "comma"),
        ("nats://hunter2@localhost:99999", "malformed"),
        ("nats://hunter2%ff@localhost", "malformed"),
        ("nats://hunter2@", "no valid host"),
        ("nats://hunter2@local host", "no valid host"),
        ("nats://hunter2\n@localhost", "control character"),
        ("nats://:hunter2@localhost", "no user"),
        ("nats://hunter2@localhost,nats://other@localhost", "different credentials"),
    ],
)
def test_a_bad_url_is_refused_without_echoing_it(text, cause):
    with pytest.raises(BadInput, match=cause) as refusal:
        Endpoint.parse(text)
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))


@pytest.mark.parametrize(
    "endpoint",
    [
        Endpoint.parse("me:hunter2@localhost"),
        Endpoint.parse("hunter2@localhost"),
        Endpoint(("nats://me:hunter2@localhost:4222",)),
    ],
)
def test_no_way_of_printing_shows_a_secret(endpoint):
    for text in endpoint.shown, str(endpoint), repr(endpoint), pretty_repr(endpoint):
        assert LOCAL[0] in text
        assert "hunter2" not in text


def test_paths_become_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.creds").touch()
    assert Endpoint.parse("localhost", creds="a.creds").creds == str(tmp_path / "a.creds")


@pytest.mark.parametrize("option", ["creds", "tls_ca", "tls_cert"])
def test_a_missing_file_is_named_and_pasted_content_is_not(option, tmp_path):
    with pytest.raises(BadInput, match="absent: No such file"):
        Endpoint.parse("localhost", **{option: tmp_path / "absent"})
    with pytest.raises(BadInput, match="Give its path") as refusal:
        Endpoint.parse("localhost", **{option: "-----BEGIN hunter2"})
    assert "hunter2" not in str(refusal.value)


def test_tls_verifies_the_server_and_names_a_bad_file(tmp_path):
    context = Endpoint.parse("tls://localhost").options()["tls"]
    assert (context.verify_mode, context.check_hostname) == (ssl.CERT_REQUIRED, True)
    (tmp_path / "junk").write_text("junk")
    with pytest.raises(BadInput, match=r"TLS files .*junk"):
        Endpoint.parse("localhost", tls_ca=tmp_path / "junk").options()
    with pytest.raises(BadInput, match="without a TLS certificate"):
        Endpoint.parse("localhost", tls_key=tmp_path / "junk")


def test_a_saved_endpoint_is_private_and_loads_whole(tmp_path):
    path = tmp_path / "endpoint.json"
    assert load_endpoint(path) is None
    path.touch(mode=0o644)
    endpoint = Endpoint.parse("me:hunter2@localhost")
    save_endpoint(path, endpoint)
    assert load_endpoint(path) == endpoint
    assert path.stat().st_mode & 0o777 == 0o600
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("content", [b"", b"[]", b'{"urls": ["\xff"]}', b'{"token": "hunter2'])
def test_a_damaged_file_is_named(content, tmp_path):
    (tmp_path / "e.json").write_bytes(content)
    with pytest.raises(BadInput, match=r"e\.json is damaged"):
        load_endpoint(tmp_path / "e.json")


def test_importing_it_leaves_nats_unloaded():
    code = "import sys, signalstream.endpoint; print('nats' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
