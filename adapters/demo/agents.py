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


def builder(prompt: str) -> str:
    """Does a backlog's task, and names the tax rate only once its reviewer has asked for that."""
    if "Add export.py" in prompt:
        return "Should the export be CSV or JSON?\nREACTOR ENDING: question"
    if "Add receipt.py" in prompt:
        Path("receipt.py").write_text("from tax import gross\n\nprint(gross(100))\n")
        return "I added receipt.py, which prints the price with tax."
    head, rate = ("RATE = 1.2\n\n\n", "RATE") if "Name the rate" in prompt else ("", "1.2")
    Path("tax.py").write_text(f"{head}def gross(net):\n    return net * {rate}\n")
    return "I added tax.py."


def critic(prompt: str) -> str:
    if "net * 1.2" in prompt:
        return json.dumps({"verdict": "request_changes", "comments": "Name the rate."})
    return json.dumps({"verdict": "approve", "comments": "It does what was asked."})


if __name__ == "__main__":
    agents = {each.__name__: each for each in (acknowledger, coder, researcher, builder, critic)}
    print(agents[sys.argv[1]](sys.stdin.read()))
