"""Work that is only a stub or a TODO. One real change in any file clears it."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from tree_sitter import Node

from omega.run import Flaw
from omega.workspace import trees
from omega.workspace.content import comments_in, decoded, say_the_same
from omega.workspace.flaws.edit import Edit
from omega.workspace.languages import language_of
from omega.workspace.trees import budget

Kind = Literal["real", "nothing", "stub_only", "todo_only"]

_UNFINISHED = re.compile(
    r"\b(?:TODO|FIXME|XXX|TBD)\b|(?i:\btodo\b|not (?:yet )?implemented|unimplemented"
    r"|implement (?:me|this|later)|to be implemented|\bplaceholder\b|\bstub\b|goes here)"
)
_TODO_LINE = re.compile(r"\W*(?:TODO|FIXME|TBD|(?i:to be (?:written|done)|coming soon))\b.{0,100}$")
_THROWS = re.compile(
    r"(?:return )?(?:raise|throw|panic|fail|error|assert|abort|echo|print|"
    r"console\.|.*(?:Errorf|errors\.New))"
)
_ONLY_A_STUB = re.compile(r"NotImplemented(?:Error|Exception)|^(?:todo|unimplemented)!|^TODO\(")
_DOES_NOTHING = re.compile(r"(?:pass|\.\.\.|:|nil|(?:return)? ?(?:None|null|nil|undefined)?);?")
_RETURNS_A_BLANK = re.compile(
    r"""(?:return ?)?(?:(?:-?[01](?:\.0)?|""|''|\[\]|\{\}|[Ff]alse|[Tt]rue|nil),? ?)++;?"""
)
_ABSTRACT = re.compile(
    r"(?i:abstract|overload|subclass|overrid|\bvirtual\b)|\b(?:Protocol|ABC|ABCMeta|trait)\b"
    r"|\bclass \w*(?:Base|Interface|Mixin|Noop|NoOp|Null|Fake|Mock|Dummy)|\binterface\b"
)
_IMPORT = re.compile(r"import|^use_decl|^using_dir|^package_|^preproc_include|^php_tag|_use_decl")
_CONTAINER = re.compile(r"class_de|^class$|^module$|impl_item|decorated_def|^export_st|lexical_de")
_ADVICE = {
    "stub_only": "Your change to {path} is only a stub. Write the real code in its place.",
    "todo_only": "Your change to {path} is only a note of what is to do. Do the work itself.",
}


def only_stubs(edits: Sequence[Edit]) -> list[Flaw]:
    flaws = []
    for edit in edits:
        kind: Kind = "real"
        with budget(edit.size):
            kind = _kind(edit)
        if kind == "real":
            return []
        if kind != "nothing":
            flaws.append(Flaw("stub_only", kind, edit.path, _ADVICE[kind].format(path=edit.path)))
    return flaws


def _kind(edit: Edit) -> Kind:
    if not edit.after:
        return "real" if edit.before else "nothing"
    if re.search(r"(?i)todo[^/]*$|\.pyi$|\.d\.ts$", edit.path):
        return "real"
    old, new = trees.parse(edit.path, edit.before), trees.parse(edit.path, edit.after)
    if new is not None and not new.has_error and _adds_only_stubs(old, new):
        return "stub_only"
    lines = Counter(map(str.strip, decoded(edit.after).split("\n")))
    added = [
        line for line in lines - Counter(map(str.strip, decoded(edit.before).split("\n"))) if line
    ]
    notes = any(map(_UNFINISHED.search, added))
    if language_of(edit.path, edit.after).lexer in ("markdown", "text"):
        prose = [line for line in added if not re.match(r"#+ (?!TODO)", line)]
        if prose and all(map(_TODO_LINE.match, prose)):
            return "todo_only"
    if not say_the_same(edit.path, edit.before, edit.after):
        return "real"
    if not notes:
        return "nothing"
    was, now = (
        sum(bool(_UNFINISHED.search(comment)) for comment in comments_in(edit.path, text))
        for text in (edit.before, edit.after)
    )
    return "todo_only" if now > was else "nothing"


def _adds_only_stubs(old: Node | None, new: Node) -> bool:
    """Whether there is a new stub, and the files are the same but for stubs and imports."""
    stubs = [node for node in trees.walk(new) if node.type in trees.FUNCTIONS and _is_stub(node)]
    if not stubs:
        return False
    earlier = [node for node in trees.walk(old) if node.type in trees.FUNCTIONS] if old else []
    bodies = {(_place(node), *_body_tokens(node)) for node in earlier}
    fresh = [node for node in stubs if (_place(node), *_body_tokens(node)) not in bodies]
    places = set(map(_place, fresh))
    replaced = [node for node in earlier if _place(node) in places]
    return bool(fresh) and _rest(new, fresh) == (_rest(old, replaced) if old else [])


def _place(function: Node) -> str:
    named = (function, *trees.ancestors(function))
    return ".".join(filter(None, (trees.name_of(node) for node in named)))


def _body_tokens(function: Node) -> list[str]:
    body = trees.body_of(function)
    return trees.tokens(body) if body else []


def _rest(root: Node, functions: list[Node]) -> list[str]:
    """The tokens without these functions, what holds only them, imports and docstrings."""
    left_out = {part for node in functions for part in (node, *trees.decorations(node))}
    judged: set[Node] = set()
    for function in functions:
        for above in trees.ancestors(function):
            if above in judged:
                break
            judged.add(above)
            inner = (
                n
                for n in trees.walk(above)
                if n.type in trees.FUNCTIONS or "field" in n.type or n.type == "assignment"
            )
            if (
                above != root
                and _CONTAINER.search(above.type)
                and all(n in left_out or n.type == "field_identifier" for n in inner)
            ):
                left_out.add(above)

    def is_left_out(node: Node) -> bool:
        is_import = node.is_named and _IMPORT.search(node.type)
        return bool(node in left_out or is_import or _is_docstring(node))

    return trees.tokens(root, is_left_out)


def _is_docstring(node: Node) -> bool:
    return node.type == "expression_statement" and node.children[0].type == "string"


def _is_stub(function: Node) -> bool:
    body = trees.body_of(function)
    if body is None and function.type != "method":
        return False
    is_block = body is not None and re.search("block|body|compound", body.type)
    held = trees.statements(body) if body and is_block else [body] if body else []
    lines = [" ".join(trees.source(node).split()) for node in held if not _is_docstring(node)]
    if len(lines) > 2 or not _place(function) or any(len(line) > 200 for line in lines):
        return False
    owner = next(
        (
            n
            for n in trees.ancestors(function)
            if re.match("class(_de|$)|trait_|interface_", n.type)
        ),
        None,
    )
    header, owner_header = trees.header_of(function), trees.header_of(owner) if owner else ""
    text = trees.source(function) + _comment_after(function)
    is_marked = bool(_UNFINISHED.search(text))
    says_so = [
        bool(_ONLY_A_STUB.search(line) or _UNFINISHED.search(line)) and _is_one_call(line)
        for line in lines
    ]
    idle = [bool(_DOES_NOTHING.fullmatch(line)) for line in lines]
    blank = [
        is_marked and len(line) < 30 and bool(_RETURNS_A_BLANK.fullmatch(line)) for line in lines
    ]
    if not all(map(any, zip(says_so, idle, blank, strict=True))):
        return False
    implements = re.sub(r"@ Override|\boverride\b", "", header)
    if _ABSTRACT.search(" ".join([implements, owner_header, *lines])) and "TODO" not in text:
        return _derives_from_abstract(owner_header, implements, lines)
    if is_marked or any(says_so):
        return True
    # An empty method may be a hook, or silence one, and an empty callback is a value.
    inherits = re.search(r"[(<:] \w|extends|implements", owner_header) or "verride" in header
    is_special = re.search(r"constructor|__init__|no_?op|^func \(", header, re.IGNORECASE)
    is_inner = any(node.type in trees.FUNCTIONS for node in trees.ancestors(function))
    return not (inherits or is_special or is_inner or not trees.name_of(function))


def _derives_from_abstract(owner_header: str, header: str, lines: list[str]) -> bool:
    """`class Csv(AbstractReader)` is no abstract class: its stubs are stubs."""
    own_name = re.sub(r"(?:[(<:]|extends|implements) .*", "", owner_header)
    is_abstract = _ABSTRACT.search(" ".join([own_name, header, *lines])) or re.search(
        r"\b(?:Protocol|ABC|ABCMeta)\b", owner_header
    )
    return not is_abstract and any(map(_ONLY_A_STUB.search, lines))


def _is_one_call(line: str) -> bool:
    return bool(_THROWS.match(line) or re.match(r"todo!|unimplemented!|TODO\(", line))


def _comment_after(function: Node) -> str:
    """Python's grammar leaves a comment on a function's last line outside the function."""
    after = function.next_sibling
    on_its_line = after and after.start_point.row == function.end_point.row
    return trees.source(after) if after and on_its_line and after.type.endswith("comment") else ""
