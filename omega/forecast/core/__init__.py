"""The OMEGA neural core. It needs the extra `core`, and the main job never imports it."""

from omega.forecast.core.parts import (
    EpisodicFossilMemory,
    HolographicRetina,
    HoloODEFuncWithForcing,
    JEPAPredictor,
    LocalMemoryEditor,
    NeuralLogicEngine,
)

__all__ = [
    "EpisodicFossilMemory",
    "HoloODEFuncWithForcing",
    "HolographicRetina",
    "JEPAPredictor",
    "LocalMemoryEditor",
    "NeuralLogicEngine",
]
