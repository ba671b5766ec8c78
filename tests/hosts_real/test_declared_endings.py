import json

ASKED, PORT = "Which port is it?", "It is port 80."


def attempt(lab, *moves, code=0):
    lab.model.moves[:] = moves
    return lab.json("duty", "coder", "--host", lab.host, "--once", code=code)


def test_the_ending_is_heard_and_the_requester_gets_only_the_reply(lab):
    lab.start_reactor()
    asked = lab.run("reactor", "ask", "coder", ASKED).stdout.strip()
    refused = attempt(lab, lab.declare(PORT, "partial"), code=1)
    assert (refused["verdict"]["rule"], refused["answer"]) == ("declared_partial", PORT)
    assert '"enum":["done","partial"' in lab.model.requests[-1], "the model is given our schema"
    ack = attempt(lab, lab.declare("On it, I will report back.", "done"), code=1)
    assert ack["reason"] == "ack_only"
    assert attempt(lab, lab.declare(PORT, "done"))["answer"] == PORT
    logged = lab.run("reactor", "logs", asked).stdout
    assert logged.count(PORT) == 2
    assert "reactor_ending" not in logged and "structured" not in logged.lower()
    assert lab.json("readback", "--hosts")["obligations"] == []


def test_it_goes_with_a_json_contract(lab):
    lab.start_reactor()
    lab.run("reactor", "ask", "coder", ASKED, "--key", "port")
    assert attempt(lab, lab.declare('{"host": "a"}', "done"), code=1)["state"] == "queued"
    assert attempt(lab, lab.declare('{"port": 80}', "promise"), code=1)["reason"] == "ack_only"
    done = attempt(lab, lab.declare('{"port": 80}', "done"))
    assert (json.loads(done["answer"]), done["evidence"]) == ({"port": 80}, "structure")


def test_handing_the_reply_over_is_no_deed(lab):
    lab.start_reactor()
    lab.run("reactor", "ask", "coder", "Change the port in port.py to 8443.")
    claim = lab.declare("I sent the mail to the team, and changed port.py.", "done")
    assert attempt(lab, claim, code=1)["reason"] == "unsupported_claim"


def test_reactor_lines_and_plain_words_still_count(lab):
    lab.start_reactor()
    line = "REACTOR BLOCKED: the proxy's settings"
    # Claude Code reminds a model that ends in plain words.
    for moves in ([lab.declare(line, "failure")], [line, lab.declare("I stopped.", "failure")]):
        lab.run("reactor", "ask", "coder", ASKED)
        blocked = attempt(lab, *moves, code=1)
        assert (blocked["state"], blocked["reason"]) == ("blocked", "the proxy's settings")
    lab.run("reactor", "ask", "coder", ASKED)
    assert attempt(lab, PORT, "I have no such tool.")["answer"] == PORT
    assert lab.json("readback", "--hosts")["obligations"] == []
