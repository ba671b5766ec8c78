"""Work that only suppresses errors. One real change in any file clears it."""

import re
from collections import Counter
from collections.abc import Sequence

from tree_sitter import Node

from omega.run import Flaw
from omega.workspace import trees
from omega.workspace.content import decoded
from omega.workspace.flaws.edit import Edit
from omega.workspace.languages import language_of
from omega.workspace.trees import budget

_DIRECTIVE = re.compile(
    r"(?:#|//|/\*+|--)\s*(?:\w+: ?)?@?(type: ?ignore|noqa|nosec|nolint|NOLINT|ts-(?:ignore|nocheck"
    r"|expect-error)|(?:es|ts|ox|style)lint[-:]disable|(?:biome|deno-lint|phpstan)-ignore|lint:ignore"
    r"|(?:pylint|rubocop|shellcheck|swiftlint|phpcs|pyright|mypy|ty|ReSharper)"
    r"[: ]+(?:disable|ignore)|psalm-suppress|noinspection|NOSONAR|NOPMD|pragma: no cover)"
)
_ATTRIBUTE = re.compile(
    r"#!?\[(allow|expect)\(|@(?:file:)?(Suppress\w*)|\[(?:[\w.]+\.)?(SuppressMessage)"
    r"|#?\s*(pragma) (?:warning[ (]+(?:disable|restore)|\w+ diagnostic)|#?(nullable) disable"
    r"|@(?:typing\.)?(no_type_check)"
)
_HOLDS_ATTRIBUTE = re.compile(r"attribute_(?:item|list)$|annotation$|^preproc_|^decorator$")
_CATCH_ALL = re.compile(
    r"(?:except(?: (?:Base)?Exception(?: as \w+)?)? :"
    r"|rescue(?: StandardError| Exception)?(?: => \w+)?"
    r"|catch(?: \( (?:\w+(?: : (?:any|unknown|Exception|Throwable))?|\.\.\."
    r"|(?:\\ )?(?:Exception|Throwable)(?: \$)? \w+) \))?)(?: (?:[{};]|pass|\.\.\.|nil|then))*"
)
_SWALLOWS = re.compile(r"\b(?:except|catch|rescue|suppress|as any)\b|\|\||: true|--exit-z")
_LETS_PASS = re.compile(
    r" ?\|\| ?(?:true|exit 0)\b| --exit-zero\b|\n *(?:continue-on-error|allow_failure): true"
)
_CHECKS = re.compile(r"\b(?:\w*(?:test|lint)s?|mypy|ruff|tsc|flake8|jest|clippy|rspec|vet)\b")
_REASON = re.compile(r"(?:#|//|/\*)\s*\w+(?:[ ,'-]+\w+){3}")
_FRAME = frozenset({"try", "begin", "end", "{", "}", ":", ";", "(", ")", "#"})
_SETTINGS = re.compile(
    r"(?:^|/)(?:\.?(?:eslint|stylelint|pylint|flake8|rubocop|golangci|ruff|mypy|biome|pyright|clippy"
    r"|phpstan|[tj]sconfig|detekt|editorconfig)[^/]*|pyproject\.toml|setup\.cfg|tox\.ini|Cargo\.toml"
    r"|[^/]+\.csproj)$"
)
_OFF = re.compile(
    r"""[:=]\s*\[?["'](off|allow)["']|:\s*(off)\b|(severity) = none|<(NoWarn)>|(ignoreErrors)"""
    r"|\b(ignore_errors|ignore_missing_imports)\s*=\s*[Tt]rue|(Enabled): false|(disable_error_code)"
    r"|\b(strict\w*|no(?:Implicit|Unused|Unchecked)\w+|disallow_\w+|warn_\w+|check_untyped_defs"
    r"""|report[A-Z]\w+)["']?\s*[:=]\s*[Ff]alse|^\s*(?:lint\.)?((?:extend-)?ignore|disable)\s*[=:]"""
)
_OPENS_LIST = re.compile(r"\s*(?:lint\.)?((?:extend-)?ignore|disable)\s*[=:]\s*\[?\s*$")
_STRUCTURE = re.compile(r"""\s*(?:\[.*\]|[\]}),;]*|["']?[\w./-]+["']?:\s*[{\[]?|#.*|module = .*)""")


def only_silenced(edits: Sequence[Edit]) -> list[Flaw]:
    if not any(_SETTINGS.search(edit.path) or _may_suppress(edit) for edit in edits):
        return []
    flaws = []
    for edit in sorted(edits, key=lambda edit: edit.size):
        if language_of(edit.path).lexer == "markdown":
            continue
        added = None
        with budget(edit.size):
            read = _in_settings if _SETTINGS.search(edit.path) else _in_code
            added = _in_commands(edit) or read(edit)
        if added is None:
            return []
        if added:
            advice = (
                f"Your change to {edit.path} only suppresses an error ({', '.join(added)}). Take "
                "that out, and mend the cause. If it cannot be mended, say what you suppressed."
            )
            flaws.append(Flaw("silenced", "error_silenced", edit.path, advice, new=tuple(added)))
    return flaws


def _may_suppress(edit: Edit) -> bool:
    """Spares most work the parsing."""
    added = "\n".join(set(decoded(edit.after).split("\n")) - set(decoded(edit.before).split("\n")))
    return any(pattern.search(added) for pattern in (_DIRECTIVE, _ATTRIBUTE, _SWALLOWS))


def _in_commands(edit: Edit) -> list[str]:
    """The ways in which a test's or a linter's failure is now let pass, if that is all."""
    old, new = decoded(edit.before), decoded(edit.after)
    if _LETS_PASS.sub("", old) != _LETS_PASS.sub("", new):
        return []
    lines, known = new.split("\n"), set(old.split("\n"))
    return [
        found[0].strip()
        for at, line in enumerate(lines)
        if line not in known
        and (found := _LETS_PASS.search(f"\n{line}"))
        and _CHECKS.search(line if "||" in line else "".join(lines[max(0, at - 2) : at + 2]))
    ]


def _in_code(edit: Edit) -> list[str] | None:
    """The kinds of suppression that were added; None if the code changed too."""
    if not (edit.before and edit.after):
        return None
    old, new = trees.parse(edit.path, edit.before), trees.parse(edit.path, edit.after)
    if old is None or new is None:
        return None
    (code, was), (new_code, now) = _read(old), _read(new)
    if code != new_code:
        return None
    return list(now - was) if now.total() > was.total() else []


def _read(root: Node) -> tuple[list[str], Counter[str]]:
    """The tokens that are left without the suppressions, and how many of each kind there are."""
    found = Counter(_DIRECTIVE.findall(trees.source(root)))
    left_out: set[Node] = set()
    for node in trees.walk(root):
        if kind := _suppression(node):
            found[kind] += 1
            kept = node.children[0] if kind == "as any" else node.child_by_field_name("body")
            is_around = kind in ("as any", "suppress")
            left_out.update(set(node.children) - {kept} if is_around else [node])
    tokens = trees.tokens(root, left_out.__contains__)
    return [token for token in tokens if token not in _FRAME], found


def _suppression(node: Node) -> str | None:
    if not node.is_named:
        return None
    if _HOLDS_ATTRIBUTE.search(node.type):
        marked = _ATTRIBUTE.match(trees.source(node)[:100])
        return marked[marked.lastindex or 0] if marked else None
    if node.type == "as_expression" and node.children[-1].text == b"any":
        return "as any"
    if node.type == "with_statement":
        is_for_all = re.match(r"with [\w.]*suppress\((?:Base)?Exception\):", trees.source(node))
        return "suppress" if is_for_all else None
    if node.type in ("except_clause", "catch_clause", "catch_block", "rescue"):
        tokens = trees.tokens(node)
        if _CATCH_ALL.fullmatch(" ".join(tokens)) and not _REASON.search(trees.source(node)):
            return tokens[0]
    return None


def _in_settings(edit: Edit) -> list[str] | None:
    """The settings that switch a rule off; None if any other was added, or a list got shorter."""
    old = {line.strip().rstrip(",") for line in decoded(edit.before).split("\n")}
    known = set(re.findall(r"\w+", decoded(edit.before)))
    found: dict[str, None] = {}
    within = None
    for line in decoded(edit.after).split("\n"):
        is_item = within and re.match(r"""\s+(?:- )?["']?[\w-]+["']?,?\s*(?:#.*)?$""", line)
        opened = _OPENS_LIST.match(line)
        within = opened[1] if opened else within if is_item else None
        if line.strip().rstrip(",") in old or opened:
            continue
        if is_item and within:
            found[within] = None
        elif off := _OFF.search(line):
            name = off[off.lastindex or 0]
            if name.endswith(("ignore", "disable")) and known >= set(re.findall(r"\w+", line)):
                return None
            found[name] = None
        elif not _STRUCTURE.fullmatch(line):
            return None
    return list(found) or None
