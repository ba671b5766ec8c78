"""Logs a chosen verdict as a duty loop would, for tests of what verdicts do and how they show."""

from reactor.client.queue import QueueClient
from signalstream.entries import Claim, Report, Verdict
from signalstream.signals import contract_digest

UNSURE = Verdict("unsure", rule="no_reason", detail="State the result plainly.")
CLAIM = "I emailed the team."
TRUSTED = Verdict("accepted", "text", unchecked=(CLAIM,), conditions=("tests",))


async def attempt(client, work, reply, verdict):
    queue_client, whose = (
        QueueClient(client.session, work.agent),
        {"agent": work.agent, "obligation": work.id},
    )
    outcome = await queue_client.submit(Claim(holder=queue_client.holder, at_once=True, **whose))
    report = Report(fence=outcome.result.fences[work.id], ending="answered", text=reply, **whose)
    report.verdict, report.contract = verdict, contract_digest(work.contract)
    assert (await queue_client.submit(report)).result.refusal is None


async def judged(client, text, reply, *verdicts, agent="coder", **asking):
    """A request, with one attempt for each verdict."""
    asked = await client.ask(agent, text, sender="lead", **asking)
    for verdict in verdicts:
        await attempt(client, await client.obligation(asked), reply, verdict)
    return asked


async def left_unsure(client, text="Fix the login bug", reply="asdf qwer zxcv", **asking):
    return await judged(client, text, reply, UNSURE, UNSURE, **asking)


async def taken_on_trust(client, **asking):
    return await judged(client, "Tell the team", f"{CLAIM} They have the date.", TRUSTED, **asking)
