"""Predicts the next state, and measures how wrong that was."""

from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional

_MOMENTUM = 0.99


class JEPAPredictor(nn.Module):
    """Predicts in a space of embeddings, against a moving average of its own encoder."""

    def __init__(self, width: int, size: int = 16) -> None:
        super().__init__()
        self.encoder = nn.Linear(width, size)
        self.target = deepcopy(self.encoder).requires_grad_(False)
        self.predictor = nn.Sequential(nn.Linear(size, width), nn.SiLU(), nn.Linear(width, size))
        self.sensitivity = nn.Parameter(torch.zeros(width))
        self.readiness = nn.Parameter(torch.ones(width))

    def frustration(self, state: Tensor, following: Tensor) -> Tensor:
        error = self.predictor(self.encoder(state)) - self.target(following.detach())
        frustration: Tensor = error.square().mean(dim=-1)
        return frustration

    def plasticity(self, frustration: Tensor) -> Tensor:
        """How much of an event each part of the state takes in. It rises with frustration."""
        rise = functional.softplus(self.sensitivity) * frustration.detach()[:, None]
        return torch.sigmoid(self.readiness + rise)

    def loss(self, state: Tensor, following: Tensor) -> Tensor:
        """A constant embedding would be predicted perfectly, so spread is asked for too."""
        covariance = self.encoder(state).T.cov()
        variance = covariance.diagonal()
        collapse = functional.relu(1 - (variance + 1e-4).sqrt()).mean()
        redundancy = (covariance - variance.diag()).square().sum() / len(variance)
        loss: Tensor = self.frustration(state, following).mean() + 4 * collapse + 0.2 * redundancy
        return loss

    @torch.no_grad()
    def follow(self) -> None:
        """Moves the target a little towards the encoder. Call it after each step of training."""
        for slow, quick in zip(self.target.parameters(), self.encoder.parameters(), strict=True):
            slow.lerp_(quick, 1 - _MOMENTUM)
