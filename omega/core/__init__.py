"""The OMEGA neural core. It needs the extra `core`, and the main job never imports it."""

from omega.core.dynamics import HoloODEFuncWithForcing
from omega.core.editor import LocalMemoryEditor
from omega.core.fossils import EpisodicFossilMemory
from omega.core.jepa import JEPAPredictor
from omega.core.logic import NeuralLogicEngine
from omega.core.retina import HolographicRetina

__all__ = [
    "EpisodicFossilMemory",
    "HoloODEFuncWithForcing",
    "HolographicRetina",
    "JEPAPredictor",
    "LocalMemoryEditor",
    "NeuralLogicEngine",
]
