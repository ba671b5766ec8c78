import random
from datetime import UTC, datetime, timedelta


def asked(message, text="Which port does staging use?", **fields):
    about = {"id": f"ask-{message}", "kind": "received", "thread": "t", "message": message}
    return about | {"from": "lead", "to": "coder", "text": text} | fields


def replied(message, text="8443", **fields):
    about = {"id": f"reply-{message}", "kind": "answered", "thread": "t", "message": message}
    return about | {"from": "coder", "to": "lead", "text": text} | fields


def tangled_history(seed, count):
    """Recent signals of every kind, in time order, crowded into a few threads."""
    chance = random.Random(seed)
    start = datetime.now(UTC) - timedelta(minutes=2)
    replies = ["8443", "On it.", "Which staging do you mean?", "I can't access that.", None]
    others = ["delivered", "ack_received", "closed", "stale", "semantic_debt", "delivery_failed"]
    for number in range(count):
        message = f"m{number // 4 + chance.randrange(3)}"
        common = {
            "id": f"e{number}",
            "thread": f"t{int(message[1:]) % 7}",
            "at": (start + timedelta(milliseconds=number)).isoformat(),
        }
        roll = chance.random()
        if roll < 0.3:
            yield asked(message, **common)
        elif roll < 0.6:
            yield replied(chance.choice([message, message, None]), chance.choice(replies), **common)
        elif (kind := chance.choice([*others, "semantic_debt_reopened"])) == "ack_received":
            yield replied(message, None, kind=kind, **common)
        else:
            yield asked(
                message, None, kind=kind, reason=chance.choice([None, "cancelled"]), **common
            )
