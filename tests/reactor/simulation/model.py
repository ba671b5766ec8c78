"""An auditor that imports nothing from the product.

It reads the log as plain dictionaries, keeps its own books of identities, leases and answers, and
holds each change that the fold publishes against them.
"""

from collections import Counter
from datetime import datetime, timedelta

WORK = ("request", "semantic_debt", "reopened")
FINAL = ("completed", "suppressed")
SEEN_UNDONE = ("needs_input", "declined", "run_failed", "unfinished")
GRADES = ("text", "structure", "observed", "checked")


class Violation(Exception):
    pass


def require(holds, invariant, *details):
    if not holds:
        raise Violation(f"{invariant}: {details}")


def recipients(signal):
    to = signal.get("to")
    return to if isinstance(to, list) else [to]


class Model:
    def __init__(self, contracts):
        self.contracts = contracts
        """The contract that each digest stands for."""
        self.now = None
        self.obligations = {}
        self.counts = Counter()
        self._first = {}
        self._signals = {}
        self._fences = Counter()
        self._leases = {}
        self._judged = set()
        self._misaddressed = set()
        self._lease = timedelta(seconds=60)
        self._paused = set()
        self._failed = {}
        self._limited = set()
        self._asked_again = set()

    def time_passed(self, now, changed):
        self.now = now
        self._take(changed, {})
        self._leases = {key: until for key, until in self._leases.items() if until > now}
        for key, obligation in self.obligations.items():
            is_held = obligation["state"] == "reviewing"
            require(is_held == (key in self._leases), "one holder at a time", obligation)

    def entered(self, lane, entry, result, changed):
        """`entry` is None for one that is malformed."""
        self.counts["entries"] += 1
        if entry is None or (lane, entry["id"]) in self._first:
            self._repeated(lane, entry, result)
            require(not changed, "a repeat changes nothing", changed)
            return
        self._first[lane, entry["id"]] = entry, result
        if lane.startswith("fact."):
            self.counts["signals"] += 1
            self._signals[self.counts["entries"]] = entry
        elif entry["type"] == "claim":
            self._claimed(entry, result)
        elif entry["type"] == "renewal":
            self._renewed(entry, result)
        elif entry["type"] == "report":
            self._reported(entry, result)
        elif entry["type"] == "pause":
            (self._paused.add if entry["paused"] else self._paused.discard)(entry["agent"])
            self._failed.pop(entry["agent"], None)
        elif entry["type"] == "policy":
            self._lease = timedelta(seconds=int(entry["policy"]["policy"]["lease"][:-1]))
        self._follow_doubts(entry, result, changed)
        self._take(changed, entry)
        for key in changed:
            if changed[key]["state"] != "reviewing":
                self._leases.pop(key, None)

    def at_rest(self, counts, obligations):
        """Call once every answer is judged and every deadline has passed."""
        require(obligations == self.obligations, "every change is published")
        require(Counter(counts) == self.counts, "no signal is lost", counts, self.counts)
        for signal in self._signals.values():
            if signal["kind"] == "received":
                for agent in recipients(signal):
                    require(self._is_owed(signal, agent), "no signal is lost", signal, agent)
        still_open = [o for o in obligations.values() if o["state"] not in FINAL]
        for work in (o for o in still_open if o["kind"] in WORK):
            kinds = WORK if work["state"] == "delegated" else ("review",)
            is_seen = any(o["parent"] == work["id"] and o["kind"] in kinds for o in still_open)
            require(is_seen, "open work comes under review", work)

    def _is_owed(self, signal, agent):
        place = signal["thread"], signal.get("message", signal["id"])
        return any(
            o["agent"] == agent if o["kind"] in WORK else (o["id"], agent) in self._misaddressed
            for o in self.obligations.values()
            if (o["thread"], o["message"]) == place
        )

    def _repeated(self, lane, entry, result):
        first, first_result = self._first[lane, entry["id"]] if entry else (None, None)
        if entry and entry == first:
            self.counts["duplicates"] += lane.startswith("fact.")
            require(result == first_result, "a repeat gets the first answer", entry)
        else:
            self.counts["rejected"] += 1
            require(not entry or result == {"refusal": "id_conflict"}, "an id is for ever", entry)

    def _reported(self, report, result):
        if report["ending"] == "limited":
            self._limited.add(report["agent"])
        failed = self._failed.setdefault(report["agent"], set())
        verdict = report.get("verdict", {})
        if verdict.get("error") == "run_failed" and verdict.get("rule") != "run_interrupted":
            failed.add(report["obligation"])
        if "paused" in result and report["agent"] not in self._paused:
            require(len(failed) >= 3, "only three failed obligations pause a runner", report)
            self._paused.add(report["agent"])

    def _follow_doubts(self, entry, result, changed):
        self._asked_again -= {key for key, o in changed.items() if o["reason"] == "input_received"}
        key = entry.get("obligation")
        if key not in changed or (result or {}).get("refusal"):
            return
        if entry.get("action") == "requeue":
            self._asked_again.discard(key)
        before, after = self.obligations[key], changed[key]
        # A judgement also lets held signals go on, so only a report's effect stands alone.
        is_attempt = entry["type"] == "report" and before["state"] == "reviewing"
        if is_attempt and entry.get("verdict") == {"outcome": "unsure"}:
            require(after["kind"] == before["kind"], "an unsure answer is no debt", after)
            if after["state"] == "queued":
                require(key not in self._asked_again, "it is asked once more, not twice", after)
                self._asked_again.add(key)
            else:
                rests = after["state"], after["reason"]
                require(rests == ("blocked", "unsure"), "a doubt goes to a person", after)

    def _claimed(self, claim, result):
        is_paused = claim["agent"] in self._paused
        require(is_paused == (result.get("refusal") == "paused"), "a pause holds", claim, result)
        if result.get("refusal") == "resting":
            require(claim["agent"] in self._limited, "only a limit rests an agent", claim)
        if is_paused or result.get("refusal") == "resting":
            return
        ready = [
            o
            for o in self.obligations.values()
            if (o["agent"], o["state"], o["retry_at"]) == (claim["agent"], "queued", None)
            and o["claimable"]
            and claim.get("obligation") in (None, o["id"])
        ]
        ready.sort(key=lambda o: (-o["priority"], o["opened_at"], o["number"]))
        granted = result.get("fences", {})
        require(not self._leases.keys() & granted, "one holder at a time", claim)
        due = {o["id"]: self._fences[o["id"]] + 1 for o in ready[: claim.get("limit", 1)]}
        require(granted == due, "a queue serves its ready work in order", claim, granted, due)
        for key, fence in granted.items():
            self._fences[key], self._leases[key] = fence, self.now + self._lease

    def _renewed(self, renewal, result):
        is_holder = renewal["obligation"] in self._leases and self._is_latest(renewal)
        require(is_holder == ("refusal" not in result), "one holder at a time", renewal)
        if is_holder:
            key = renewal["obligation"]
            self._leases[key] = max(self._leases[key], self.now + self._lease)

    def _is_latest(self, entry):
        key = entry["obligation"]
        return (entry["agent"], entry["fence"]) == (
            self.obligations[key]["agent"],
            self._fences[key],
        )

    def _take(self, changed, entry):
        for key, after in changed.items():
            before = self.obligations.get(key)
            require(not before or before["number"] == after["number"], "an id is used once", after)
            if before and before["state"] in FINAL:
                require(before == after, "a final obligation never changes", before, after)
            elif after["state"] == "completed":
                is_proven = self._is_proven(after, entry, changed)
                require(is_proven, "only its own accepted verdict completes", after, entry)
            elif after["state"] == "suppressed":
                require(self._is_excused(after, entry), "a suppression has a cause", after, entry)
            if after["reason"] == "unknown_recipient":
                self._misaddressed.add((key, after["about"]))
                # One verdict can release a request with no recipient, and the work that names one.
                if after["parent"] and not (before and before["about"]):
                    self._misaddressed.add((key, None))
        if entry.get("type") == "judgement" and entry["obligation"] in changed:
            answer = entry["obligation"], entry["answer"]
            require(answer not in self._judged, "the first verdict wins", entry)
            self._judged.add(answer)
        self.obligations |= changed

    def _is_proven(self, obligation, entry, changed):
        if entry.get("obligation") != obligation["id"]:
            return self._is_approved(obligation, changed) or any(
                (child["parent"], child["agent"], child["state"], child["contract"])
                == (
                    obligation["id"],
                    obligation["delegated_to"],
                    "completed",
                    obligation["contract"],
                )
                for child in changed.values()
            )
        if entry["type"] == "action":
            has_reply = bool(self.obligations[obligation["id"]]["answer"])
            return (
                entry["action"] == "accept" and has_reply and obligation["evidence"] == "attested"
            )
        contract, grade = obligation["contract"], entry.get("verdict", {}).get("evidence")
        if obligation["kind"] in WORK and "review" in (contract or ()):
            return False  # This world has no branches, so only the approval completes such work.
        # A reviewer's contract is the fold's own, so the world has no digest of it.
        unknown = contract if obligation["kind"] == "review" else ()
        if grade not in GRADES or self.contracts.get(entry["contract"], unknown) != contract:
            return False
        proves = set((contract or {}).get("checks", ())) - set(
            entry["verdict"].get("conditions", ())
        )
        grades = {"keys": 1, "paths": 2, "checks": 3 if proves else 0}
        least = max(grades.get(name, 0) for name in contract or [""])
        if GRADES.index(grade) < least:
            return False
        if entry["type"] == "report":
            return self._is_latest(entry)
        return self._answers(self._signals[entry["answer"]], obligation)

    def _is_approved(self, work, changed):
        """By its contract's reviewer, after its own accepted answer."""
        return work["verdict"].outcome == "accepted" and any(
            (review["parent"], review["agent"], review["kind"], review["state"])
            == (work["id"], (work["contract"] or {}).get("review"), "review", "completed")
            and '"verdict": "approve"' in review["answer"]
            and review["answered_at"] >= work["answered_at"]
            for review in changed.values()
        )

    def _answers(self, signal, obligation):
        # A review is about its parent's message, and so about those that continue it.
        about = {obligation["id"], obligation["kind"] == "review" and obligation["parent"]} - {None}
        later = (o["message"] for o in self.obligations.values() if o["continues"] in about)
        is_in_time = datetime.fromisoformat(signal["at"]) > obligation["opened_at"]
        return (
            (signal["kind"], signal["thread"]) == ("answered", obligation["thread"])
            and signal.get("from") == obligation["agent"]
            and signal.get("message") in (None, obligation["message"], *later)
            and (obligation["kind"] != "reopened" or obligation["is_complaint"] or is_in_time)
        )

    def _is_excused(self, obligation, entry):
        reason = obligation["reason"]
        if reason in ("by_hand", "by_agent"):
            return entry["obligation"] == obligation["id"] and (
                reason == "by_hand" or self._is_latest(entry)
            )
        if reason in ("resolved", "recalled", "parent_suppressed"):
            return obligation["parent"] is not None or obligation["kind"] not in WORK
        if reason == "superseded":
            error = getattr(obligation["verdict"], "error", None)
            require(error in SEEN_UNDONE, "no promise or silence is superseded", obligation)
        relayed = {"kind": "received", "relayed": True, "thread": obligation["thread"]}
        if reason == "no_reply_expected" and self._has_signal(relayed):
            return True
        wanted = {
            "cancelled": {"kind": "closed", "reason": "cancelled", "from": obligation["sender"]},
            "superseded": {"kind": "received", "from": obligation["sender"]},
            "continued": {"kind": "received", "from": obligation["sender"]},
            "no_reply_expected": {"kind": "received", "expects_reply": False},
        }[reason] | {"thread": obligation["thread"]}
        return self._has_signal(wanted)

    def _has_signal(self, wanted):
        return any(all(s.get(k) == v for k, v in wanted.items()) for s in self._signals.values())
