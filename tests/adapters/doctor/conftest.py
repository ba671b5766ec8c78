import pytest

from tests.support.managers import in_process, stand_in_managers


@pytest.fixture(autouse=True)
def managers(tmp_path, monkeypatch):
    with stand_in_managers(tmp_path / "managers", monkeypatch) as folder:
        yield folder


@pytest.fixture
def run(monkeypatch, capfd):
    return in_process(monkeypatch, capfd)
