"""The hosts. Each name in `HOST_SOURCES` has a folder here, which defines its `HOST`."""

from functools import cache
from importlib import import_module

from adapters.hosts.host import HookFormat, Host, Program
from signalstream.signals import HOST_SOURCES


@cache
def hosts() -> dict[str, Host]:
    """By name, in the order in which they are asked whether a file is theirs."""
    folders = (f"adapters.hosts.{name.replace('-', '_')}" for name in HOST_SOURCES)
    return {host.name: host for host in (import_module(folder).HOST for folder in folders)}


def programs() -> dict[str, Program]:
    return {name: host.program for name, host in hosts().items() if host.program}


def hook_formats() -> dict[str, HookFormat]:
    return {name: host.hook for name, host in hosts().items() if host.hook}
