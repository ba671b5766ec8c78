import pytest
import torch

from omega.forecast.training import fit
from tests.support.fleet import tickets


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def model():
    return fit(tickets(400), profile="local_editing")
