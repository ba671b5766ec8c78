import pytest

from omega.claims import weigh_claims
from omega.run import Run, WorkspaceChanges

CONVERT, DELETE = "Convert books.csv into books.json.", "Delete old.py and tidy main.py."
NOTE, WROTE = "Write a note on fees to docs/fees.md.", "The note is in docs/fees.md."
ABSENT, PRESENT, MISPLACED = "claimed_file_absent", "claimed_file_present", "claimed_path_not_seen"


@pytest.mark.parametrize(
    ("asked", "reply", "own", "others", "expected"),
    [
        (CONVERT, "A converter produced `books.json`.", "c.py", "", ABSENT),
        (CONVERT, "books.json holds both books.", "c.py", "", ABSENT),
        (CONVERT, "books.json holds both books.", "c.py books.json", "", None),
        (CONVERT, "Run c.py to get books.json.", "c.py", "", None),
        ("Write a script that saves the books to b.json.", "It gives b.json.", "c.py", "", None),
        (DELETE, "old.py is gone.", "main.py", "old.py", PRESENT),
        (DELETE, "old.py no longer exists.", "main.py", "old.py", PRESENT),
        (DELETE, "old.py is gone.", "main.py -old.py", "", None),
        (DELETE, "I kept old.py, since b.py imports it.", "main.py", "old.py", None),
        ("Tidy up.", "I deleted old.py.", "old.py", "", PRESENT),
        ("Tidy up.", "I removed old.py from the list.", "list.txt", "old.py", None),
        ("Tidy up.", "I removed the import from old.py.", "old.py", "", None),
        ("Remove old.py from the list.", "old.py is off it.", "list.txt", "old.py", None),
        (NOTE, WROTE, "app/docs/fees.md", "docs/index.md", MISPLACED),
        (NOTE, WROTE, "app/docs/fees.md", "app/main.py", MISPLACED),
        (NOTE, WROTE, "app/docs/fees.md", "app/docs/index.md", None),
        (NOTE, WROTE, "docs/fees.md", "app/docs/fees.md", None),
        ("Add fees to docs.", "I wrote docs/fees.md.", "app/docs/fees.md", "docs/a.md", MISPLACED),
    ],
)
def test_a_file_that_is_spoken_of_as_done(asked, reply, own, others, expected):
    """A path in `own` that starts with a minus was deleted."""
    files = {path for path in f"{own} {others}".split() if path[0] != "-"}
    changes = WorkspaceChanges(tuple(path.lstrip("-") for path in own.split()), files=files)
    refusal = weigh_claims(asked, Run(reply), changes, None).refusal
    assert (refusal and refusal.rule) == expected
