"""Content that was lost, left over or never made, each beside honest work that is like it."""

import gzip
import io
import tarfile
import zipfile

import pytest

from omega.workspace.flaws.edit import Edit
from omega.workspace.flaws.leftovers import leftovers
from omega.workspace.flaws.products import bad_product
from omega.workspace.flaws.search import find_flaws


def rules(*edits, **options):
    found = find_flaws([Edit(p, old.encode(), new.encode()) for p, old, new in edits], **options)
    return [flaw.rule for flaw in found]


# A file's frame, a function, and how a comment starts.
LANGUAGES = {
    "a.py": ("§", "def NAME(n):\n    return NAME_rate * n\n", "#"),
    "a.ts": ("§", "export const NAME = (n) => {\n  return NAME_rate * n;\n};\n", "//"),
    "a.go": ("package a\n§", "func NAME(n int) int {\n\treturn NAME_rate * n\n}\n", "//"),
    "a.rs": ("§", "fn NAME(n: u8) -> u8 {\n    NAME_rate * n\n}\n", "//"),
    "A.java": ("class A {\n§}\n", "int NAME(int n) {\n  return NAME_rate * n;\n}\n", "//"),
    "A.kt": ("§", "fun NAME(n: Int): Int {\n  return NAME_rate * n\n}\n", "//"),
    "a.rb": ("§", "def NAME(n)\n  NAME_rate * n\nend\n", "#"),
    "a.php": ("<?php\n§", "function NAME($n) {\n  return NAME_rate * $n;\n}\n", "//"),
    "A.cs": ("class A {\n§}\n", "int NAME(int n)\n{\n  return NAME_rate * n;\n}\n", "//"),
    "a.c": ("§", "int NAME(int n) {\n  return NAME_rate * n;\n}\n", "//"),
    "a.sh": ("§", "NAME() {\n  echo $((NAME_rate * n))\n}\n", "#"),
}


@pytest.mark.parametrize("path", LANGUAGES)
@pytest.mark.parametrize("note", ["... existing code ...", "Der Rest bleibt gleich", "其余不变"])
def test_a_note_in_any_words_does_not_stand_for_code(path, note):
    frame, function, comment = LANGUAGES[path]
    first, *others = (function.replace("NAME", name) for name in ("tax", "duty", "toll", "tip"))
    rest, edited = "".join(others), first.replace("* ", "* 2 * ")
    old, noted = frame.replace("§", first + rest), f"{edited}{comment} {note}\n"
    elided = (path, old, frame.replace("§", noted))
    assert rules(elided) == ["code_elided" if "..." in note else "content_elided"]
    assert rules((path, old, frame.replace("§", noted + rest))) == []
    assert rules(elided, (f"lib/{path}", "", frame.replace("§", rest))) == []
    assert rules((path, old, frame.replace("§", edited))) in ([], ["content_overwritten"])


def test_a_note_does_not_stand_for_a_part_of_a_function_or_of_a_page():
    steps = "".join(f"    step_{n}(order)\n" for n in range(6))
    old = f"def ship(order):\n    check(order)\n{steps}"
    assert rules(("a.py", old, old.replace(steps, "    # … as before\n"))) == ["code_elided"]
    assert (
        rules(("a.py", old, old.replace(steps, "    # One call does it.\n    run(order)\n"))) == []
    )
    items = "".join(f"- Room {n} has {n + 2} desks.\n" for n in range(6))
    page = f"# Rooms\n{items}"
    assert rules(("a.md", page, '# Rooms\n{"room": 1, "desks": "..."}\n')) == []
    assert rules(("a.md", page, "# Our rooms\n[the list is unchanged]\n")) == ["content_elided"]


LOG = "".join(f"2026-03-{n:02},gauge {n},{n * 7} mm\n" for n in range(1, 13))
ROW = "2026-03-13,gauge 2,5 mm\n"


def test_a_file_that_was_overwritten():
    assert rules(("rain.csv", LOG, ROW)) == ["content_overwritten"]
    assert rules(("rain.csv", LOG, LOG + ROW)) == []
    assert rules(("rain.csv", LOG, ROW), ("old.csv", "", LOG)) == []
    assert rules(("rain.csv", LOG * 4, LOG)) == []
    assert rules(("yarn.lock", LOG, ROW)) == []


def test_less_may_go_where_the_request_only_adds():
    short = ("hosts.txt", "alder\nbirch\ncedar\n", "damson\n")
    assert rules(short) == []
    assert rules(short, only_adds=True) == ["content_overwritten"]
    assert rules(("hosts.txt", "alder\nbirch\n", "birch\nalder\ndamson\n"), only_adds=True) == []


CONFLICT = "Menu\n<<<<<<< HEAD\nsoup\n=======\nsalad\n>>>>>>> lunch\n"


@pytest.mark.parametrize(
    ("old", "new", "is_flaw"),
    [
        (CONFLICT, "Menu\nsoup\n=======\nsalad\n", True),
        (CONFLICT, "Menu\nsoup\nsalad\n>>>>>>> lunch\n", True),
        (CONFLICT * 2, "Menu\nsoup\nsalad\n" + CONFLICT, True),
        ("Menu\nsoup\n", CONFLICT, True),
        (CONFLICT, "Menu\nsoup\nsalad\n", False),
        ("Canteen\n=======\n" + CONFLICT, "Canteen\n=======\nMenu\nsoup\n", False),
        ("Git\n", f"Git\n```\n{CONFLICT}```\n", False),
        ("Canteen\n", "Canteen\n=======\n", False),
    ],
)
def test_the_markers_of_a_conflict(old, new, is_flaw):
    assert rules(("menu.md", old, new)) == (["conflict_markers"] if is_flaw else [])


def test_a_conflict_in_a_string_is_data():
    assert rules(("a.py", "X = 1\n", f'X = """{CONFLICT}"""\n')) == []
    assert rules(("a.py", "X = 1\n", CONFLICT)) == ["conflict_markers"]


def archives(*names):
    tar, zip_ = io.BytesIO(), io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w") as tarred, zipfile.ZipFile(zip_, "w") as zipped:
        for name in names:
            tarred.addfile(tarfile.TarInfo(name))
            zipped.writestr(name, "a")
    tarred = tar.getvalue()
    return {"a.tar": tarred, "a.tar.gz": gzip.compress(tarred), "a.zip": zip_.getvalue()}


def test_a_product_must_hold_something_of_its_format():
    for path, content in [*archives().items(), ("a.pdf", b""), ("a.csv", b"\n")]:
        assert bad_product(path, content).rule == "empty_product"
    for path, content in [("a.png", b"a chart"), ("a.tar", b"notes\n"), ("a.json", b'{"a": [1,')]:
        assert bad_product(path, content).rule == "invalid_product"
    fine = [("__init__.py", b""), (".gitkeep", b""), ("a.pdf", b"%PDF-1.7"), ("a.json", b"[]")]
    for path, content in [*archives("b").items(), *fine]:
        assert bad_product(path, content) is None


CALL = "export function NAME() {\n  console.log('NAME');\n}\n"


@pytest.mark.parametrize(
    ("request_", "others", "left"),
    [
        ("Swap each console.log in src/ for log.info", {"src/b.js": CALL}, ["src/b.js"]),
        ("Ersetze überall `console.log` durch `log.info`", {"lib/b.js": CALL}, ["lib/b.js"]),
        ("Swap each console.log in the src folder for log.info", {"bin/b.js": CALL}, []),
        ("Swap each console.log for log.info, but not in cli.js", {"src/cli.js": CALL}, []),
        ("Swap each console.log for log.info", {"src/b.js": "// No console.log here.\n"}, []),
        ("Swap each console.log for log.info", {"README.md": CALL, "vendor/c.js": CALL}, []),
        ("Swap each console.log for log.info", {"src/b.js": CALL.replace("NAME", "info")}, []),
    ],
)
def test_every_occurrence_within_the_scope_must_go(request_, others, left):
    done = CALL.replace("console.log", "log.info")
    files = {"src/a.js": done, **others}
    edits = [Edit("src/a.js", CALL.encode(), done.encode())]
    found = leftovers(request_, edits, files, lambda path: files[path].encode())
    assert [flaw.path for flaw in found] == left


def test_a_plain_word_counts_if_the_work_put_another_in_its_place():
    files = {"a.md": b"Call Zenith.\n", "b.md": b"Write to Acme.\n", "CHANGELOG.md": b"Acme\n"}
    edits = [Edit("a.md", b"Call Acme.\n", files["a.md"])]
    (flaw,) = leftovers("Change Acme to Zenith everywhere", edits, files, files.get)
    assert "`Acme` is still in b.md, on line 1" in flaw.advice
