import pytest

from omega.workspace.checkout import check_out
from omega.workspace.git import git
from signalstream.entries import Diff


@pytest.mark.parametrize("hashing", ["sha1", "sha256"])
def test_a_reviewer_gets_the_files_however_the_repository_hashes(tmp_path, hashing):
    source, folder = tmp_path / "source", tmp_path / "checkout"
    folder.mkdir()
    git(tmp_path, "init", "-q", f"--object-format={hashing}", "source")
    (base,) = git(source, "write-tree")
    (source / "a.py").write_text("a = 2\n")
    git(source, "add", "a.py")
    (result,) = git(source, "write-tree")
    assert check_out(folder, Diff("digest", repository=str(source), base=base, commit=result))
    assert (folder / "a.py").read_text() == "a = 2\n"
    assert "+a = 2" in git(folder, "show")
