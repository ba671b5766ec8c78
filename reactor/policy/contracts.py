"""Merges an agent's default contract with a request's own, which can only add to it."""

from contextlib import suppress
from pathlib import Path
from posixpath import isabs, normpath
from typing import Any

from omega.workspace.paths import Glob, Unverifiable, anchored_glob
from signalstream.signals import Contract, contract_digest


def merge_contracts(default: Contract | None, own: Contract | None) -> Contract | None:
    """The contract that demands all that either does. Merging `default` again adds nothing."""
    if default is None or own is None:
        return default or own
    # Where the two want different values no reply can do, and the schema says why.
    clashes = {k: {"const": v} for k, v in default.values.items() if own.values.get(k, v) != v}
    schema = _both({"properties": clashes}, own.schema or {}) if clashes else own.schema
    return Contract(
        keys=_joined(own.keys, default.keys),
        values=default.values | own.values,
        schema=_both(default.schema, schema),
        paths=_joined(own.paths, default.paths),
        creates=_joined(own.creates, default.creates),
        deletes=_joined(own.deletes, default.deletes),
        contains={
            path: _joined(own.contains.get(path, []), default.contains.get(path, []))
            for path in own.contains | default.contains
        },
        protected=_joined(own.protected, default.protected + _trespasses(default, own)),
        checks=_joined(own.checks, default.checks),
        calls=_joined(own.calls, default.calls),
        criteria=_joined(own.criteria, default.criteria),
        # A request cannot choose a kinder reviewer than the policy's.
        review=default.review or own.review,
    )


def _joined(one: list[str], other: list[str]) -> list[str]:
    return list(dict.fromkeys([*one, *other]))


def _trespasses(default: Contract, own: Contract) -> list[str]:
    """A target is exempt from a protected glob, unless it is protected by its own name too."""
    globs = []
    for given in default.protected:
        # The validator refuses a glob that it cannot place.
        with suppress(Unverifiable):
            globs += [] if isabs(given) else [Glob(anchored_glob(Path(), given))]
    added = sorted({*map(normpath, own.targets)} - {*map(normpath, default.targets)})
    return [path for path in added if any(glob.matches(path) for glob in globs)]


def _both(added: dict[str, Any] | None, schema: dict[str, Any] | None) -> dict[str, Any] | None:
    if added is None or schema is None or added == schema:
        return added if schema is None else schema
    # With an `$id` of its own, its references still start at its own root.
    part = {"$id": f"urn:contract:{contract_digest(Contract(schema=added))}"} | added
    parts = schema.get("allOf", [])
    if not isinstance(parts, list) or part in parts:
        return schema
    return schema | {"allOf": [*parts, part]}
