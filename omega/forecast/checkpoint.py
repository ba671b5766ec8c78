"""A model as one safetensors file: arrays, and a card in JSON. Loading it runs no code."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from omega.forecast.baseline import StatisticalForecaster
from omega.forecast.model import Card, ForecastModel, has_core
from omega.forecast.profiles import PROFILES
from signalstream.errors import BadInput
from signalstream.private_file import write_private

FORMAT = 1
_AGAIN = "Make a new one with `reactor forecast train`."


def save_model(path: Path, model: ForecastModel) -> None:
    arrays = {f"baseline/{name}": array for name, array in model.baseline.arrays.items()}
    arrays |= {f"former/{name}": array for name, array in model.former.arrays.items()}
    if model.core and model.served == "core":
        arrays |= {f"core/{name}": array for name, array in model.core.arrays.items()}
    card = msgspec.json.encode(model.card).decode()
    write_private(path, save(arrays, {"format": str(FORMAT), "card": card}))


def load_model(path: Path) -> ForecastModel:
    try:
        with safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            if (found := int(metadata["format"])) > FORMAT:
                raise BadInput(
                    f"The model {path} has format {found}, and this version reads {FORMAT}. "
                    "Upgrade Signal Reactor."
                )
            names = file.keys()
            return _model(metadata["card"], {name: file.get_tensor(name) for name in names})
    except FileNotFoundError:
        raise BadInput(f"There is no model at {path}. {_AGAIN}") from None
    except (SafetensorError, OSError, LookupError, ValueError, RuntimeError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise BadInput(f"{path} is damaged, or no model ({cause}). {_AGAIN}") from None


def _model(text: str, arrays: dict[str, NDArray[Any]]) -> ForecastModel:
    def of(owner: str) -> dict[str, NDArray[Any]]:
        return {name[len(owner) :]: a for name, a in arrays.items() if name.startswith(owner)}

    card = msgspec.json.decode(text, type=Card)
    model = ForecastModel(
        card, StatisticalForecaster(of("baseline/")), StatisticalForecaster(of("former/"))
    )
    if card.served == "baseline" or not has_core():
        return model
    from omega.forecast.core.forecaster import Core

    parts = PROFILES[card.profile]
    return replace(model, core=Core.of(card.vocabulary, parts, of("core/"), card.remembered))
