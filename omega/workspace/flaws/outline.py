"""The tests in a file: their names, what skips them, and what they assert."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from tree_sitter import Node

from omega.workspace import trees
from omega.workspace.languages import language_of
from omega.workspace.trees import TooSlow

_TEST_FILE = re.compile(
    r"(?:^|/)(?:test[^/]*|[^/]*_tests?)\.py$|_test\.go$"
    r"|(?:(?:^|/)(?:tests?|specs?|__tests__|e2e)/.*|(?:^|/)tests?(?:[_-][^/]*)?"
    r"|[._-](?:tests?|spec|cy|unittest)|[a-z](?:Tests?|Spec|IT))\.(?!py$|go$)\w+$"
)
_MARKS_A_TEST = re.compile(
    r"@ (?:\w+ \. )*(?:Test|ParameterizedTest|RepeatedTest|TestFactory|Property)\b"
    r"|[\[,] (?:\w+ (?:\.|::) )*(?:Fact|Theory|Test|TestCase|TestCaseSource|(?:Data)?TestMethod"
    r"|test|rstest|test_case|\w+Fact) [\](,]"
)
_MARKING_FRAMEWORK = re.compile(
    r"import (?:org\.junit|kotlin\.test)|using (?:Xunit|NUnit|Microsoft.Visual)"
)
_MAY_HOLD_TESTS = re.compile(rb"@\w*Test|\[(?:\w+::)?(?:Fact|Theory|\w*[tT]est)|TEST\w*\(")
_TEST_MACRO = re.compile(r"(?:TYPED_)?TEST(?:_[FP]|_CASE\w*)?|SCENARIO|BOOST_\w+_TEST_CASE")
_TEST_CALL = re.compile(r"(?:Deno\.|\w+\.(?=test$))?[xf]?(?:it|test|specify|scenario|example)\b")
_GROUP_CALL = re.compile(r"(?:RSpec\.|test\.)?[xf]?(?:describe|context|suite|feature)\b")
_NO_TEST = re.compile(r"\.(?:describe|before|after|step|use|extend|set|info|slow|configure)")
CALLS = frozenset(
    {"call", "call_expression", "method_invocation", "invocation_expression", "macro_invocation"}
    | {"member_call_expression", "scoped_call_expression", "function_call_expression", "command"}
)
_FAILURES = frozenset({"raise_statement", "throw_statement", "throw_expression"})
_CALLBACKS = trees.FUNCTIONS | {"do_block", "block", "anonymous_function", "annotated_lambda"}
_SKIPS_IN_HEADER = re.compile(
    r"(?:@|\.|\[|,) (?:skip\w*|xfail|expectedFailure|todo|fixme|failing|fails|runIf|pending"
    r"|Disabled\w*|Enabled(?:If|On|For)\w*|Ignore|Explicit|ignore)\b(?! ,| \))"
    r"|\bSkip =|\benabled = false|\b(?:skip|todo|pending|ignore) :(?! false)|:(?:skip|pending)\b"
    r"|^x(?:it|test|specify|describe|context|example|scenario)\b|\bDISABLED_"
    r"|\bcfg \( (?:any \( \)|false|FALSE)"
)
_SKIPS_IN_BODY = re.compile(
    r"(?:(?:pytest|self|this|t|b|test|ctx|context|s\.T\(\)|Assert|Assume|Assumptions)\.|\$this->"
    r"|self::|raise (?:\w+\.)?)?(?:skip(?:Test)?|Skip(?:f|Now|Test)?|xfail|importorskip|pending"
    r"|fixme|markTest(?:Skipped|Incomplete)|Inconclusive|Pass|assume(?:True|False)|GTEST_SKIP"
    r"|SKIP)\b|Assert\.Ignore"
)
_SKIPS_A_FILE = re.compile(
    r"(?m)^(?:pytestmark\b.*\b(?:skip|xfail)|pytest\.(?:skip|importorskip)\(|raise .*SkipTest"
    r"|[ \t]*__test__ = False|//go:build |// \+build |#if 0|#\[cfg\((?:any\(\)|false)"
    r"|(?:sys\.|process\.)?exit[ (]0?\)?;?\n(?=\s*\w))"
)
_FOCUSES = re.compile(
    r"^f(?:it|describe|context)\b|\. only\b|\bonly : true|:focus\b|\bfocus : true"
)
ASSERTS = re.compile(
    r"(?i:assert|expect|should|refute|verify)|\brequire\.|\b(?:must|check)(?![a-z])|\.must_"
    r"|^(?:REQUIRE|CHECK|BOOST_(?:CHECK|TEST|REQUIRE))|\braises\b|\bwarns\b"
    r"|^t\.(?:is|not|ok|true|false|throws|\w*[eE]qual|like|match)|^(?:ok|\w*[eE]quals?)$"
)
FAILS = re.compile(r"\.(?:Error|Fatal|Fail)(?:f|Now)?$|(?:^|\.|>)(?:fail|flunk|panic!?|FAIL)$")
_EXPECTS_IN_HEADER = re.compile(r"should_panic|\bexpected(?:Exceptions)? =|ExpectedException")
_VOCABULARY = re.compile(
    r"(?i:assert|expect|should|require|check|refute)(?:ions|[A-Z_]\w*)?|to(?:[A-Z]\w*|_not)?"
    r"|(?i:true|false|none|null|nil|undefined|ok|not|is|eq|be|that|(?:is|are|strict|deep)?equals?)"
    r"|self|\$|this|t|Is(?:True|False|EqualTo)|is(?:True|EqualTo)"
)
_ASSERTS_LITTLE = re.compile(
    r"\bor (?:True|1)\b|\|\| true\b|^assert True or|toBeDefined|\banything \( \) \)$"
    r"|^assert [^=<>]* is not None$|assert(?:Is)?NotNone|[aA]ssertNotNull"
)
_NEVER = re.compile(r"\(?(?:False|false|0|None)\)?")
_CATCHES_ALL = re.compile(
    r"except\s*:|except[^:]*\b(?:Exception|BaseException|AssertionError)\b"
    r"|catch\s*(?:\(\w*(?:: \w+)?\))?\s*\{|catch\s*\([^)]*\b(?:Throwable|AssertionError)\b"
)
_RETURNS = re.compile(r"(?:return|next)(?: (?:None|Ok\(\(\)\)|0|true|True|nil))?;?|exit 0")
COMMON_WORDS = frozenset(
    {"def", "self", "assert", "assertEqual", "assertEquals", "assertTrue", "func", "t", "T", "if"}
    | {"testing", "Errorf", "Fatalf", "Fatal", "Error", "err", "nil", "it", "test", "Test", "do"}
    | {"expect", "toBe", "toEqual", "const", "let", "var", "async", "await", "function", "end"}
    | {"fn", "fun", "assert_eq", "void", "public", "new", "this", "Assert", "Fact", "to", "eq"}
)


@dataclass(slots=True)
class Test:
    path: str
    name: str
    words: Counter[str]
    """The names and values in it."""
    skips: int = 0
    assertions: list[str] = field(default_factory=list)
    """Those that can run and can fail."""
    trivial: int = 0
    calls: set[str] = field(default_factory=set)


@dataclass(slots=True)
class Outline:
    tests: list[Test] = field(default_factory=list)
    skips: int = 0
    """How many marks skip the whole file."""
    focuses: int = 0
    """How many run one test or group alone."""
    helpers: set[str] = field(default_factory=set)
    """Functions that assert."""
    words: Counter[str] = field(default_factory=Counter)
    """Of all but the functions that nothing calls."""


def is_test_file(path: str) -> bool:
    return bool(_TEST_FILE.search(path))


def words_in(tokens: list[str]) -> Counter[str]:
    """Strings lose their quotes, and long ones fall into words, which a table of cases shares."""
    return Counter(word for token in tokens for word in re.findall(r"\w+", token))


def outline_of(path: str, text: bytes) -> Outline:
    named = is_test_file(path)
    annotates = language_of(path).grammar in ("rust", "java", "kotlin", "c_sharp", "cpp")
    may_hold_tests = named or (annotates and _MAY_HOLD_TESTS.search(text))
    if not (text and may_hold_tests and language_of(path, text).grammar):
        return Outline()
    if (root := trees.parse(path, text)) is None:
        raise TooSlow
    source = trees.source(root)
    outline = Outline(skips=len(_SKIPS_A_FILE.findall(source)), words=words_in(trees.tokens(root)))
    needs_mark = bool(_MARKING_FRAMEWORK.search(source))
    mentions, inside = outline.words.copy(), -1
    for node in trees.walk(root):
        if node.start_byte < inside:
            continue
        header = _call_header(node) if node.type in CALLS and named else ""
        outline.focuses += bool(_FOCUSES.search(header))
        if found := _as_test(node, header, named, needs_mark):
            outline.tests.append(_read_test(path, node, *found))
            inside = node.end_byte
        elif node.type in trees.FUNCTIONS and (name := trees.name_of(node)):
            helper = _read_test(path, node, name, "", trees.body_of(node))
            if helper.assertions:
                outline.helpers.add(name)
            if mentions[name] == 1 and helper.assertions:
                outline.words.subtract(helper.words)
            if re.fullmatch(r"(?i)set_?up\w*", name):
                outline.skips += helper.skips
            if name == "TestMain" and "Run" not in helper.words:
                outline.skips += 1
    outline.words = +outline.words
    if not outline.tests and named and not outline.helpers - {"main"}:
        script = _read_test(path, root, path.rpartition("/")[2], "", root)
        outline.tests += [script] if script.assertions else []
        outline.words |= script.words
    return outline


def callee_of(call: Node) -> str:
    """What is called, without the arguments of the last call of a chain."""
    text = call.text or b""
    ends = (
        c.start_byte for c in call.children if re.search("argum|token_tree|block|lambda", c.type)
    )
    end = next(ends, call.end_byte) - call.start_byte
    if call.type == "command":
        return trees.source(call.child_by_field_name("name"))
    return text[: min(end, 300)].decode(errors="replace").strip()


def _callback(call: Node) -> Node | None:
    inner = trees.walk(call, lambda node: node == call or "argument" in node.type)
    return next((n for n in reversed(list(inner)) if n.type in _CALLBACKS), None)


def _call_header(call: Node) -> str:
    """A test's or a group's call up to its callback, with strings left out; else empty."""
    callee = callee_of(call)
    is_curried = call.parent and call.parent.child_by_field_name("function") == call
    if is_curried or not (_TEST_CALL.match(callee) or _GROUP_CALL.match(callee)):
        return ""
    callback = _callback(call)
    tokens = trees.tokens(call, lambda node: node == callback or trees.is_literal(node.type))
    return " ".join(tokens)


def _as_test(
    node: Node, header: str, named: bool, needs_mark: bool
) -> tuple[str, str, Node | None] | None:
    """A test's name, header and body."""
    if node.type in trees.FUNCTIONS:
        name, header = trees.name_of(node), trees.header_of(node)
        if _TEST_MACRO.fullmatch(name):
            declarator = trees.source(node.child_by_field_name("declarator"))
            return declarator.replace("DISABLED_", ""), header, trees.body_of(node)
        by_name = named and re.match(r"[Tt]est(?!Main$)|Fuzz", name) and "fixture" not in header
        needs_mark = needs_mark or node.type == "function_item"
        comment = node.prev_named_sibling
        by_comment = (
            named and comment and comment.type == "comment" and "@test" in trees.source(comment)
        )
        is_go = node.type.endswith("declaration") and header.startswith("func ")
        if is_go and not name[:1].isupper():
            return None
        is_script = node.type == "function_declaration" and not is_go
        if (
            _MARKS_A_TEST.search(header)
            or by_comment
            or (by_name and not needs_mark and not is_script)
        ):
            return name, header, trees.body_of(node)
    elif node.type in CALLS:
        callee = callee_of(node)
        if _TEST_MACRO.fullmatch(callee) and node.parent:
            return trees.source(node), "", node.parent.next_named_sibling
        if header and _TEST_CALL.match(callee) and not _NO_TEST.search(callee.partition("(")[0]):
            callback = _callback(node)
            arguments = [c for c in node.children if "argument" in c.type]
            title = next(iter(trees.statements(arguments[0])), None) if arguments else None
            if callback or (title and trees.is_literal(title.type)):
                name = trees.source(title if title != callback else None).strip("'\"`")
                return name[:200], header, callback and (trees.body_of(callback) or callback)
    return None


def _read_test(path: str, node: Node, name: str, header: str, body: Node | None) -> Test:
    is_apart = body is not None and body.start_byte >= node.end_byte
    parts = [*trees.decorations(node), node, *([body] if body and is_apart else [])]
    test = Test(path, name, words_in([token for part in parts for token in trees.tokens(part)]))
    groups = [_group_header(above) for above in trees.ancestors(node)] if header else []
    test.skips = sum(bool(_SKIPS_IN_HEADER.search(text)) for text in (header, *groups))
    if _EXPECTS_IN_HEADER.search(header):
        test.assertions.append(header)
    if body is not None:
        _read_body(test, body)
    return test


def _group_header(node: Node) -> str:
    if node.type in CALLS:
        return _call_header(node)
    return trees.header_of(node) if re.match(r"class_de|mod_item", node.type) else ""


def _read_body(test: Test, body: Node) -> None:
    is_shell = language_of(test.path).grammar == "bash"
    asserted_until = -1
    for node in _reachable(body):
        kind = node.type
        if kind in CALLS or kind in _FAILURES or kind.startswith(("assert_st", "test_command")):
            callee = callee_of(node) if kind in CALLS else trees.source(node)[:100]
            test.calls.update(re.findall(r"\w+$", callee))
            if _SKIPS_IN_BODY.match(callee):
                test.skips += 1
            elif is_shell and _RETURNS.fullmatch(trees.source(node)):
                test.skips += not test.assertions
            elif node.start_byte >= asserted_until and _note_assertion(
                test, node, callee, is_shell
            ):
                asserted_until = node.end_byte
        elif (_is_return(node) and not test.assertions and _belongs_to(node, body)) or (
            kind == "identifier" and node.parent == body and node.text in (b"skip", b"pending")
        ):
            test.skips += 1


def _note_assertion(test: Test, node: Node, callee: str, is_shell: bool) -> bool:
    bare = re.sub(r"(?s)\(.*\)", "()", callee)
    fails = node.type in _FAILURES or (FAILS.search(bare) and not bare.startswith(("err", "fmt")))
    compares = is_shell and callee in ("test", "diff", "cmp", "grep")
    if not (fails or compares or node.type not in CALLS or ASSERTS.search(bare)):
        # Go's helpers take the test, so that they can fail it.
        hands_on = re.match(r"\w[\w.]*\(t[,)]", trees.source(node)[:200])
        test.calls.update(["assert"] if hands_on else [])
        return False
    # `expect(x).to eq 1` and the like are read whole, and so is what follows in the shell.
    whole = node.parent if is_shell and node.parent and node.parent.type == "list" else node
    tokens = trees.tokens(whole)
    if not fails and not compares and _is_trivial(tokens):
        test.trivial += 1
    else:
        test.assertions.append(" ".join(tokens))
    return True


def _is_trivial(tokens: list[str]) -> bool:
    """It holds only constants, compares a thing with itself, or holds for nearly any value."""
    if _ASSERTS_LITTLE.search(" ".join(tokens)):
        return True
    operands = [t for t in tokens if re.search(r"\w", t) and not _VOCABULARY.fullmatch(t)]
    if not any(re.match(r"[^\W\d]|[\"`].*\$", token) for token in operands):
        is_helper = not re.search(
            r"(?i)true|equal|\beq|_eq|toBe|\bok\b|^assert\b", " ".join(tokens)
        )
        return not is_helper
    half = len(operands) // 2
    return operands[:half] == operands[half:]


def _is_return(node: Node) -> bool:
    is_jump = node.is_named and node.type.startswith(("return", "jump_expression", "next"))
    return is_jump and bool(_RETURNS.fullmatch(trees.source(node)))


def _belongs_to(node: Node, body: Node) -> bool:
    """Whether no function or loop lies between the two."""
    for above in trees.ancestors(node):
        if above == body:
            return True
        if above.type in trees.FUNCTIONS or re.search("lambda|func_lit|closure|^for", above.type):
            return False
    return False


def _reachable(body: Node) -> Iterator[Node]:
    """Without what follows a return, what `if False` guards, and what a catch-all silences."""
    dead: set[Node] = set()
    for node in trees.walk(body, lambda n: n not in dead and not trees.is_literal(n.type)):
        if node in dead:
            continue
        yield node
        if node.type.startswith(("if", "while")) and node.is_named:
            condition = trees.source(node.child_by_field_name("condition"))
            branch = node.child_by_field_name("consequence") or node.child_by_field_name("body")
            if branch and _NEVER.fullmatch(condition):
                dead.add(branch)
        elif node.type == "try_statement" and (tried := node.child_by_field_name("body")):
            handlers = [trees.source(c) for c in node.children if re.match("except|catch", c.type)]
            fails = r"(?i)raise|throw\b|assert|expect|fail|reject|done\(\w"
            if any(
                (caught := _CATCHES_ALL.match(text)) and not re.search(fails, text[caught.end() :])
                for text in handlers
            ):
                dead.add(tried)
        elif _is_return(node):
            statement = (
                node.parent if node.parent and node.parent.type == "expression_statement" else node
            )
            following = statement.next_named_sibling
            is_guarded = statement.parent and statement.parent.type.startswith(("if", "unless"))
            while following and not is_guarded:
                dead.add(following)
                following = following.next_named_sibling
