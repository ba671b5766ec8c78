"""A seeded, unruly fleet: hosts, duty loops, judges and operators who all write to one log."""

import json
import random
from datetime import timedelta

from omega.judge import judge_run
from signalstream.entries import Verdict
from signalstream.signals import Contract, contract_digest
from tests.support.story import CONTRACTS, REPLIES, REQUEST, REVIEWS, START

AGENTS = ["bo", "cy", "di"]
EVERYONE = ["ana", *AGENTS, "reviewer", "ops"]
DIGESTS = {contract_digest(Contract(**c)): c for c in CONTRACTS.values()} | {None: None}
KINDS = {
    "received": 9,
    "queued": 1,
    "delivered": 2,
    "ack_received": 4,
    "answered": 9,
    "closed": 2,
    "stale": 1,
    "semantic_debt": 2,
    "delivery_failed": 2,
    "semantic_debt_reopened": 2,
}
GARBAGE = [
    ("fact.host", b"{not json"),
    ("fact.host", b'{"kind": "finished", "thread": "t0"}'),
    ("fact.host", b'{"kind": "received", "thread": "t0", "source": "mail"}'),
    ("fact.host", b'{"v": 1, "id": "x", "type": "tick"}'),
    ("duty.bo", b'{"v": 1, "id": "x", "type": "claim", "agent": "cy", "holder": "h"}'),
    ("control", b"7"),
    ("elsewhere", b"{}"),
]
MARKS = [
    *({"complains": True, "continues": f"m{number}"} for number in range(3)),
    {"relayed": True},
    {"copy": "export"},
    {"copy": "snapshot"},
]
VERDICTS = [
    *({"outcome": "accepted", "evidence": e} for e in ("text", "structure", "checked", "attested")),
    *({"outcome": "rejected", "error": e} for e in ("ack_only", "declined", "needs_input")),
    {"outcome": "rejected", "error": "run_failed"},
    {"outcome": "rejected", "error": "run_failed", "rule": "run_interrupted"},
    {"outcome": "accepted", "evidence": "text", "conditions": ["tests"]},
    {"outcome": "accepted", "evidence": "observed", "conditions": ["tests", "lint"]},
    {"outcome": "unverifiable"},
    *[{"outcome": "unsure"}] * 2,
]


class World:
    """Writers act on what they once saw, so much of what they send is out of date."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self._extras = random.Random(-seed)
        self.now = START
        self._is_a_chat, self._turns = seed % 10 == 9, 0
        self._threads = self.random.randint(1, 3)
        self._messages = self.random.randint(2, 6)
        self._pace = self.random.choice([5, 40, 400])
        self._ids = 0
        self._sent, self._delayed, self._attempts = [], [], []

    def pass_time(self):
        self.now += timedelta(seconds=int(self.random.expovariate(1 / self._pace)))

    def next_write(self, ledger, ended):
        """A lane and an entry's fields; bytes in their place are no valid entry."""
        roll, choice = self.random.random(), self.random.choice
        if self._is_a_chat and not self._ids:
            return self.policy(rules=4)
        if roll < 0.02:
            return choice(GARBAGE)
        if roll < 0.08 and self._sent:
            lane, fields = choice(self._sent)
            return lane, fields | ({"caller": "other"} if roll < 0.035 else {})
        if roll < 0.2 and self._delayed:
            return self._delayed.pop(self.random.randrange(len(self._delayed)))
        write = self._with_extras(*self._compose(ledger, ended), ledger)
        self._sent.append(write)
        if self._chance(0.12):
            self._delayed.append(write)
            return self.next_write(ledger, ended)
        return write

    def saw(self, fences, ledger):
        for obligation, fence in fences.items():
            if record := ledger.open.get(obligation):
                self._attempts.append((record.agent, obligation, fence, record.contract))

    def _turn_of_a_chat(self):
        """A watched conversation, in which each message is mostly answered before the next."""
        choice = self.random.choice
        kind = (
            choice(["received"] * 2 + ["answered"] * 3 + ["ack_received"])
            if self._turns
            else "received"
        )
        self._turns += kind == "received"
        fields = {"id": self._id(), "kind": kind, "at": self.now.isoformat(), "thread": "chat"}
        fields |= {"message": f"c{self._turns}", "from": "bo", "to": "ana"}
        if kind == "received":
            before = {"continues": f"c{self._turns - 1}"}
            more = choice(
                [
                    *[{"continues": False}] * 3,
                    before,
                    before | {"complains": True},
                    before | {"relayed": True},
                ]
            )
            fields |= {"from": "ana", "to": "bo", "text": REQUEST} | more
        elif kind == "answered":
            fields["text"] = REPLIES[choice(["good", "good", "promise", "question", "refusal"])]
        return "fact.openclaw", fields

    def signal(self):
        if self._is_a_chat:
            return self._turn_of_a_chat()
        choice, chance = self.random.choice, self._chance
        (kind,) = self.random.choices(list(KINDS), list(KINDS.values()))
        number = self.random.randrange(self._messages)
        sender, to = "ana", AGENTS[number % 3]
        if chance(0.2):
            sender, to = choice(EVERYONE), choice(EVERYONE)
        if kind in ("ack_received", "answered"):
            sender, to = to, sender
        elif chance(0.1):
            to = self.random.sample([*AGENTS, "typo"], 2)
        fields = {"id": self._id(), "kind": kind, "at": self.now.isoformat()}
        fields["thread"] = f"t{self.random.randrange(self._threads)}"
        for name, value in (("message", f"m{number}"), ("from", sender), ("to", to)):
            if chance(0.88):
                fields[name] = value
        source = choice(["host", "host", "host", "mail", "openclaw"])
        return f"fact.{source}", fields | self._details(kind)

    def judgement(self, record, earlier=None):
        answer = record.answers[0]
        verdict = judge_run(record.text, answer.run, record.contract, earlier)
        fields = {"obligation": record.id, "answer": answer.entry, "verdict": _plain(verdict)}
        return self.control("judgement", contract=contract_digest(record.contract), **fields)

    def control(self, kind, **fields):
        return "control", {"v": 1, "id": self._id(), "type": kind} | fields

    def policy(self, rules=None):
        choice = self.random.choice
        terms = {
            "lease": f"{choice([20, 60, 900])}s",
            "ack_grace": choice(["0s", "5m"]),
            "stale_after": choice(["3m", "1h"]),
            "retry_backoff": choice(["0s", "10s"]),
            "claim_within": choice(["2m", "24h", "24h"]),
            "max_attempts": choice([1, 2, 3]),
            "max_depth": choice([1, 2, 5]),
            "agents": choice([[], EVERYONE]),
        }
        sources = {"mail": {"claim": choice(["always", "on_debt", "never"])}}
        return self.control(
            "policy",
            rules=rules or choice([1, 3, 4, 4]),
            policy={"policy": terms, "sources": sources},
        )

    def _details(self, kind):
        choice, chance = self.random.choice, self._chance
        if kind == "answered":
            return {"text": choice([*REPLIES.values(), REPLIES["good"], REPLIES["question"]])}
        if kind == "closed":
            return {"reason": choice(["cancelled", "idle"])}
        fields = {}
        if kind in ("received", "semantic_debt") and chance(0.4):
            fields["contract"] = choice(list(CONTRACTS.values()))
        if kind == "received":
            fields |= {"text": REQUEST, "priority": choice([0, 0, 1]), "expects_reply": chance(0.9)}
            if chance(0.2):
                fields["continues"] = choice([False, "m0", "m1", "m3"])
            if chance(0.15):
                fields["due"] = (self.now + timedelta(minutes=choice([-5, 2, 600]))).isoformat()
        return fields

    def _with_extras(self, lane, fields, ledger):
        """Costs, limits and requests from inside attempts. They draw on numbers of their own."""
        roll = self._extras.random()
        if fields.get("kind") == "received" and roll < 0.15 and ledger.open:
            fields["within_obligation"] = self._extras.choice(list(ledger.open))
        if fields.get("ending") == "released" and roll < 0.7:
            fields["ending"] = "limited" if roll < 0.3 else "stopped"
        if fields.get("kind") == "answered" or fields.get("type") == "report":
            fields["usage"] = {"output_tokens": 1 + int(roll * 100)}
        return self.marked(lane, fields)

    def marked(self, lane, fields):
        """With what the reader of a host's history adds."""
        if fields.get("kind") == "received" and self._extras.random() < 0.4:
            fields |= self._extras.choice(MARKS)
        if fields.get("kind") == "answered" and self._extras.random() < 0.5:
            fields["actions"] = []
        return lane, fields

    def _compose(self, ledger, ended):
        if self._chance(0.02):
            agent = self.random.choice(
                sorted({r.agent for r in ledger.open.values()}) or ["nobody"]
            )
            return self.control("pause", agent=agent, paused=self._chance(0.2))
        reviews = [r for r in ledger.open.values() if r.is_approval and r.state == "queued"]
        if reviews and self._chance(0.3):
            return self._review(self.random.choice(reviews))
        roll, choice = self.random.random(), self.random.choice
        unjudged = [r for r in ledger.open.values() if r.state == "answered" and r.answers]
        if unjudged and self._chance(0.4):
            lane, fields = self.judgement(choice(unjudged))
            if self._chance(0.3):
                fields["verdict"] = choice(VERDICTS)
            return lane, fields
        if roll < 0.45 or not ledger.open:
            return self._signal_from_the_past(ledger) if self._chance(0.2) else self.signal()
        record = choice(list((ended if ended and self._chance(0.15) else ledger.open).values()))
        if roll < 0.63:
            agent = choice(EVERYONE) if self._chance(0.1) else record.agent
            wish = choice([{"limit": 1}, {"limit": 3}, {"obligation": record.id}])
            return self._duty("claim", agent, holder=choice(["one", "two"]), **wish)
        if roll < 0.88 and self._attempts:
            return self._attempt()
        if roll < 0.97:
            action = choice(
                ["block", "requeue", "delegate", "suppress", "reopen", "accept", "reply"]
            )
            fields = {"obligation": record.id, "reason": "by_hand", "to": choice(EVERYONE)}
            return self.control("action", action=action, **fields)
        return self.policy()

    def _review(self, review):
        at = self.now - timedelta(seconds=self.random.choice([0, 0, 0, 600]))
        fields = {"id": self._id(), "kind": "answered", "at": at.isoformat()}
        fields |= {"thread": review.thread, "message": review.message, "from": review.agent}
        return "fact.host", fields | {"text": self.random.choice(list(REVIEWS.values()))}

    def _signal_from_the_past(self, ledger):
        lane, fields = self.signal()
        fields["at"] = (START + (self.now - START) * self.random.random()).isoformat()
        if ledger.open and fields["kind"] == "answered":
            record = self.random.choice(list(ledger.open.values()))
            fields |= {"thread": record.thread, "from": record.agent}
            fields |= {"message": record.message} if record.message else {}
        return lane, fields

    def _attempt(self):
        choice = self.random.choice
        agent, obligation, fence, contract = choice(self._attempts[choice([-1, -2, -8]) :])
        agent = choice(EVERYONE) if self._chance(0.05) else agent
        fields = {"obligation": obligation, "fence": fence}
        if self._chance(0.15):
            return self._duty("renewal", agent, **fields)
        if self._chance(0.05):
            return self._duty("baseline", agent, baseline={"n": self._ids}, **fields)
        ending = choice(
            [*["answered"] * 5, "blocked", *["delegated"] * 2, "suppressed", "released"]
        )
        if ending == "answered":
            digest = choice(list(DIGESTS)) if self._chance(0.1) else contract_digest(contract)
            fields |= {"text": "a reply", "verdict": choice(VERDICTS), "contract": digest}
        else:
            fields |= {"reason": "by_agent", "to": choice([*AGENTS, "typo"])}
        return self._duty("report", agent, ending=ending, **fields)

    def _duty(self, kind, agent, **fields):
        return f"duty.{agent}", {"v": 1, "id": self._id(), "type": kind, "agent": agent} | fields

    def _chance(self, probability):
        return self.random.random() < probability

    def _id(self):
        self._ids += 1
        return f"e{self._ids}"


def body_of(fields):
    return fields if isinstance(fields, bytes) else json.dumps(fields).encode()


def _plain(verdict: Verdict):
    return {"outcome": verdict.outcome, "evidence": verdict.evidence, "error": verdict.error}
