"""Fits and saves the `Convolution`s. They are fitted together, and share their words' vectors."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from safetensors.numpy import save_file
from torch import Tensor, nn

from omega.learned.convolution import LAYERS, WINDOW, Convolution
from omega.learned.ngrams import WEIGHTS
from omega.learned.pieces import MARKS, UNKNOWN
from training.vectors import WordVectors

_WIDTH, _FILTERS = 32, 160
_BATCH, _PASSES, _RATE = 128, 6, 5e-3
_HIDDEN_WORDS, _NOISE, _DROPOUT = 0.05, 0.3, 0.2


class Text(NamedTuple):
    text: str
    tags: Collection[str]
    """The labels of which one is right."""
    weight: float
    fold: int


class Batch(NamedTuple):
    name: str
    distinct: Tensor
    """The rows of its words."""
    places: Tensor
    """For each text and word, its place among those. A short text's last window is repeated."""
    wanted: Tensor
    weights: Tensor


class _Filters(nn.Module):
    def __init__(self, labels: int) -> None:
        super().__init__()
        self.kernel = nn.Linear(len(WINDOW) * _WIDTH, _FILTERS)
        self.output = nn.Linear(_FILTERS, labels)

    def forward(self, windows: Tensor) -> Tensor:
        strongest = self.kernel(windows.flatten(2)).max(1).values.relu()
        return self.output(nn.functional.dropout(strongest, _DROPOUT))


def fit_convolutions(
    texts: Mapping[str, Sequence[Text]], labels: Mapping[str, Sequence[str]], words: WordVectors
) -> dict[str, Convolution]:
    """The pretrained vectors stay as they are. What is learned is how to shorten them."""
    torch.manual_seed(0)
    chance = np.random.default_rng(0)
    pretrained = torch.from_numpy(np.pad(words.vectors, ((len(MARKS), 0), (0, 0))))
    pretrained[: len(MARKS)] = torch.randn(len(MARKS), pretrained.shape[1])
    shorten = nn.Linear(pretrained.shape[1], _WIDTH)
    filters = nn.ModuleDict({name: _Filters(len(labels[name])) for name in texts})
    batches = [b for n in texts for b in _batches(n, texts[n], labels[n], words, chance)]
    groups = [{"params": shorten.parameters()}, {"params": filters.parameters()}]
    optimizer = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    steps = np.concatenate([chance.permutation(len(batches)) for _ in range(_PASSES)])
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, [_RATE / 3, _RATE], len(steps), pct_start=0.1
    )
    for name, distinct, places, wanted, weights in (batches[at] for at in steps):
        hidden = (torch.rand(len(distinct)) < _HIDDEN_WORDS) & (distinct >= len(MARKS))
        short = shorten(pretrained[distinct.masked_fill(hidden, UNKNOWN)])
        short = short + torch.randn_like(short) * _NOISE * short.detach().std()
        scores = filters[name](nn.functional.embedding(places, short)).log_softmax(1)
        optimizer.zero_grad()
        loss = -scores.masked_fill(~wanted, -1e4).logsumexp(1) @ weights / _BATCH
        loss.backward()
        optimizer.step()
        schedule.step()
    vectors, step = _rounded(shorten(pretrained))
    table = vectors.astype(np.int8)
    return {n: Convolution(words.vocabulary, table, *_layers(f, step)) for n, f in filters.items()}


def save_convolutions(models: Mapping[str, Convolution]) -> None:
    first = next(iter(models.values()))
    tensors = {f"{n}.{layer}": getattr(m, layer) for n, m in models.items() for layer in LAYERS}
    tensors |= {"keys": first.vocabulary.keys, "vectors": first.vectors}
    save_file(tensors, WEIGHTS / "convolutions.safetensors")


def _batches(
    name: str,
    texts: Sequence[Text],
    labels: Sequence[str],
    words: WordVectors,
    chance: np.random.Generator,
) -> Iterator[Batch]:
    """Texts of about one length go together."""
    joined, sizes = words.vocabulary.rows([each.text for each in texts])
    rows = np.split(joined.astype(np.intp), sizes.cumsum()[:-1])
    order = np.lexsort((chance.random(len(rows)), [*map(len, rows)]))
    for start in range(0, len(order), _BATCH):
        part = order[start : start + _BATCH]
        middles = np.arange(1, len(rows[part[-1]]) - 1)[:, None]
        windows = [np.take(rows[at], middles.clip(max=len(rows[at]) - 2) + WINDOW) for at in part]
        yield Batch(
            name,
            *torch.from_numpy(np.array(windows)).unique(return_inverse=True),
            torch.tensor([[label in texts[at].tags for label in labels] for at in part]),
            torch.tensor([float(texts[at].weight) for at in part]),
        )


def _rounded(values: Tensor) -> tuple[np.ndarray, float]:
    """As whole numbers that fit in a byte, and the size of their step."""
    step = values.abs().max().item() / 127
    return (values / step).round().detach().numpy(), step


def _layers(filters: _Filters, step_of_vectors: float) -> Iterator[np.ndarray]:
    kernel, step = _rounded(filters.kernel.weight)
    step *= step_of_vectors
    yield kernel
    for layer in (filters.kernel.bias / step, filters.output.weight.T * step, filters.output.bias):
        yield layer.detach().contiguous().numpy()
