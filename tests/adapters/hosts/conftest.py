import pytest

from tests.adapters.hosts.writers import Claude, Codex


@pytest.fixture(params=["claude", "old claude", "codex", "old codex"])
def chat(request, tmp_path):
    (folder := tmp_path / "chats").mkdir()
    return (Claude if "claude" in request.param else Codex)(folder, "old" not in request.param)
