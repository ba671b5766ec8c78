"""The languages that are read: each one's lexer, its grammar, and where its layout has meaning."""

import re
from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True, slots=True)
class Language:
    lexer: str
    """Pygments' name for it."""
    grammar: str | None = None
    """tree-sitter's name for it."""
    gaps: Literal["free", "words", "css", "exact"] = "free"
    """Where space within a line counts: only where it parts two tokens; wherever there is any;
    as in a selector; or to the letter."""
    lines: bool = False
    """A line break ends a statement."""
    indented: bool = False
    """Indentation nests statements."""
    inline_comments: bool = True
    is_code: bool = True


def _data(lexer: str, *, lines: bool = False) -> Language:
    return Language(lexer, lines=lines, is_code=False)


def _by_words(lexer: str, *, indented: bool = False) -> Language:
    return Language(lexer, gaps="words", lines=True, indented=indented)


UNKNOWN = Language("text", gaps="words", lines=True, indented=True, is_code=False)
PYTHON = Language("python", "python", lines=True, indented=True)
SHELL = Language("bash", "bash", gaps="words", lines=True)
JAVASCRIPT = Language("javascript", "javascript")
_RUBY = Language("ruby", "ruby", lines=True)
_HTML = Language("html", gaps="words", is_code=False)

_LANGUAGES = {
    "py pyi pyw": PYTHON,
    "pyx bzl": replace(PYTHON, grammar=None),
    "js mjs cjs jsx": JAVASCRIPT,
    "ts mts cts": Language("typescript", "typescript"),
    "tsx": Language("typescript", "tsx"),
    "go": Language("go", "go"),
    "rs": Language("rust", "rust"),
    "java": Language("java", "java"),
    "kt kts": Language("kotlin", "kotlin"),
    "rb rake gemspec rakefile gemfile": _RUBY,
    "php": Language("php", "php"),
    "cs": Language("csharp", "c_sharp"),
    "c": Language("c", "c"),
    "h cc cpp cxx hh hpp": Language("cpp", "cpp"),
    "sh bash": SHELL,
    "zsh bats": _by_words("bash"),
    "ps1 psm1": _by_words("powershell"),
    "pl pm": _by_words("perl"),
    "cmake cmakelists.txt": _by_words("cmake"),
    "makefile gnumakefile mk": _by_words("make"),
    "dockerfile containerfile": replace(_by_words("docker"), inline_comments=False),
    "hs": _by_words("haskell", indented=True),
    "nim": _by_words("nim", indented=True),
    "fs": _by_words("fsharp", indented=True),
    "coffee": _by_words("coffeescript", indented=True),
    "sass": _by_words("sass", indented=True),
    "scala": Language("scala", lines=True, indented=True),
    "swift": Language("swift", lines=True),
    "groovy gradle": Language("groovy", lines=True),
    "ex exs": Language("elixir", lines=True),
    "jl": _by_words("julia"),
    "r": Language("r", lines=True),
    "tf hcl": Language("terraform", lines=True),
    "dart": Language("dart"),
    "zig": Language("zig"),
    "lua": Language("lua"),
    "erl": Language("erlang"),
    "clj cljs": Language("clojure", gaps="words"),
    "proto": Language("protobuf"),
    "graphql gql": Language("graphql"),
    "sql": Language("sql"),
    "css": Language("css", gaps="css"),
    "scss less": Language("scss", gaps="css"),
    "html htm vue svelte": _HTML,
    "xml svg xsd xsl csproj plist": _data("xml"),
    "md markdown": replace(_HTML, lexer="markdown"),
    "json jsonc": _data("json"),
    "jsonl": _data("json", lines=True),
    "toml": _data("toml", lines=True),
    "yaml yml": replace(UNKNOWN, lexer="yaml"),
    "ini cfg": replace(UNKNOWN, lexer="ini", inline_comments=False),
    "conf env properties gitignore dockerignore requirements.txt": replace(
        UNKNOWN, lexer="unixconfig", indented=False, inline_comments=False
    ),
    "txt": replace(UNKNOWN, indented=False),
    "csv tsv diff patch": replace(UNKNOWN, gaps="exact"),
}
_BY_NAME = {name: language for names, language in _LANGUAGES.items() for name in names.split()}
_INTERPRETER = re.compile(rb"#![^\n]*?\b(python|node|ruby|bash|dash|sh)[\d.]*\b")
_BY_INTERPRETER = {b"python": PYTHON, b"node": JAVASCRIPT, b"ruby": _RUBY}


def language_of(path: str, text: bytes = b"") -> Language:
    """By the file's name, its suffix or its `#!` line. An ambiguous suffix is unknown."""
    name = path.rpartition("/")[2].lower()
    if language := _BY_NAME.get(name) or _BY_NAME.get(name.rpartition(".")[2]):
        return language
    named = _INTERPRETER.match(text, 0, 200)
    return _BY_INTERPRETER.get(named[1], SHELL) if named else UNKNOWN
