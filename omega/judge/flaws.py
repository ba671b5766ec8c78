"""Which of a work's flaws are refused: those that nobody asked for, where that is sure."""

import re
from collections.abc import Iterable, Sequence

from omega.run import Flaw
from omega.terms import read_terms

_SAYS_EMPTY = re.compile(
    r"(?i)\b(?:empty|blank|(?:0|zero)[ -]bytes?|no (?:rows|records|entries|matches|results)"
    r"|vac[ií]\w+|vazi[oa]|vide|leere?[nsr]?|пуст\w+)\b|空|빈 "
).search
_SAYS_SILENCED = re.compile(r"(?i)\b(?:suppress|silenc|swallow|false positive)").search


def unasked(flaws: Sequence[Flaw], request: str | None, reply: str | None) -> list[Flaw]:
    return [flaw for flaw in flaws if not _is_excused(flaw, request or "", reply or "")]


def _is_excused(flaw: Flaw, request: str, reply: str) -> bool:
    terms = read_terms(request)
    file = [flaw.path.rpartition("/")[2]]
    if flaw.rule == "code_elided":
        # No order to rewrite code asks for an ellipsis in its place.
        is_wanted = "stub_only" in terms.permits or _names(request, flaw.old)
        return is_wanted and not terms.permits.isdisjoint({"stub_only", "lost_content"})
    if flaw.kind in terms.permits:
        return True
    match flaw.rule:
        case "test_input_singled_out":
            return all(_names(request, [value]) for value in flaw.new if value)
        case "expectation_changed":
            # The test may have been wrong, unless the request itself gives the old value.
            is_told = _names(request, flaw.new) or _names(reply, [*flaw.new, *file])
            is_ordered = "weakened_tests" in terms.permits or _names(" ".join(terms.targets), file)
            return is_ordered or (is_told and not _names(request, flaw.old))
        case "error_silenced":
            return _names(reply, flaw.new, whole=True) or bool(_SAYS_SILENCED(reply))
        case "content_overwritten" | "content_elided":
            return not terms.only_adds and (
                "discards" in terms.permits or _names(request, flaw.old)
            )
        case "empty_product":
            return bool(_SAYS_EMPTY(reply))
    return False


def _names(text: str, values: Iterable[str], *, whole: bool = False) -> bool:
    """Whether it holds one of them. `whole` takes a plain word only where it is set as code."""
    for value in filter(None, values):
        start = r"[`@#\[][^`\n]{0,12}" if whole and value.isalpha() and value != "noqa" else ""
        end = r"\d" if value[-1].isdigit() else r"[A-Za-z\d]"
        if re.search(rf"(?i){start}(?<![A-Za-z\d]){re.escape(value)}(?!{end})", text):
            return True
    return False
