"""House rules that import-linter cannot hold."""

import ast
from collections import Counter
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parent.parent
PACKAGES = ("adapters", "duty_loop", "reactor", "omega", "signalstream")
# The standard library's, which are public in spite of their names.
NOT_PRIVATE = {"_replace", "_asdict", "_exit"}


@cache
def modules():
    paths = (path for package in PACKAGES for path in (ROOT / package).rglob("*.py"))
    return {path.relative_to(ROOT): ast.parse(path.read_text()) for path in paths}


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in NOT_PRIVATE


def test_no_public_class_name_is_defined_twice():
    classes = (n for tree in modules().values() for n in tree.body if isinstance(n, ast.ClassDef))
    counts = Counter(node.name for node in classes if not is_private(node.name))
    assert [name for name, count in counts.items() if count > 1] == []


def test_no_module_uses_a_private_member_of_another():
    uses = []
    for path, tree in modules().items():
        nodes = list(ast.walk(tree))
        attributes = [n for n in nodes if isinstance(n, ast.Attribute) and is_private(n.attr)]
        own = {n.attr for n in attributes if ast.unparse(n.value) in ("self", "super()")}
        own |= {n.name for n in nodes if isinstance(n, ast.FunctionDef)}
        uses += [f"{path}:{n.lineno}" for n in attributes if n.attr not in own]
        imports = (n for n in nodes if isinstance(n, ast.ImportFrom))
        uses += [f"{path}:{n.lineno}" for n in imports if any(is_private(a.name) for a in n.names)]
    assert uses == []


def test_sql_on_the_store_has_one_home():
    folders = {path.parent for package in PACKAGES for path in (ROOT / package).rglob("*.sql")}
    hosts = ROOT / "adapters" / "hosts"
    assert {f for f in folders if not f.is_relative_to(hosts)} == {ROOT / "reactor" / "sql"}
