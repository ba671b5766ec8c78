"""The OMEGA neural core. It needs the extra `core`, and the main job never imports it."""

from omega.forecast.core.dynamics import HoloODEFuncWithForcing
from omega.forecast.core.editor import LocalMemoryEditor
from omega.forecast.core.fossils import EpisodicFossilMemory
from omega.forecast.core.jepa import JEPAPredictor
from omega.forecast.core.logic import NeuralLogicEngine
from omega.forecast.core.retina import HolographicRetina

__all__ = [
    "EpisodicFossilMemory",
    "HoloODEFuncWithForcing",
    "HolographicRetina",
    "JEPAPredictor",
    "LocalMemoryEditor",
    "NeuralLogicEngine",
]
