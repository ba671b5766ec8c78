"""OMEGA's validator: judges one attempt by its reply, the files it changed and its checks."""

import asyncio
import copy
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from omega.checks import Check, CheckResult, mask_secrets, run_check
from omega.structure import judge_structure
from omega.text import judge_text
from omega.workspace import rulings
from omega.workspace.baseline import VERSION, read_baseline, take_baseline
from omega.workspace.errors import Unverifiable
from omega.workspace.inspection import Inspection, Inspector
from omega.workspace.receipt import write_receipt
from omega.workspace.store import Store
from omega.workspace.turn import Turn, current_turn
from signalstream.contract import Contract
from signalstream.signal import Action
from signalstream.verdict import BLOCKING_ERRORS, Verdict

__all__ = ["Turn", "Unverifiable", "Validator"]

_NO_CONTRACT = Contract()


class Validator:
    """Judges the attempts made in one workspace, or in none.

    async with validator.turn(contract, obligation_id):
        baseline = logged_baseline or await validator.baseline(contract)
        reply = await agent()
        verdict = await validator.judge(
            request=text, reply=reply, contract=contract, baseline=baseline
        )
    """

    def __init__(
        self, workspace: Path | None, checks: Mapping[str, Check], *, apart: str | None = None
    ) -> None:
        """`apart` names locks and a journal of its own, for judging inside another's turn."""
        self._store = None if workspace is None else Store(Path(os.path.realpath(workspace)), apart)
        self._checks = dict(checks)
        self._held: list[Turn] = []

    def turn(
        self, contract: Contract | None, obligation: str | None = None, *, confined: bool = False
    ) -> Turn:
        """The hold on the workspace, to keep from before the baseline until after the verdict.

        `obligation` keeps a retry's edits this work's own even if the retry crashes. `confined`
        says that the agent only runs inside turns, so edits between them earn it no credit.
        """
        return Turn(self._store, self._held, contract, obligation, confined)

    def on(self, store: Store) -> "Validator":
        """This validator, with its turns, judging a private copy of its workspace."""
        other = copy.copy(self)
        other._store = store
        return other

    def checks(self, contract: Contract) -> list[Check]:
        return [self._checks[name] for name in contract.checks if name in self._checks]

    async def end_detached(self, obligation: str) -> None:
        """End a detached turn that gets no verdict, so that it overlaps no later one."""
        if self._store is not None:
            await asyncio.to_thread(self._store.end_attempts, obligation)

    def owns(self, baseline: Mapping[str, Any] | None) -> bool:
        """Whether `baseline` was taken in this workspace."""
        if self._store is None or baseline is None:
            return False
        return baseline.get("version") == VERSION and baseline.get("workspace") == self._store.id

    async def baseline(
        self, contract: Contract | None, *, turn: Turn | None = None
    ) -> dict[str, Any] | None:
        """Record the workspace before an obligation's first attempt; None with no workspace.

        Raises Unverifiable if work under this contract could not be judged here.
        """
        contract = contract or _NO_CONTRACT
        self._refuse_unjudgeable(contract)
        if self._store is None:
            return None
        turn = turn or self._own_turn(contract, set())
        names, key = (set(turn.names), turn.key) if turn else (set(), None)
        try:
            taken = await asyncio.to_thread(
                take_baseline, self._store, contract, self._checks, names, key
            )
        except OSError as error:
            raise Unverifiable.from_os_error(error) from error
        if turn:
            turn.names.update(taken["names"])
        return taken

    async def judge(
        self,
        *,
        request: str | None,
        reply: str | None,
        contract: Contract | None,
        baseline: dict[str, Any] | None,
        actions: list[Action] | None = None,
        failure: str | None = None,
        turn: Turn | None = None,
    ) -> Verdict:
        """The verdict on one attempt. `failure` describes a run that crashed or timed out.

        `turn` is needed only if several are held, and this task did not acquire the right one.
        """
        reply = reply or ""
        if failure is not None:
            failure = mask_secrets(failure, os.environ).encode(errors="replace").decode()
        on_disk = contract is not None and contract.needs_workspace
        if not on_disk and (self._store is None or baseline is None):
            return _judge_words(request, reply, contract, actions, failure)
        contract = contract or _NO_CONTRACT
        try:
            inspector = await self._inspector(contract, baseline, turn)
            seen = await asyncio.to_thread(inspector.inspect)
            results: list[CheckResult] = []
            if seen.damage:
                verdict = rulings.rule_on_damage(seen.damage)
            elif seen.findings or contract.checks:
                on_json = judge_structure(reply, contract, request) if contract.wants_json else None
                verdict = await self._judge_work(inspector, seen, on_json, results)
                if not seen.damage:
                    verdict = rulings.explain_unmet(verdict, request, reply, failure)
            else:
                words = contract if contract.wants_json else None
                verdict = _judge_words(request, reply, words, actions, failure)
                if words is None:
                    verdict = rulings.rule_without_contract(verdict, request, reply, seen)
            if verdict.outcome == "accepted":
                await asyncio.to_thread(inspector.record_acceptance, seen)
        except (OSError, Unverifiable) as error:
            cause = Unverifiable.from_os_error(error) if isinstance(error, OSError) else error
            return rulings.unverifiable(cause.rule, cause.detail)
        return replace(verdict, receipt=write_receipt(seen, results))

    async def run_check(self, name: str) -> Verdict | None:
        """One check, with no attempt to judge; None if it passes. Raises Unverifiable."""
        self._refuse_unjudgeable(Contract(checks=[name]))
        store, check = self._store, self._checks[name]
        assert store is not None
        try:
            await asyncio.to_thread(store.clear_bytecode)
        except OSError as error:
            raise Unverifiable.from_os_error(error) from error
        result = await run_check(name, check, store.root, store.bytecode)
        return rulings.rule_on_check(result, check.timeout)

    async def _judge_work(
        self,
        inspector: Inspector,
        seen: Inspection,
        on_json: Verdict | None,
        results: list[CheckResult],
    ) -> Verdict:
        """Files, then JSON, then checks, which cost the most. Their results go to `results`."""
        contract, store = inspector.contract, inspector.store
        on_files = rulings.rule_on_targets(seen.findings)
        if on_json and on_json.outcome != "accepted":
            if on_files is None or on_json.error in BLOCKING_ERRORS:
                return on_json
            return replace(on_files, detail=f"{on_files.detail} {on_json.detail}")
        if on_files:
            return on_files
        for name in dict.fromkeys(contract.checks):
            check = self._checks[name]
            await asyncio.to_thread(store.clear_bytecode)
            results.append(await run_check(name, check, store.root, store.bytecode))
            seen.damage = await asyncio.to_thread(inspector.inspect_after_check)
            if seen.damage:
                return rulings.rule_on_damage(seen.damage, name)
            if failed := rulings.rule_on_check(results[-1], check.timeout):
                return failed
        if results:
            return Verdict("accepted", "checked", rule="checks_passed")
        return Verdict("accepted", "observed", rule="targets_met")

    async def _inspector(
        self, contract: Contract, logged: dict[str, Any] | None, turn: Turn | None
    ) -> Inspector:
        self._refuse_unjudgeable(contract)
        compares = contract.paths or contract.creates or contract.deletes or contract.protected
        compares_for_check = any(self._checks[name].protected for name in contract.checks)
        if logged is None and not (compares or compares_for_check):
            logged = await self.baseline(contract, turn=turn)
        if logged is None or self._store is None:
            raise Unverifiable(
                "No baseline was taken before the work, so there is nothing to compare the files "
                "with. Claim the work before doing it.",
                "no_baseline",
            )
        baseline = read_baseline(self._store, logged)
        names = set(baseline.names)
        turn = turn or self._own_turn(contract, names)
        if turn is None:
            return Inspector(self._store, contract, baseline, names, None, False)
        return Inspector(
            self._store, contract, baseline, names | turn.names, turn.key, turn.confined
        )

    def _own_turn(self, contract: Contract, names: set[str]) -> Turn | None:
        """The caller's turn, which another task may have acquired."""
        if (turn := current_turn.get()) in self._held and not names:
            return turn
        named = [held for held in self._held if held.names & names]
        if turn in self._held and (turn in named or not named):
            return turn
        fitting = named or [h for h in self._held if (h.contract or _NO_CONTRACT) == contract]
        return fitting[0] if len(fitting) == 1 else None

    def _refuse_unjudgeable(self, contract: Contract) -> None:
        if self._store is None and contract.needs_workspace:
            raise Unverifiable(
                "The contract names files or checks, but the agent has no workspace. Give it one "
                "with --workspace, or with `workspace` in its [agents.NAME] table.",
                "no_workspace",
            )
        for name in contract.checks:
            if name not in self._checks:
                raise Unverifiable(
                    f"The contract names the check {name!r}, which the policy does not define "
                    f"(it has: {', '.join(sorted(self._checks)) or 'none'}). Add it to [checks].",
                    "unknown_check",
                )


def _judge_words(
    request: str | None,
    reply: str,
    contract: Contract | None,
    actions: list[Action] | None,
    failure: str | None,
) -> Verdict:
    verdict = judge_text(request, reply, contract, actions)
    if failure is None or verdict.evidence == "structure":
        return verdict
    return rulings.run_failed(failure)
