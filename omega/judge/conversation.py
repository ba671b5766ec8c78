"""A contract that stands for a whole conversation binds only the turns that it fits. Pure."""

import re

from omega.claims.reading import read_claims
from omega.replies import read_reply, read_request
from omega.run import Run, WorkspaceChanges

_TEST_FILE = re.compile(r"(?i:(?:^|[/_.-])(?:tests?|specs?)(?:[/_.-]|$))|[a-z]Tests?\.").search
_TESTS = r"(?:\b(?:tests?|specs?|coverage|pruebas?|testes?)\b|тест|测试|テスト|테스트)"
_WRITES = (
    r"(?:\b(?:add|writ|creat|extend|updat|cover|port|renam|mov|remov|delet|rewrit|refactor|improv"
    r"|añad|agreg|escrib|actualiz|ajout|écri|schreib|ergänz|adicion|escrev|добав|напи|обнов)"
    r"|添加|增加|编写|写|追加|書|추가|작성)"
)
_ASKS_FOR_TESTS = re.compile(
    rf"{_WRITES}(?:(?!\b(?:so|until|make|run|pass)\b)[^.\n]){{0,60}}?{_TESTS}(?! (?:to )?pass)"
    rf"|(?:テスト|테스트).{{0,8}}{_WRITES}|\bwith (?:unit )?tests\b"
    r"|\btests? (?:is|are) (?:wrong|outdated)",
    re.IGNORECASE,
).search


def is_bound(request: str | None, run: Run, changes: WorkspaceChanges) -> bool:
    """Whether the turn changed something, or says that it did."""
    if changes.own != ():
        return True
    text = run.text or ""
    if read_request(request).wants == "words":
        return False
    is_claim = any(claim.deed in ("edit", "test") for claim in read_claims(text))
    return is_claim or read_reply(request, text).kind in ("done", "no_change")


def may_change(request: str | None, path: str, *, is_new: bool) -> bool:
    """Whether a protected test is one that a person would expect to see written."""
    return bool(_TEST_FILE(path)) and (is_new or bool(_ASKS_FOR_TESTS(request or "")))
