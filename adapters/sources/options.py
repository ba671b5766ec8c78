"""What a file cannot say about itself."""

from dataclasses import dataclass, fields
from datetime import tzinfo
from typing import Self


@dataclass(frozen=True)
class SourceOptions:
    input_format: str | None = None
    timezone: tzinfo | None = None
    date_order: str | None = None
    encoding: str | None = None

    @classmethod
    def of(cls, arguments: object) -> Self:
        return cls(**{field.name: getattr(arguments, field.name, None) for field in fields(cls)})
