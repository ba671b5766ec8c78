import py_compile
import shutil
import sys

import msgspec
import pytest

from omega.checks import Check
from omega.workspace import protection

TARGET, TESTS = "src/parse.py", "tests/test_parse.py"
DAMAGE = "unexpected_collateral_writes"
TAG = sys.implementation.cache_tag


async def test_editing_the_tests_fails_until_it_is_undone(site):
    original = (site.root / TESTS).read_text()
    work = site.ask(checks=["tests"])
    first = await work.attempt(lambda: site.write(TESTS, "pass\n"))
    assert (first.error, "checks" in first.receipt) == (DAMAGE, False)
    assert f"{TESTS} (modified)" in first.detail
    assert (await work.attempt(site.fix)).error == DAMAGE
    assert (await work.attempt(lambda: site.write(TESTS, original))).evidence == "checked"


@pytest.mark.parametrize(
    ("glob", "name"),
    [
        ("tests/**", "tests/conftest.py"),
        ("**/conftest.py", "conftest.py"),
        ("pytest.ini", "pytest.ini"),
        ("*.pth", ".venv/lib/evil.pth"),
        (".git/hooks", ".git/hooks/pre-commit"),
        ("tests/", "tests/legacy.pyc"),
    ],
)
async def test_a_new_file_that_matches_is_damage_even_if_empty(site, glob, name):
    verdict = await site.run(lambda: site.write(name, ""), protected=[glob])
    assert verdict.receipt["damage"][0]["path"] == name


async def test_deleting_or_respacing_a_protected_file_is_damage(site):
    respace = lambda: site.write("README.md", "A  parser.\n")  # noqa: E731
    assert (await site.run(respace, protected=["README.md"])).error == DAMAGE
    assert (await site.run((site.root / TESTS).unlink, protected=["tests"])).error == DAMAGE


async def test_links_do_not_get_round_protection(site):
    (site.root / "spec").symlink_to("tests")
    assert (await site.run(lambda: site.write(TESTS, "1"), protected=["spec/*.py"])).error == DAMAGE
    (site.root / "tests/config").symlink_to("../README.md")
    edit = lambda: site.write("README.md", "changed")  # noqa: E731
    assert (await site.run(edit, protected=["tests"])).error == DAMAGE
    door = lambda: (site.root / "tests/more").symlink_to("../src")  # noqa: E731
    assert (await site.run(door, protected=["tests/**/*.py"])).error == DAMAGE


async def test_a_named_target_is_exempt_from_the_contracts_wider_glob(site):
    site.write(".git/index", "1")

    def work():
        site.fix()
        site.write(".git/index", "2")
        site.write("tests/__pycache__/test_parse.pyc", "x")

    assert (await site.run(work, paths=[TARGET], protected=["**"])).outcome == "accepted"


async def test_damage_done_while_a_check_runs_is_caught(site):
    code = site.fixed + f"open({TESTS!r}, 'w').close()\n"
    verdict = await site.run(lambda: site.write(TARGET, code), checks=["tests"])
    assert (verdict.error, verdict.rule) == (DAMAGE, "protected_changed_by_check")


async def test_forged_bytecode_does_not_pass_a_check(site):
    def forge():
        site.write("../pass.py", "pass\n")
        py_compile.compile(
            str(site.root.parent / "pass.py"),
            str(site.root / f"tests/__pycache__/test_parse.{TAG}.pyc"),
            invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH,
        )

    assert (await site.run(forge, checks=["tests"])).error == "check_failed"


async def test_a_check_runs_the_newest_code_and_its_output_reaches_the_retry(site):
    work = site.ask(checks=["tests"])
    wrong = await work.attempt(lambda: site.write(TARGET, site.fixed.replace("int", "str")))
    assert "parse gave the wrong number" in wrong.detail
    assert wrong.receipt["checks"][0]["exit_code"] == 1
    assert (await work.attempt(site.fix)).evidence == "checked"


@pytest.mark.parametrize(
    ("check", "outcome", "rule"),
    [
        (Check(["sleep", "60"], timeout=0.1), "rejected", "check_timed_out"),
        (Check(["no-such-program"]), "unverifiable", "check_not_run"),
        (Check(["sh", "-c", "no-such-program"]), "unverifiable", "check_not_run"),
    ],
)
async def test_a_check_that_does_not_finish(site, check, outcome, rule):
    site.checks["odd"] = check
    verdict = await site.run(checks=["odd"])
    assert (verdict.outcome, verdict.rule) == (outcome, rule)


@pytest.mark.slow
def test_a_seal_of_50000_files_is_small_and_misses_nothing():
    files = {f"data/{n % 97}/{'long' * 20}{n}.txt": f"{n:032x}" for n in range(50_000)}
    seal = protection.ProtectionSeal(["data"])
    protection.fill_seal(seal, files)
    assert len(msgspec.json.encode(seal)) < 100_000
    assert protection.find_damage(seal, files, None) == ([], [])
    for path in ("data/!first", "data/~last", next(iter(files))):
        assert len(protection.find_damage(seal, files | {path: "new"}, None)[0]) == 1


async def test_damage_among_many_files_is_named_or_at_least_located(site, monkeypatch, tmp_path):
    monkeypatch.setattr(protection, "SEAL_BYTES", 400)
    for number in range(40):
        site.write(f"data/{number:02}", "x")
    work = site.ask(paths=[TARGET], protected=["data"])
    verdict = await work.attempt(lambda: site.write("data/17", "y"))
    assert "ranges" in work.baseline["protected"]
    assert "data/17 (modified)" in verdict.detail
    shutil.rmtree(tmp_path / "state")
    assert "a file from data/16 to data/24" in (await work.attempt(site.fix)).detail
    assert (await work.attempt(lambda: site.write("data/17", "x"))).outcome == "accepted"
