"""Which parts of the core a model has."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parts:
    """The profiles are for users. The other switches are for measuring what each part gives."""

    dynamics: bool = True
    jepa: bool = True
    plasticity: bool = True
    fossils: bool = True
    logic: bool = True
    editor: bool = False


DEFAULT_PROFILE = "canonical"
PROFILES = {
    "canonical": Parts(),
    "reasoning_clean": Parts(fossils=False, plasticity=False),
    "local_editing": Parts(editor=True),
}
