"""Fits and saves a `LinearModel`. The same examples always give the same weights."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from safetensors.numpy import save_file
from scipy import sparse

from omega.learned.linear import TENSORS, LinearModel, View
from omega.learned.ngrams import WEIGHTS, sigmoid, softmax

_BATCH = 128
_DAMPING = 0.1
_AVERAGED = 12


class Dataset:
    """Texts as features. Any number of models can be fitted to parts of it."""

    def __init__(self, texts: Sequence[str], views: Sequence[View]) -> None:
        parts = []
        for view in views:
            keys, sizes = view(texts)
            seen = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes * len(keys))
            values = (1 / np.sqrt(sizes, dtype=np.float32))[seen]
            parts.append((keys.T.ravel(), seen % len(texts), values))
        found, owners, values = map(np.concatenate, zip(*parts, strict=True))
        self.keys, columns = np.unique(found, return_inverse=True)
        self.features = sparse.csr_matrix((values, (owners, columns)))


def fit_linear_model(
    data: Dataset,
    tags: Sequence[Collection[str]],
    labels: Sequence[str],
    weights: Sequence[float],
    *,
    exclusive: bool,
    rows: int,
    rate: float = 0.3,
    passes: int = 5,
) -> LinearModel:
    """Logistic regression by AdaGrad, which learns rare wording in few passes.

    If the labels are `exclusive`, a text's tags are those of which one is right, and the scores go
    through `softmax`. Otherwise its tags are all that hold, and they go through `sigmoid`.
    A text with no weight is left out. The table takes a byte for each of `rows` and each label.
    """
    chance = np.random.default_rng(0)
    order = chance.permutation(np.flatnonzero(weights))
    used = _commonest(data.keys, data.features[order], rows)
    features = sparse.hstack([data.features[order][:, used], np.ones((len(order), 1), np.float32)])
    wanted = np.array([[label in tags[at] for label in labels] for at in order], np.float32)
    weight = np.array(weights, np.float32)[order, None]
    batches = list(_batches(features.tocsr(), wanted, weight))
    learned = np.zeros((len(used) + 1, len(labels)), np.float32)
    seen = np.full((len(used) + 1, 1), _DAMPING, np.float32)
    steps = np.concatenate([chance.permutation(len(batches)) for _ in range(passes)])
    # The mean of late weights depends less on the order of the examples than the last ones do.
    kept = np.linspace(len(steps) // 2, len(steps) - 1, _AVERAGED, dtype=int)
    mean = np.zeros_like(learned)
    for step, at in enumerate(steps):
        columns, batch, wanted, weight = batches[at]
        own = learned[columns]
        shares = (softmax if exclusive else sigmoid)(batch @ own)
        if exclusive:
            wanted = shares * wanted / ((shares * wanted).sum(axis=1, keepdims=True) + 1e-12)
        slope = batch.T @ ((shares - wanted) * weight)
        seen[columns] = total = seen[columns] + np.square(slope).sum(axis=1, keepdims=True)
        learned[columns] = own - rate / np.sqrt(total) * slope
        if step in kept:
            mean += learned * np.float32((kept == step).mean())
    learned = mean
    scale = np.abs(learned[:-1]).max(axis=0) / 127 + np.float32(1e-12)
    table, marks = np.zeros((rows, len(labels)), np.int8), np.zeros(rows, np.uint8)
    keys = data.keys[used]
    table[keys % rows], marks[keys % rows] = np.round(learned[:-1] / scale), keys >> 24
    return LinearModel(tuple(labels), table, marks, scale, learned[-1].copy())


def save_linear_model(name: str, model: LinearModel) -> None:
    arrays = {field: getattr(model, field) for field in TENSORS}
    save_file(arrays, WEIGHTS / f"{name}.safetensors", {"labels": " ".join(model.labels)})


def _commonest(keys: Any, features: Any, rows: int) -> Any:
    """The column that gets each row. Row 0 stays empty, for the features that have none."""
    found_in = np.bincount(features.indices, minlength=len(keys))
    # A feature of one text alone teaches little, and could give that text away.
    kept = np.flatnonzero((found_in > 1) & (keys % rows > 0))
    kept = kept[np.argsort(-found_in[kept], kind="stable")]
    return kept[np.unique(keys[kept] % rows, return_index=True)[1]]


def _batches(features: Any, *others: Any) -> Any:
    """Each holds only the columns that it uses, so that a step costs no more than those."""
    for start in range(0, features.shape[0], _BATCH):
        part = features[start : start + _BATCH]
        columns, places = np.unique(part.indices, return_inverse=True)
        batch = sparse.csr_matrix((part.data, places, part.indptr))
        yield columns, batch, *(each[start : start + _BATCH] for each in others)
