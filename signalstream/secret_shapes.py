"""Where the secrets in a text are: by their shape, their place in a command, or their name."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import product
from typing import NamedTuple

from signalstream.anchors import Search, search_for
from signalstream.secret_names import (
    CUES,
    FOREIGN_CUES,
    Span,
    compiled,
    is_secret_field,
    is_stand_in,
    lower_case,
    named_secrets,
)

# No shape can fail after a long scan and then begin again inside it: that keeps the time linear.
_TOKENS = (
    r"(?:sk(?!-ssh-|-ecdsa-)|xai|pplx|nvapi|csk|tvly|glpat|gldt|pypi)-(?=[a-z_-]{0,60}[A-Z0-9])[\w-]{16,}",
    r"(?:[sr]k_(?:live|test)|whsec|gsk|hf|r8|npm|gh[pousr]|dop_v1|lin_api|ntn)_[A-Za-z0-9]{16,}",
    r"(?:sb_secret|sbp|shp(?:at|ss|ca)|glsa|pcsk|lsv2_(?:pt|sk)|ops)_(?=[a-z_]{0,30}[A-Z0-9])[\w-]{28,}",
    r"(?:AGE-SECRET-KEY-1|hvs\.|dckr_pat_|tskey-|ATATT3|PMAK-|dapi(?=[0-9a-f]{32}))[\w=-]{24,}",
    r"github_pat_\w{20,}",
    r"(?:xox[a-z]|xapp)-[\w-]{10,}",
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
    r"(?:AIza|GOCSPX-|ya29\.|1//0)[\w-]{20,}+(?:\.[\w-]++)*+",
    r"SG\.[\w-]{16,}+\.[\w-]{16,}",
    r"eyJ[\w-]{8,}+\.[\w-]{2,}+\.[\w-]*",
    r"S[UAONCX][A-Z2-7]{56}\b",
    r"(?:bot)?\d{8,10}:AA[\w-]{30,}",
    r"[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}",
)
# A word may start after an escape, and after the marks of emphasis or of a shell's default.
_TOKEN = rf"(?a)(?:[_-]{{1,2}}|(?<=\\)[nrt]|(?<=%)[0-9A-F]{{2}})??({'|'.join(_TOKENS)})"
_TOKEN_ANCHORS = (
    "sk-|xai-|pplx-|nvapi-|tvly-|glpat-|gldt-|pypi-|k_live_|k_test_|whsec_|gsk_|hf_|r8_|npm_|ghp_"
    "|gho_|ghu_|ghs_|ghr_|dop_v1_|lin_api_|ntn_|sb_secret_|sbp_|shpat_|shpss_|shpca_|glsa_|pcsk_"
    "|lsv2_|ops_|age-secret-|hvs.|_pat_|tskey-|atatt3|pmak-|dapi|xox|xapp-|akia|asia|abia|acca|aiza"
    "|gocspx-|ya29.|1//0|sg.|eyj|:aa"
)
_WORDS = bytes(b"x"[0] if bytes([c]).isalnum() or c in b"_-" else 32 for c in range(256))
_LONG_WORD = b"x" * 15
# The seeds of NATS and the tokens of Discord have no anchor, and are known by their words' lengths.
_LONGER_WORD = b"x" * 27
_SEED, _DOTTED = b"x" * 58, b" xxxxxx " + _LONGER_WORD
_COLOUR = r"(?:\x1b|\\(?:u001[bB]|x1[bB]|033|e)|\^\[)(?:\[[\d;:]{0,40}[mK]|\(B)"

_KEY_EDGE = r"-----(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-{0,5}"
# A line of a key may be numbered, quoted or indented, and the first may follow a header.
_KEY_LINES = r"(?:(?:(?!-----)[\s\S]){0,%d}?[A-Za-z0-9+/=]{%d,}+)"
_KEY_BODY = (
    r"[\sA-Za-z0-9+/=]{16,}+(?<=\n)-----END [A-Z0-9 ]{0,50}-{0,5}|"
    + _KEY_LINES % (120, 16)
    + _KEY_LINES % (60, 16)
    + r"*+(?:\s[A-Za-z0-9+/=]{1,15}\s?\Z)?"
    r"(?:(?:(?!-----)[\s\S]){0,80}+-----END [A-Z0-9 ]{0,50}-{0,5})?"
)
_LONGEST_KEY = 16_000

_ARGUMENT = r"""(?:"([^"\n]{1,200})"|'([^'\n]{1,200})'|([^\s"'`\\]{1,200}+))"""
_AFTER_USER = r"""[ =]?(?:"[^\s:"]{0,99}+:([^"\n]{1,200})|'[^\s:']{0,99}+:([^'\n]{1,200})"""
_AFTER_USER += r"""|[^\s:%"']{0,99}+[:%]([^\s"'`\\]{1,200}+))"""
# An option that takes a password, and the programs for which it does.
_OPTIONS = (
    (
        rf" (?:-[a-zA-Z]{{0,4}}[uUa]|--(?:proxy-)?user|--auth){_AFTER_USER}",
        "curl|https? |smbclient",
    ),
    (r""" -u ["']?([\w-]{16,200}+):["']?(?!\S)""", "curl"),
    (rf" -u [\w.@-]{{1,99}},{_ARGUMENT}", "lftp"),
    (rf" -p{_ARGUMENT}", r"mysql|mariadb|mongo|sshpass|7z|rar"),
    (rf" -k {_ARGUMENT}", "openssl"),
    (rf" -[NP] {_ARGUMENT}", "ssh-keygen"),
    (
        rf" -p {_ARGUMENT}",
        r"sshpass$|(?:docker|podman|az|oc|cf|helm registry) login|mongo(?:sh|dump|restore)? ",
    ),
    (rf" -P ?{_ARGUMENT}", r"sqlcmd|bcp|(?:un)?zip |mosquitto_"),
    (rf" -a {_ARGUMENT}", r"redis-cli|valkey-cli"),
    (rf" -w {_ARGUMENT}", r"ldap[a-z]+"),
)
_PROGRAM_ANCHORS = (
    "curl|http |https |http\\|https\\|smbclient|lftp|mysql|mariadb|mongo|sshpass|7z|rar|openssl"
    "|ssh-keygen| login|\nlogin|sqlcmd|bcp|zip|mosquitto_|redis-cli|valkey-cli|ldap"
)
_OPTION = r" -(?:[pPawSkN]|[a-zA-Z]{0,4}[uU]|-(?:proxy-)?user|-auth)"
_PAIR = r"""["'][^"'\n]{1,99}+["'], ?["']([^"'\n]{1,200}+)["']\)"""
# Not a word, a path or a version.
_UNUSUAL = (
    r"""((?=[^\s`"'/]{0,40}?(?:[A-Za-z]\d|\d[A-Za-z]|\w[!#$%&]\w))"""
    r"""[^\s`"'/*]{6,99}(?<![.,)]))"""
)
_CSV_HEADER = r"(?m)^((?:[\w ]{1,40}+,){1,20}?)password((?:,[\w ]{1,40}+)*+)\r?$"
_SLASHED = rf"""\**:\** `?[\w.@+-]{{1,99}}+`? ?/ ?`?{_UNUSUAL}(?![\w/])"""
_BEFORE_ITS_NAME = (
    r"""(?i) (?:as|is|for) (?:the|my|your|our|its|a) (?:\w{1,20} )?password(?! ?\w)"""
)
_PIPED = r"""echo ["']?(?:\w{1,32}:)?([^\s"'|]{1,200}+)["']? ?\| ?"""
_IN_URLS = (
    r"""://[^\s:/"\\()]{0,200}+:(?!\d{1,5}[/?#,])([^\s/"\\]{1,300})@""",
    r"://(?:(?<=nats://)|(?<=tls://)|(?<=http://)|(?<=https://))([\w.~%-]{16,300}+)@",
)
# Under their anchors. Whichever group matches is the secret.
_SHAPES = {
    "hooks.slack|/webhooks/": (
        r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{16,})",
    ),
    "bearer ": (
        r"[Bb](?i:earer) ++(?=[a-z_-]{0,40}+[A-Z0-9.][\w.-])(?![A-Z_]++\b)([\w.~+/=-]{12,})",
    ),
    "authorization": (
        r"""[Aa](?i:uthorization\\?["']?\]?[:=, ]{1,3}+\\?["']?(?:basic|bearer|token|apikey) ++)"""
        r"(?![A-Za-z_]{1,15}+(?![\w+/=-]))([\w.~+/=-]++)(?!\()",
    ),
    "auth=|auth =|auth(|auth (": (rf"uth ?[=(] ?\(?{_PAIR}",),
    "login(|login:|login*": (rf"ogin\({_PAIR}", rf"[Ll]ogin{_SLASHED}"),
    "credential": (rf"redentials?\({_PAIR}", rf"redentials?{_SLASHED}"),
    "getconnection(": (rf"etConnection\([^\n,]{{1,200}}+, ?{_PAIR}",),
    "@tcp(": (r"""\w:([^\s:@"']{1,200}+)@tcp\(""",),
    "sqlplus ": (r"""sqlplus (?:-\w+ )?\w{1,99}+/([^\s@"']{1,200}+)""",),
    "net user ": (rf"net user [\w.-]{{1,99}}+ (?![/*]){_ARGUMENT}(?= /|\r?\n|\Z)",),
    "securestring ": (r"""(?i)to-securestring (?:-string )?["']([^"'\n]{1,200}+)["']""",),
    "secret set ": (rf"secret set \w{{1,99}}+ (?:-b|--body)[ =]{_ARGUMENT}",),
    "cookie: ": (r"""[Cc]ookie: (?=[\w.-]{1,60}+=[^\s"'`<${]{8})([^\n"'`\\]++)""",),
    "identified by|identified with": (
        rf"(?i)identified (?:with \w{{1,40}} )?by (?=[\"']|\S{{0,40}}\d\S{{0,40}};){_ARGUMENT}",
    ),
    "passw": (
        rf"{_PIPED}(?:sudo )?(?:chpasswd|[^\n|]{{0,99}}--password-stdin)",
        rf"htpasswd -\w{{0,5}}b\w{{0,5}} (?:\S{{1,200}} ){{1,2}}{_ARGUMENT}",
    ),
    "sudo -s": (rf"{_PIPED}sudo -S",),
}
_TABLE_RULE = r"\|\n *\|[ :]*--[ :|-]*\n"


# Tools print "passed", "author" and "tokens" all the time. So these cues count only where the name
# may still be a secret's, which the pattern tells from the cue's last letter on.
_COMMON_CUES = ("pass", "auth", "key", "token")
_ends_a_word = re.compile(
    rb"[a-z][A-Z]|[A-Z][a-z]|(?i:s(?:w|phrase|code)|h[_-]*+(?![\w./])|(?:se?|y|n)(?![a-z/])"
    rb"|[\w-]{0,41}?(?:pat|sk|sig))"
).match
may_be_json = re.compile(r'\s*+(?:\{\s*+["}]|\[\s*+[-"\d\[\]{tfn])').match
_FIELDS = ("cookie", "pin", "pat", "sk", "sig")
_Finder = Callable[[str], Iterable[Span]]


class _Search(NamedTuple):
    anchors: str
    """In lower case, with a bar between them."""
    find: _Finder | None
    beside: str = ""
    """What the text must hold too."""


def _searches() -> list[_Search]:
    return [
        *(_Search(_in_any_case(cue), partial(named_secrets, cue)) for cue in CUES + FOREIGN_CUES),
        *(_Search(anchors, partial(_shaped, shapes)) for anchors, shapes in _SHAPES.items()),
        # After this word, any name counts.
        *(_Search("secret ", partial(named_secrets, cue)) for cue in _COMMON_CUES),
        _Search(_TOKEN_ANCHORS, _tokens),
        _Search(_PROGRAM_ANCHORS, _options, " -"),
        _Search("://", partial(_shaped, _IN_URLS), "@"),
        _Search(" password", _before_their_name),
        _Search(",password", _csv_columns),
        _Search("password", _columns, "|\n"),
        _Search("private key", _private_keys),
        # These may hide an anchor until the colours are gone, or until the JSON is read.
        _Search("\x1b|" r"\x1b|\033|\e[|\e(|^[|\u001b", None, "["),
        _Search(r"\u|\/", None, '"'),
        # Names that count only as those of a JSON object's fields.
        *(_Search(f'{name}"|{name}\\', None, ":") for name in _FIELDS),
    ]


def _in_any_case(word: str) -> str:
    """Only ASCII is put in lower case for a search, which is far quicker."""
    letters = ({letter} if letter.isascii() else {letter, letter.upper()} for letter in word)
    return "|".join(map("".join, product(*letters)))


@cache
def _anchors() -> tuple[Search, list[tuple[_Finder | None, str, bool]]]:
    pairs = [(anchor, search) for search in _searches() for anchor in search.anchors.split("|")]
    rows = [(search.find, search.beside, anchor in _COMMON_CUES) for anchor, search in pairs]
    return search_for(tuple(anchor for anchor, _ in pairs)), rows


def finders_for(text: str) -> set[_Finder | None]:
    """Those whose anchors it holds, which is none for most texts."""
    search, rows = _anchors()
    data = text.encode("utf-8", "replace")
    finders: set[_Finder | None] = set()
    if hits := search(data.lower(), True):
        seen = set()
        for number, _, end in hits:
            find, beside, is_common = rows[number]
            if number not in seen and (not is_common or _ends_a_word(data, end - 1)):
                seen.add(number)
                if beside in text:
                    finders.add(find)
    if len(data) >= len(_SEED):
        words = data.translate(_WORDS)
        if words.find(_LONGER_WORD) >= 0 and (words.find(_SEED) >= 0 or words.find(_DOTTED) >= 0):
            finders.add(_tokens)
    return finders


def may_hold_secret(text: str) -> bool:
    """If it may hold JSON or colours, only reading those tells."""
    if not (finders := finders_for(text)):
        return False
    if "```" in text or may_be_json(text):
        return True
    if None in finders and _has_colours(text):
        return True
    for find in finders:
        for _ in find(text) if find else ():
            return True
    return False


def secret_spans(text: str) -> list[Span]:
    return [span for find in finders_for(text) if find for span in find(text)]


def through_colours(find: Callable[[str], list[Span]], text: str) -> list[Span]:
    """A terminal's colour codes may stand before a secret, after its name, or inside it."""
    if not _has_colours(text):
        return find(text)
    places, shifts = [], [0]
    for code in compiled(_COLOUR).finditer(text):
        places.append(code.start() - shifts[-1])
        shifts.append(shifts[-1] + len(code[0]))
    plain = compiled(_COLOUR).sub("", text)
    # A code may also be all that parts a secret from the word before it.
    parted = find(compiled(_COLOUR).sub(lambda code: " " * len(code[0]), text))
    return parted + [
        (start + shifts[bisect_right(places, start)], end + shifts[bisect_right(places, end - 1)])
        for start, end in find(plain)
    ]


def _has_colours(text: str) -> bool:
    if "[" not in text or not ("\x1b" in text or "\\" in text or "^[" in text):
        return False
    return compiled(_COLOUR).search(text) is not None


def _shaped(shapes: Iterable[str], text: str) -> Iterator[Span]:
    for shape in shapes:
        for found in compiled(shape).finditer(text):
            if not is_stand_in(found[group := found.lastindex or 0]):
                yield found.span(group)


def _tokens(text: str) -> list[Span]:
    """Tried only at long words. `words` has an x for each character of a word."""
    words = text.encode("ascii", "replace").translate(_WORDS)
    spans, match, at = [], compiled(_TOKEN).match, words.find(_LONG_WORD)
    while at >= 0:
        found = match(text, at)
        if not found and at > 2 and text[at - 1] in ".:/":  # As in "SG.", "1//" or a bot's number.
            start = at - 3 if text[at - 1] == "/" else words.rfind(b" ", 0, at - 1) + 1
            found = match(text, start)
        if found:
            spans.append(found.span(1))
        at = words.find(b" ", found.end() if found and found.end() > at else at)
        at = at if at < 0 else words.find(_LONG_WORD, at)
    return spans


def _private_keys(text: str) -> Iterator[Span]:
    """One that has lost its first or its last line is masked as far as it goes."""
    done = 0
    for edge in compiled(_KEY_EDGE).finditer(text):
        if edge.start() < done:
            continue
        if edge[1] == "BEGIN":
            if body := compiled(_KEY_BODY).match(text, edge.end()):
                yield edge.start(), body.end()
            done = (body or edge).end()
            continue
        backwards = text[max(done, edge.start() - _LONGEST_KEY) : edge.start()][::-1]
        lines = _KEY_LINES % (60, 32) + r"++(?:\s[A-Za-z0-9+/]{1,31}\Z)?"
        if body := compiled(lines).match(backwards):
            yield edge.start() - body.end(), edge.end()
        done = edge.end()


def _before_their_name(text: str) -> Iterator[Span]:
    for name in compiled(_BEFORE_ITS_NAME).finditer(text):
        word = (
            text[max(name.start() - 110, 0) : name.start()].rpartition(" ")[2].rpartition("\n")[2]
        )
        found = compiled(rf"""[`"'*]*+{_UNUSUAL}[`"'*]*""").fullmatch(word)
        if found and not is_stand_in(found[1]):
            start = name.start() - len(word)
            yield start + found.start(1), start + found.end(1)


def _csv_columns(text: str) -> Iterator[Span]:
    for header in compiled(_CSV_HEADER).finditer(lower_case(text)):
        before, after = header[1].count(","), header[2].count(",")
        row = compiled(
            rf"\n(?:[^,\n]*+,){{{before}}}([^,\s]++)(?:,[^,\n]*+){{{after}}}\r?(?=\n|\Z)"
        )
        at = header.end()
        while (found := row.match(text, at)) and found[1].lower() != "password":
            if not is_stand_in(found[1]):
                yield found.span(1)
            at = found.end()


def _options(text: str) -> Iterator[Span]:
    for option in compiled(_OPTION).finditer(text):
        at = option.start()
        before = text[max(at - 400, 0) : at].replace("\\\n", " ").rpartition("\n")[2]
        command = before.rpartition("&& ")[2].rpartition("| ")[2].rpartition("; ")[2] + " "
        for pattern, programs in _OPTIONS:
            found = compiled(pattern).match(text, at)
            if found and compiled(rf"\b(?:{programs})".replace("$", " $")).search(command):
                start, end = found.span(found.lastindex or 0)
                if not is_stand_in(text[start:end]):
                    yield start, end


def _columns(text: str) -> Iterator[Span]:
    """The cells of a Markdown table that stand under a secret's name."""
    for rule in compiled(_TABLE_RULE).finditer(text):
        names = text[text.rfind("\n", 0, rule.start()) + 1 : rule.start()].split("|")
        names = [name.strip(" *`") for name in names]
        # Under "Token" or "Secret" there are mostly names, so only a password's column counts.
        columns = [n for n, name in enumerate(names) if name.lower().endswith("password")]
        at = rule.end()
        while columns and (row := compiled(r" *\|.*\n?").match(text, at)) and "|-" not in row[0]:
            cells = row[0].split("|")
            for n in (n for n in columns if n < len(cells)):
                value = cells[n].strip(" *`\n")
                is_one = " " not in value and len(value) > 3 and not is_stand_in(value)
                if is_one and is_secret_field(names[n], value.lower()):
                    start = at + sum(map(len, cells[:n])) + n + cells[n].index(value)
                    yield start, start + len(value)
            at = row.end()
            if "--" in row[0]:
                break
