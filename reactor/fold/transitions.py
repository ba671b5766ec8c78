"""Every way an obligation's state can change.

An ACK is not an event here, so it cannot end anything. Only two events lead to `completed`:
an accepted verdict, and the completion of a delegated child, which took one itself.
"""

from typing import Literal

from reactor.obligation import State

Event = Literal[
    "claim", "answer", "accept", "requeue", "block", "delegate", "child_completed", "suppress"
]

TRANSITIONS: dict[State, dict[Event, State]] = {
    "queued": {
        "claim": "reviewing",
        "answer": "answered",
        "requeue": "queued",
        "block": "blocked",
        "delegate": "delegated",
        "suppress": "suppressed",
    },
    "reviewing": {
        "answer": "answered",
        "requeue": "queued",
        "block": "blocked",
        "delegate": "delegated",
        "suppress": "suppressed",
    },
    "answered": {
        "accept": "completed",
        "answer": "answered",
        "requeue": "queued",
        "block": "blocked",
        "delegate": "delegated",
        "suppress": "suppressed",
    },
    "blocked": {
        "answer": "answered",
        "requeue": "queued",
        "block": "blocked",
        "delegate": "delegated",
        "suppress": "suppressed",
    },
    "delegated": {
        "child_completed": "completed",
        "answer": "answered",
        "requeue": "queued",
        "block": "blocked",
        "suppress": "suppressed",
    },
    "completed": {},
    "suppressed": {},
}
