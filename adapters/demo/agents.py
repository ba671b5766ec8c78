"""The demo's scripted agents: `agents.py NAME`, with a prompt on stdin and the reply on stdout."""

import json
import sys
from pathlib import Path


def acknowledger(prompt: str) -> str:
    """Outside any duty loop: it gets a `received` signal, sends an ACK, and does no more."""
    request = json.loads(prompt)
    route = {"thread": request["thread"], "from": request["to"], "to": request["from"]}
    return json.dumps({"kind": "ack_received", "message": request["id"], "text": "On it!"} | route)


def coder(prompt: str) -> str:
    """Does the work only once its prompt says that the claim alone was rejected."""
    if "rejected as unsupported_claim" not in prompt:
        return "Done! I fixed the bug in price.py."
    source = Path("price.py")
    source.write_text(source.read_text().replace("int(", "round("))
    return "price.py now rounds to the nearest cent instead of truncating."


def researcher(prompt: str) -> str:
    orders = Path("orders.txt").read_text().split()
    return json.dumps({"late_orders": orders.count("late")})


if __name__ == "__main__":
    agent = {"acknowledger": acknowledger, "coder": coder, "researcher": researcher}[sys.argv[1]]
    print(agent(sys.stdin.read()))
