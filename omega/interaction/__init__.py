"""What kind of turn a request is, in English, Spanish or Russian, offline and by rule."""

from omega.interaction.kinds import InteractionKind, interaction_kind

__all__ = ["InteractionKind", "interaction_kind"]
