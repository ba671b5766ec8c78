"""Criteria, a reviewer and a due time through the HTTP API, and on the dashboard."""

from duty_loop import DutyLoop


async def test_a_posted_contract_is_reviewed_and_the_page_shows_it(http, client, tmp_path):
    contract = {"criteria": ["The <b>value</b> is set."], "review": "critic"}
    signal = {"kind": "received", "thread": "t", "from": "ana", "to": "coder", "text": "Set a."}
    signal |= {"contract": contract, "due": "2099-01-01T00:00:00Z"}
    assert (await http.post("/api/signals", json=[signal])).is_success

    def coder(context):
        (context.workspace / "a.py").write_text("a = 1\n")
        return context.answer("I set a in a.py.\nCRITERION 1: a.py:1")

    def critic(_):
        return {"verdict": "request_changes", "comments": "Use <i>2</i>.", "unmet": [1]}

    (workspace := tmp_path / "project").mkdir()
    work = await DutyLoop(client, "coder", coder, workspace=workspace).run_once()
    await DutyLoop(client, "critic", critic).run_once()
    found = (await http.get(f"/api/obligations/{work.id}")).json()
    assert (found["reason"], found["due"]) == ("changes_requested", signal["due"])
    assert found["criteria"][0]["result"] == "unmet"
    assert found["review_rounds"][0]["comments"] == "Use <i>2</i>."
    page = (await http.get(f"/obligations/{work.id}")).text
    assert "unmet: The &lt;b&gt;value" in page and "critic asked for changes" in page
    assert "<i>2</i>" not in page
