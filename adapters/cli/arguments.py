"""A command's arguments as a typed record, from which its parser is made.

A field's flag is its name. The further `settings` of each declaration are argparse's.
"""

from argparse import ArgumentParser
from collections.abc import Callable, Collection
from typing import Any

Reader = Callable[[str], object]


COMMAND: Any = object()
"""Declares the field that gets the command's name, where several commands share a record."""
UNPARSED: Any = object()
"""Declares the field that gets the words which are meant for another program."""


class Heading(str):
    """In the help, it stands above the fields that follow it in its record."""


class _Field:
    """`only` names the commands that take it, where several share a record."""

    def __init__(self, *flags: str, only: Collection[str] = (), **settings: Any) -> None:
        self.flags, self.only, self.settings = flags, only, settings


class Arguments:
    """In the help, a record's own fields stand before those that it inherits."""

    usage: str | None = None
    epilog: str | None = None
    exclusive: tuple[str, ...] = ()
    """The fields of which at most one may be given."""

    def __init__(self, values: dict[str, Any]) -> None:
        vars(self).update(values)

    @classmethod
    def configure(cls, parser: ArgumentParser, command: str) -> None:
        parser.usage, parser.epilog = cls.usage, cls.epilog
        either = parser.add_mutually_exclusive_group() if cls.exclusive else parser
        for record in cls.__mro__:
            group: Any = parser
            for name, field in vars(record).items():
                if isinstance(field, Heading):
                    group = parser.add_argument_group(field)
                elif field is COMMAND or field is UNPARSED:
                    parser.set_defaults(**{name: command if field is COMMAND else []})
                elif not isinstance(field, _Field):
                    continue
                elif field.only and command not in field.only:
                    parser.set_defaults(**{name: field.settings.get("default")})
                else:
                    flags = [flag.format(name.replace("_", "-")) for flag in field.flags]
                    place = either if name in cls.exclusive else group
                    place.add_argument(*flags, dest=name, **field.settings)


def positional(metavar: str, read: Reader, help: str | None = None, **settings: Any) -> Any:
    return _Field(metavar=metavar, type=read, help=help, **settings)


def optional(metavar: str, read: Reader, help: str) -> Any:
    return positional(metavar, read, help, nargs="?")


def one_of(choices: Collection[str], help: str | None = None, **settings: Any) -> Any:
    return _Field(choices=choices, help=help, **settings)


def option(metavar: str, read: Reader, help: str, flags: str = "--{}", **settings: Any) -> Any:
    return _Field(*flags.split(), metavar=metavar, type=read, help=help, **settings)


def repeated(metavar: Any, read: Reader, help: str, flags: str = "--{}", **settings: Any) -> Any:
    return option(metavar, read, help, flags, **{"action": "append", "default": []} | settings)


def choice(choices: Collection[str], help: str, **settings: Any) -> Any:
    return _Field("--{}", choices=choices, help=help, **settings)


def switch(help: str, flags: str = "--{}", **settings: Any) -> Any:
    return _Field(*flags.split(), action="store_true", default=False, help=help, **settings)


class CommonArguments(Arguments):
    """Of every command that talks to the log."""

    _ = Heading("common options")
    json: bool = switch("print JSON, whole and exact")
    nats: str | None = option(
        "URL", str, "your own NATS server (default: REACTOR_NATS, or the home's)"
    )
    space: str | None = option(
        "NAME", str, "which log on it (default: REACTOR_SPACE, or the home's)"
    )
