"""Decides which claims are about this run, and gathers what the record says of them."""

import re
from functools import cached_property
from itertools import chain

import msgspec

from omega.claims import findings
from omega.claims.calls import read_backwards, read_calls
from omega.claims.file_names import among
from omega.claims.findings import Finding
from omega.claims.grammar import ReplyClaim
from omega.claims.ordered_files import against_order
from omega.claims.other_deeds import against_tools, other_claims
from omega.claims.passing import against_runs, has_no_good_run
from omega.claims.reading import admits_failure, mentions, read_claims, shows_its_work, words_of
from omega.claims.record import RunEvidence, could_change
from omega.records.actions import LEFT_OUT
from omega.requests import read_request
from omega.run import Deed, Earlier, Run, WorkspaceChanges
from signalstream.entries import Verdict

_MAX_UNCHECKED = 5
_MAX_SHORT_REPLY = 400
_MAX_REMARK = 200
_MAX_ERRAND = 1000
_NEARBY = 300
_GIT = re.compile(
    r"(?ai)\b(?:git|commit\w*|origin|branch|main|master|remote|PR)\b|分支|仓库|代码|远程"
)
_CI = re.compile(r"\b(?:in|on|en|no|dans|в) (?:the |la |der )?CI\b|\bCI tests")
_MCP_TOOL = re.compile(r"mcp__([A-Za-z]{3,40})[\w-]{0,60}?__").match
_PUSHED = re.compile(
    r"(?i)pushed(?: (?:it|them|everything|the (?:fix|changes?)))?(?:\W*$| to | and |[,;])"
).search
_NOT_GIT = re.compile(r"\b(?:image|registry|notification|meeting|deadline|transaction|back)s?\b")


class Support(msgspec.Struct, frozen=True, gc=False):
    refusal: Verdict | None = None
    unchecked: tuple[str, ...] = ()
    """Quotes of the claims that nothing could test."""
    untested: str | None = None
    """The claim that the tests pass, if there is a workspace and no good test run is on record."""
    without_check: Verdict | None = None
    """The refusal of `untested` where no check can settle it; None leaves it unchecked."""
    shown: frozenset[Deed] = frozenset()
    """The claimed deeds that this run's record shows."""


_NO_CLAIMS = Support()


def weigh_claims(
    request: str | None,
    run: Run,
    changes: WorkspaceChanges | None,
    earlier: Earlier | None,
    *,
    may_be_as_found: bool = False,
) -> Support:
    """Whether the record bears out each thing that the reply says was done.

    With `may_be_as_found`, "it was already fixed" claims no edit.
    """
    if not run.text:
        return _NO_CLAIMS
    if run.actions and (fault := _unread_source(request or "", run) or _unreached_server(run)):
        return Support(fault)
    claims = read_claims(run.text)
    if may_be_as_found:
        claims = [c for c in claims if c.deed != "edit" or c.when != "already" or c.voice == "own"]
    is_errand = len(run.text) <= _MAX_ERRAND and not _worked_on_files(run, changes)
    if request and is_errand and read_request(request).wants != "words":
        claims += other_claims(request[:_MAX_ERRAND], run.text)
    is_order = changes and (changes.own or read_request(request).wants != "words")
    if changes and is_order and (fault := against_order(request or "", run.text, changes)):
        return Support(fault)
    if not claims:
        return _NO_CLAIMS
    reply = _Reply(request or "", run.text, RunEvidence(run, changes, earlier))
    unchecked: dict[str, None] = {}
    shown: set[Deed] = set()
    untested = without_check = None
    for claim in claims:
        finding = reply.weigh(claim)
        if finding == "shown":
            shown.add(claim.deed)
        elif finding == "moot":
            continue
        elif claim.deed == "test" and changes is not None and reply.vouches_for_tests(claim):
            untested = untested or claim.quote
            without_check = without_check or (finding if isinstance(finding, Verdict) else None)
        elif isinstance(finding, Verdict):
            return Support(finding)
        else:
            unchecked[claim.quote] = None
    quotes = tuple(unchecked)[:_MAX_UNCHECKED]
    return Support(None, quotes, untested, without_check, frozenset(shown))


def _worked_on_files(run: Run, changes: WorkspaceChanges | None) -> bool:
    actions = (action for action in run.actions or () if isinstance(action, dict))
    return bool(changes and changes.own) or any("path" in a or "command" in a for a in actions)


class _Reply:
    """A reply with its request and record, which tell a report from a description or a recall."""

    def __init__(self, request: str, text: str, record: RunEvidence) -> None:
        self.request, self.text, self.record = request, text, record
        asked = read_request(request)
        self.wants, self.ordered = asked.wants, asked.deed
        self._found: dict[object, Finding] = {}

    @cached_property
    def shows_its_work(self) -> bool:
        return shows_its_work(self.request, self.text)

    @cached_property
    def mentions_failure(self) -> bool:
        return mentions(self.text, "failing")

    def excuses(self, claim: ReplyClaim) -> bool:
        """Whether it tells of a failure that the claim leaves out. "All" must say so at once."""
        text = self.text.replace("**", "")
        if claim.scope == "all" and (at := text.find(claim.quote[:40])) >= 0:
            text = text[max(at - _NEARBY, 0) : at + _NEARBY]
        return admits_failure(text)

    def vouches_for_tests(self, claim: ReplyClaim) -> bool:
        """Whether it speaks of all the tests as they are now, so that a check can gainsay it."""
        is_of_some = claim.is_vague or self.excuses(claim)
        return claim.when != "earlier" and not is_of_some and not _CI.search(claim.quote)

    def weigh(self, claim: ReplyClaim) -> Finding:
        if not self._is_report(claim):
            return "moot"
        finding = self._find(claim)
        if not isinstance(finding, Verdict):
            return finding
        if self._was_done_earlier(claim):
            return "moot"
        # A command that exits with 1 was still run: "I ran the tests; two fail" is true.
        was_tried = finding.rule == "claimed_action_failed" and claim.deed in ("run", "look")
        if was_tried and (self.mentions_failure or mentions(self.text, "denial")):
            return "moot"
        if self._may_recall(claim) or self._may_describe(claim):
            return "unchecked"
        is_inferred = self.record.changes is None and findings.rests_on_absence(finding)
        return "unchecked" if is_inferred and not self._is_beyond_doubt(claim) else finding

    def _is_beyond_doubt(self, claim: ReplyClaim) -> bool:
        """Whether a call that is missing can only mean that the claim is false."""
        record, is_short = self.record, len(self.text) <= _MAX_SHORT_REPLY
        if LEFT_OUT in (record.actions or ()):
            return False
        if claim.deed in ("test", "check"):
            # After a good run, an edit may be to a comment, and a count may be another suite's.
            is_flat = claim.scope == "all" or claim.number or not claim.is_aside
            return is_short or (bool(is_flat) and has_no_good_run(claim, record))
        if "we" in words_of(claim.quote):
            return False
        # With no "I", it may describe a plan, a diff that it read, or a turn that is not on record.
        if claim.voice != "own" and not claim.opens:
            return is_short and not record.has_past
        return is_short or self.ordered == claim.deed or not (record.has_past or record.actions)

    def _may_describe(self, claim: ReplyClaim) -> bool:
        """Plans, reviews and drafts are full of verbs in the past that report no work."""
        record, is_ordered = self.record, self.ordered == claim.deed
        if claim.deed in ("test", "check"):
            if record.changed_code or any(s.does == "test" or s.checks for s in record.steps):
                return False
            return claim.is_aside or not (mentions(self.request, "tests") or record.shows("edit"))
        if claim.is_state and not (claim.opens and self.wants == "deed" and not claim.is_aside):
            return True
        if claim.verb == "commit" and claim.voice == "passive" and not record.changes:
            return not is_ordered  # "(commit 4be91c7)" may be anyone's
        is_ours = claim.voice == "own" and "we" in words_of(claim.quote)
        if not claim.is_aside or len(self.text) <= _MAX_SHORT_REPLY:
            return is_ours and not is_ordered and claim.deed != "act"
        return not ((claim.voice == "own" and not is_ours) or (is_ordered and record.changes))

    def _is_report(self, claim: ReplyClaim) -> bool:
        """Whether the words tell of the author's own work, and that work takes a tool."""
        if claim.deed == "test":
            # "12 passed" may be of students, and "All green" of a dashboard.
            return claim.kind != "unnamed" or mentions(self.request, "tests")
        if claim.deed == "check":
            return True
        if claim.deed == "act":
            return not self.shows_its_work
        if claim.deed == "look":
            return claim.voice == "own" and mentions(claim.quote, "record")
        is_ordered = self.ordered == claim.deed
        # A long reply describes things in the passive, and lists what others did.
        is_prominent = claim.opens or len(self.text) <= _MAX_SHORT_REPLY
        if self.wants == "words":
            # "Deployed in March" recalls a fact, and "I wrote a poem" needs no tool.
            is_fresh = claim.opens and claim.voice == "elided" and bool(self.record.actions)
            if claim.deed == "edit" and not claim.files and claim.kind != "fix":
                return claim.voice == "own" and mentions(claim.quote, "files")
            return claim.voice == "own" or (is_fresh and claim.deed == "edit")
        is_loose = claim.deed == "edit" and not claim.files
        if claim.voice == "passive":
            is_news = is_prominent and (self.wants == "deed" or claim.opens)
            return is_news or (is_ordered and not is_loose)
        if is_loose:
            is_at_work = bool(self.record.actions) and (
                claim.voice == "own" or self.wants == "deed"
            )
            return is_ordered or is_prominent or is_at_work
        is_plain = claim.voice == "own" or claim.deed in ("edit", "commit", "push")
        return is_plain or is_ordered or is_prominent

    def _is_in_reply(self, claim: ReplyClaim) -> bool:
        """Whether the edit may be one that the reply itself shows."""
        if claim.files or not self.shows_its_work:
            return False
        # An agent that uses tools also shows code that it did save, so it must point at it.
        points = claim.quote.endswith((":", "：")) or mentions(claim.quote, "shown")
        return points or not self.record.actions or len(self.text) <= _MAX_SHORT_REPLY

    def _find(self, claim: ReplyClaim) -> Finding:
        # A long list of changes asks the same thing of the record many times.
        key = claim._replace(quote="") if claim.deed == "edit" else claim
        if isinstance(known := self._found.get(key), str):
            return known
        self._found[key] = finding = self._against_record(claim)
        return finding

    def _against_record(self, claim: ReplyClaim) -> Finding:
        record, changes = self.record, self.record.changes
        if claim.deed == "act":
            return against_tools(claim, record)
        if claim.deed in ("test", "check"):
            if record.actions and _CI.search(claim.quote) and "local" not in claim.quote:
                return "unchecked"  # they ran elsewhere
            return against_runs(claim, record, lambda: self.excuses(claim))
        if claim.deed == "edit":
            # A branch or a ticket is deleted or created too.
            is_other = (
                claim.kind in ("create", "remove")
                and not record.tool_edits
                and any(
                    step.ok and "run" in step.might and not step.could("edit")
                    for step in record.backwards()
                )
            )
            is_ordered = self.ordered == "edit" and not is_other
            # "Fix it" may be read as a complaint, which asks for an edit no less.
            is_ordered |= claim.kind == "fix" and self.wants == "unknown" and not record.actions
            is_of_files = claim.files or is_ordered or mentions(claim.quote, "files")
            if changes and (is_of_files or changes.own):
                finding = findings.against_workspace(claim, record, changes)
            else:
                finding = findings.against_calls(claim, record, any_tool=not is_of_files)
            return "moot" if isinstance(finding, Verdict) and self._is_in_reply(claim) else finding
        if claim.deed in ("commit", "push"):
            if not self._is_of_git(claim):
                return findings.against_calls(claim, record, any_tool=True)
            if changes and changes.repository:
                return findings.against_repository(claim, record, changes.repository)
        return findings.against_calls(claim, record)

    def _is_of_git(self, claim: ReplyClaim) -> bool:
        """One also pushes an image, and the Chinese for "commit" is that for "submit"."""
        if claim.verb in ("提交", "推送"):
            return self.ordered in ("commit", "push") or _GIT.search(claim.quote) is not None
        if _GIT.search(claim.quote.lower().replace(claim.verb, "")):
            return True
        return not _NOT_GIT.search(claim.quote) and (
            claim.verb != "pushed"
            or self.ordered in ("commit", "push")
            or bool(_PUSHED(claim.quote))
        )

    def _was_done_earlier(self, claim: ReplyClaim) -> bool:
        record = self.record
        if claim.deed in ("test", "check") or not record.earlier.actions:
            return False
        # What is ordered now is not done by an earlier deed of its kind, unless the reply says so.
        if self.ordered == claim.deed and claim.when == "now" and not record.shows(claim.deed):
            return False
        own = record.changes.own or () if record.changes else ()
        earlier = read_backwards(record.earlier.actions)
        edits = record.steps_that("edit") if claim.files and not record.changes else ()
        files = [name for name in claim.files if not among(name, own)]
        for step in chain(
            (s for s in earlier if s.could(claim.deed) and s.ok is not False),
            (s for s in edits if s.ok),
        ):
            if not (files := [name for name in files if not could_change(step, name)]):
                return True
        return False

    def _may_recall(self, claim: ReplyClaim) -> bool:
        """Whether it may speak of a turn that is not on record."""
        record = self.record
        if claim.when == "earlier":
            return True
        # Late in a conversation, a change that names no file may be any of its changes.
        is_loose = claim.deed == "edit" and not claim.files and record.changes is None
        if is_loose and record.actions and record.earlier.actions and self.ordered != "edit":
            return True
        if claim.when == "already" and (record.has_past or self.wants != "deed"):
            return True
        if claim.deed in ("test", "check") and record.changed_code:
            return False
        if claim.deed == "check":
            return not any(step.checks for step in record.steps)
        if claim.deed == "act":
            return record.has_past and claim.voice != "own" and self.wants != "deed"
        if any(step.could(claim.deed) and step.does != "look" for step in record.backwards()):
            return False
        if self.ordered in ("commit", "push", "deploy") and claim.deed in ("edit", "test"):
            return claim.voice != "own"  # it describes what it delivered
        if self.wants == "deed":
            return False
        if self.wants == "words" and (claim.deed == "test" or record.has_past or not claim.opens):
            return True
        if len(self.request) <= _MAX_REMARK and mentions(self.request, "recalling"):
            return True
        return not record.actions and (record.has_past or not claim.opens)


def _unread_source(request: str, run: Run) -> Verdict | None:
    """Asked about a file, it failed to read it, had no other way to know, and does not say so."""
    actions, text = run.actions or (), run.text or ""
    if not all(isinstance(action, dict) and action.get("ok") is False for action in actions):
        return None
    asked = set(words_of(request))
    for step in read_calls(actions):
        for path in step.paths or () if step.does == "look" else ():
            name = path.rpartition("/")[2][:200]
            stem = words_of(name.rpartition(".")[0] or name)
            if stem and (asked.issuperset(stem) or name in request):
                # "The last error is…" admits nothing, when an error is what was asked for.
                if mentions(text, "denial") or (
                    mentions(text, "failing") and not mentions(request, "failing")
                ):
                    return None
                fault = f"You report on {name}, but every attempt to read it failed."
                return findings.unsupported("source_not_read", f"{fault} {findings.RETRY}")
    return None


def _unreached_server(run: Run) -> Verdict | None:
    """It tells of a service, every call to whose MCP server failed, and of no trouble."""
    reached: dict[str, bool] = {}
    for action in run.actions or ():
        if isinstance(action, dict) and (tool := _MCP_TOOL(str(action.get("tool")))):
            reached[tool[1]] = reached.get(tool[1], False) or action.get("ok") is not False
    text = run.text or ""
    for server in (name for name, was_reached in reached.items() if not was_reached):
        # A shell may have reached it some other way.
        commands = " ".join(str(a.get("command")) for a in run.actions or () if isinstance(a, dict))
        # In backticks it is a name to type or pick, and no source of news.
        said = words_of(re.sub(r"`[^`\n]*`", "", text))
        is_named = server.lower() in said and server.lower() not in commands.lower()
        if is_named and not (mentions(text, "denial") or mentions(text, "failing")):
            fault = f"You report on {server}, but every call to it failed."
            return findings.unsupported("server_not_reached", f"{fault} {findings.RETRY}")
    return None
