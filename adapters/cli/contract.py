"""The flags that state a contract."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from adapters.cli.options import unicode_text
from adapters.sources.contract_file import load_contract
from signalstream.contract import Contract

_DEMANDS = {
    "--key": ("keys", "KEY", "the reply is JSON with a real value under this key"),
    "--path": ("paths", "PATH", "this file in the workspace really changes"),
    "--protect": ("protected", "GLOB", "nothing that matches this changes"),
    "--check": ("checks", "NAME", "this command from the policy's [checks] passes"),
}


def add_contract(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the contract (the first four can repeat)").add_argument
    for flag, (field, metavar, text) in _DEMANDS.items():
        add(flag, dest=field, action="append", type=unicode_text, metavar=metavar, help=text)
    add("--contract", type=Path, metavar="FILE", help="a JSON contract; the flags add to it")


def given_contract(arguments: Namespace) -> Contract | None:
    contract = load_contract(arguments.contract) if arguments.contract else Contract()
    for field, _, _ in _DEMANDS.values():
        given = [*getattr(contract, field), *(getattr(arguments, field) or ())]
        setattr(contract, field, list(dict.fromkeys(given)))
    return None if contract == Contract() else contract
