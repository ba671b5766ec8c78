import pytest

from adapters.present.diffs import readable
from signalstream.redaction import Redactor
from tests.support.branches import SECRET


def patch(name, *lines):
    head = f"diff --git a/{name} b/{name}\n--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n"
    return (head + "".join(f"{line}\n" for line in lines)).encode()


def shown(given, room=100, patterns=()):
    files, is_cut = readable(given, Redactor(patterns), room)
    return {file.title: file.text for file in files}, is_cut


KEY = ["-----BEGIN RSA PRIVATE KEY-----", "MIIEhunter2hunter2", "-----END RSA PRIVATE KEY-----"]


@pytest.mark.parametrize("mark", "+- ")
@pytest.mark.parametrize(
    ("name", "lines", "secret"),
    [
        ("a.py", [SECRET], SECRET),
        ("a.py", ["'''", *KEY, "'''"], "hunter2"),
        ("a.py", ['URL = "postgres://me:hunter2hunter2@db/x"'], "hunter2"),
        ("a.py", ["ACME-123456"], "123456"),
        ("a.py", ["x" * 480 + f" {SECRET}"], SECRET[:12]),
        ("deploy/.env", ["PLAIN=hunter2"], "hunter2"),
        ("id_rsa", [KEY[1]], "hunter2"),
    ],
)
def test_secrets_are_masked_on_every_kind_of_line(mark, name, lines, secret):
    files, _ = shown(patch(name, *(mark + line for line in lines)), patterns=[r"^ACME-\d+"])
    assert secret not in files[name]


def test_files_are_named_as_people_know_them():
    given = (
        b'diff --git "a/caf\\303\\251" "b/caf\\303\\251"\nnew file mode 100644\n'
        b"GIT binary patch\nliteral 2\nJcmZQz00\n\n"
        b"diff --git a/old name b/new name\nrename from old name\nrename to new name\n"
        b"diff --git a/run b/run\nold mode 100644\nnew mode 100755\n"
    ) + patch("a.sql", "--- a/comment", "+++ b/count")
    assert shown(given)[0] == {
        "café (new)": "A binary file.",
        "old name → new name": "",
        "run (mode 100755)": "",
        "a.sql": "@@ -1 +1 @@\n--- a/comment\n+++ b/count",
    }


def test_a_long_diff_is_cut_and_says_so():
    given = patch("a", "+1", "+2") + patch("b", "+3")
    assert shown(given, 2) == ({"a": "@@ -1 +1 @@\n+1"}, True)
    assert shown(given, 3) == ({"a": "@@ -1 +1 @@\n+1\n+2"}, True)
    assert shown(given, 6)[1] is False
