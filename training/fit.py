"""Fits and saves an `NgramModel`. The same examples always give the same weights."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from safetensors.numpy import save_file
from scipy import optimize, sparse

from omega.learned.ngrams import WEIGHTS, Hasher, NgramModel, hashed, sigmoid, softmax


def fit_ngram_model(
    texts: Sequence[str],
    tags: Sequence[Collection[str]],
    labels: Sequence[str],
    *,
    exclusive: bool,
    bits: int = 17,
    weights: Sequence[float] | None = None,
    penalty: float = 0.1,
    hasher: Hasher = hashed,
    steps: int = 60,
) -> NgramModel:
    """Logistic regression on `plain` texts. The table takes 2**bits bytes for each label.

    If the labels are `exclusive`, a text's tags are those of which one is right, and the scores go
    through `softmax`. Otherwise its tags are all that hold, and they go through `sigmoid`.
    """
    counts = _counts(texts, bits, hasher)
    found_in = np.bincount(counts.indices, minlength=1 << bits)
    # An n-gram of one text alone teaches little, and could give that text away.
    used = np.flatnonzero(found_in[1:] > 1) + 1
    rarity = (np.log(len(texts) / found_in[used]) / 12).astype(np.float32)
    features = (counts[:, used] @ sparse.diags(rarity)).tocsr()
    wanted = np.array([[label in own for label in labels] for own in tags], np.float32)
    weight = np.array(weights or np.ones(len(texts)), np.float32)[:, None]

    def loss_and_slope(point: Any) -> tuple[float, Any]:
        scores = features @ point[:-1] + point[-1]
        if exclusive:
            shares = softmax(scores)
            right = (shares * wanted).sum(axis=1, keepdims=True) + 1e-12
            errors = shares - shares * wanted / right
        else:
            shares = sigmoid(scores)
            right, errors = np.abs(1 - wanted - shares) + 1e-12, shares - wanted
        errors *= weight
        loss = penalty / 2 * np.vdot(point[:-1], point[:-1]) - (weight * np.log(right)).sum()
        slope = np.vstack([features.T @ errors + penalty * point[:-1], errors.sum(axis=0)])
        return float(loss), slope

    point = _minimise(loss_and_slope, np.zeros((len(used) + 1, len(labels)), np.float32), steps)
    learned = point[:-1] * rarity[:, None]
    scale = np.abs(learned).max(axis=0) / 127 + np.float32(1e-12)
    table = np.zeros((1 << bits, len(labels)), np.int8)
    table[used] = np.round(learned / scale)
    return NgramModel(tuple(labels), table, scale, point[-1].copy())


def save_ngram_model(name: str, model: NgramModel) -> None:
    arrays = {"table": model.table, "scale": model.scale, "bias": model.bias}
    WEIGHTS.mkdir(exist_ok=True)
    save_file(arrays, WEIGHTS / f"{name}.safetensors", {"labels": " ".join(model.labels)})


def _counts(texts: Sequence[str], bits: int, hasher: Hasher) -> Any:
    grams, sizes = hasher(texts, bits)
    starts = np.concatenate([[0], np.cumsum(sizes * len(grams))])
    values = np.repeat(1 / np.sqrt(sizes, dtype=np.float32), sizes * len(grams))
    counts = sparse.csr_matrix((values, grams.T.ravel(), starts), (len(texts), 1 << bits))
    counts.sum_duplicates()
    return counts


def _minimise(loss_and_slope: Any, start: Any, steps: int) -> Any:
    def flat(point: Any) -> tuple[float, Any]:
        loss, slope = loss_and_slope(point.astype(np.float32).reshape(start.shape))
        return loss, slope.ravel()

    search = {"maxiter": steps, "maxcor": 6}
    found = optimize.minimize(flat, start.ravel(), jac=True, method="L-BFGS-B", options=search)
    return found.x.astype(np.float32).reshape(start.shape)
