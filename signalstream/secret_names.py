"""Secrets that have no shape of their own, and are known by the name that stands before them.

Code names passwords all the time without holding one, so the value is weighed too. The plainer the
name, and the less it looks like an assignment, the more the value must look like a secret.
"""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import cache, lru_cache

Span = tuple[int, int]


class _Needs(IntEnum):
    """What a value must be to count as a secret."""

    ANYTHING = 0
    WORD = 1
    NO_WORD = 2
    RANDOM = 3


_SHORTEST = (1, 6, 6, 16)
"""The length of a value, for each of those."""


def _set_of(words: str) -> frozenset[str]:
    return frozenset(words.split())


CUES = (
    *("pass", "pw", "secret", "token", "key", "auth", "credential", "senha", "kennwort"),
    *("psw", "psk", "salt", "_pat=", "_sk=", "sig=", "pin:", "wachtwoord", "parola"),
)
FOREIGN_CUES = (
    *("hasło", "lösenord", "şifre", "mật khẩu", "口令"),
    *("contraseña", "пароль", "パスワード", "密码", "密碼", "비밀번호", "암호"),
    *("токен", "ключ", "キー", "トークン", "密钥", "令牌", "토큰"),
)
_PASSWORD = (
    r"(?:pass_?(?:word|wort|wd|phrase|code)|(?:_|db|require|store|key|admin|root|user|bind)"
    r"(?:pass|pwd?)|^pwd|(?:^|_)pword|pswd?|psk|^senha|wachtwoord|^parola|hasło|lösenord|şifre|khẩu|口令"
    r"|kennwort|contraseña|пароль|パスワード|密码|密碼|비밀번호|암호)"
)
_KEY = (
    r"(?:secret|(?:api|access|secret|private|account|signing|master|encryption|license)_?key"
    r"|(?:api|access|auth|refresh|bearer|bot|session)_?token)"
)
# The first that fits decides. A name is written here as `db_password`, whatever its own style.
_NAMES = (
    (r"(?:page|next|continuation|sync|cancel\w*)_?token$|(?:public|publishable)_?key$", None),
    (r"^(?:ask|no)_", None),
    (rf"{_PASSWORD}$", _Needs.ANYTHING),
    (rf"{_KEY}$", _Needs.WORD),
    (
        r"_(?:file|path|dir|ur[li]|id|name|type|len|length|size|field|env|var|header|hash|at|date|count"
        r"|prefix|format|ref|arn|endpoint|address|sha\d*|algorithm|method|mode|version)s?$",
        None,
    ),
    (rf"(?:{_PASSWORD}|{_KEY})(?:_|\d)|(?:token|^pass|^passe|^pw|credentials?)$", _Needs.NO_WORD),
    (r"токен|ключ|キー|トークン|密钥|令牌|토큰", _Needs.NO_WORD),
    (r"^pin$", _Needs.NO_WORD),
    (r"(?:^|_)(?:key|auth|salt|pat|sk|sig)$|token_", _Needs.RANDOM),
)
_TYPE = r"[&\w.\[\]<>|' ]{1,40}?"
_LINK = (
    r"(?:is|was|to|as|be|ist|lautet|es|est|é)(?: (?:now|still|just|set to))?(?=[ :])"
    r"|(?:for|of|on|to|de|do|da|für|от|для) [^\n=]{1,40}?(?: is(?= )| to(?= )|:(?=[\s*]))"
    r"|(?P<distant>(?:[a-z']{1,12} ){1,4}?(?:is|was|be)(?= )|for '[^\n=]{1,40}=)"
)
# From a cue to the start of its value. Every part is bounded, which keeps the time linear.
_BETWEEN = (
    r"(?P<rest>[a-z0-9_-]{0,40}+)"
    r"""(?P<close>(?:\\{0,3}["'`]|&quot;|\[\d{0,3}\]|[*\]]|</(?:b|strong|code|td|th|key)>){0,4}+)"""
    r"(?: \([^()\n]{1,30}\)\*{0,2})?(?:"
    r"""(?P<paired>,?\s{1,40}+["']?value["']?[ ]?[:=]|(?<=>)\s{0,40}+<(?:string|td)>)"""
    rf"|(?P<typed>(?:\??: {_TYPE}| string) ?=(?= ?[\"'`]))"
    r"|[ \t]{0,40}+(?P<sign>:=|=>|:-|<-|%3d|[?:]?=(?![=~>])|:(?!:)|[：＝])"
    r"""|(?P<call>\)? (?:\|\||\?\?|or|===?)(?= ["'])|\((?=["'])|(?<=["']),(?= ?["']))"""
    r"|(?P<tag>>(?=[^<>\n]{1,200}</))"
    rf"|(?P<words> (?:{_LINK}):?|(?:(?<=d')|’)s(?= )| ?(?:[は是为為는은]|设置?为|改为)[:：]?"
    r"| {1,40}(?:[|→—–-]|->)(?= ))"
    r"|(?P<space>(?=[ \t]))|(?P<heading>(?:(?<=\*\*)|(?<=# password))(?=\r?\n))"
    r")(?:[*_]{1,3}(?=\s)|</(?:b|strong)>)?(?P<gap>[ \t]{0,40}+)"
    r"(?P<below>(?:[|>]-?)?(?:\r?\n[ \t>]{0,40}+(?:```\w{0,12}+)?){1,3}+)?"
)
_VALUE = (
    r"""(?:[bruN]|\*\*)?(?:(?P<quote>\\{0,3}(?:\"\"\"|``|&quot;|["'`]))"""
    r"(?P<quoted>(?:(?!(?P=quote))(?:[^\\\n]|\\.)){1,4096}+)(?P=quote)"
    r"|(?:[“‘「«]|<code>)(?P<framed>[^”’」»<\n]{1,200}+))"
    r"|\*\*(?P<bold>[^\s*]{1,200}+)\*\*"
    r"""|[(\[](?P<bracketed>[^\s()\[\]"',.]{1,200}+)[)\]](?=[.,]?(?:\s|\Z))"""
    r"""|(?:\\?["'`])?(?P<bare>(?:[^\s"'`\\、。，　-ヿ]|\\(?![nrt"'\\])|["'](?=\w))++)"""
)
_NAME_BACKWARDS = r"[A-Za-z0-9_-]*+(?: (?i:ipa|ssecca|terces|etavirp)\b)?"
_ARROWS = ("→", "->", "-", "–", "—", "|")
# Where a value ends, in a query, a connection string, a tag or a list of settings.
_NEXT_SETTING = r"[&;,][A-Za-z_][\w ]{0,30}=|</|&&|\|\|"
_STAND_IN = (
    r"(?i)\$[{(]|\$[a-z_:]+\d?$|\$\w+_\w+$|\$\d$|[#%]?\{|%[s(]|%\w+%$|<.*>$|<[a-z_ -]*$|\[[\w -]*\]"
    r"|(?:[\w-]{0,16})(?:\.\.\.|…|\*\*\*|xxxx)|x{3}$|[\W_]*$|(?:\w+[_-])?your|.*[_-]here$|\\[nrt]$"
    r"|(?:~|\.\.?)/|/[a-z.]+/[a-z]|\w+://|env[:(]|urn:|workspace:|json:|#[0-9a-f]{6}$|__[a-z_]+$"
    r"|redacted|[a-z]:[/\\]|\^\[|\[\^|\(\?|![01](?:[,}]|$)|<\w+>\]|\w+\]+$|<[\w-]+-\w+$|0x\d{1,8}$"
    r"|\d{4}-\d\d-\d\dT|[\w/-]+\.(?:pem|key|jsonl?|txt|[jt]s|py)$|\(\.[+*]|\\+\w+\\+\w"
)
_CODE = (
    r"[(\[]|[*&!-]{0,2}[A-Za-z_$][\w$]*+(?:(?:\??\.|::|->)[A-Za-z_$][\w$]*+)*+!?"
    r"(?:[(\[<](?:[\w\"'.,*&$\[\]()<>{}=:/?|+-]*[)\]>,(])?[;,:]?$|[(\[<][A-Za-z_.,\[(=]+$|[(\[]\)"
    r"|[(\[]\w*[\"']|\(\{|\{\}?$)"
    r"|[&*!]?[A-Za-z_$]+(?:(?:[?!]?\.|::|->)[A-Za-z_$]+)+(?:!?[.,;:)\]}]*$|[(\[])|[a-z]+![(\[]"
)
# The digits in the names of types and algorithms make no word a password.
_TECHNICAL = (
    r"(?i)(?:ed|x)25519|sha\d+|base(?:32|58|64)|(?:u?int|<[ui])(?:8|16|32|64)|argon2|utf8|md5"
)
_KEY_TYPE = r"[\w.]*[A-Za-z\d](?:Private|Public|Secret|Signing)Key\w*"
_FIGURE_OR_WORDS = r"[$:]?\d+(?:[.,_/-]\d|-[a-z]+$)|(?:[A-Za-z]+\d{0,3}[_./:-])+[A-Za-z]+$"
_TYPES = _set_of(
    "str string text bytes byte char varchar int integer number float bool boolean any object "
    "unknown undefined none null nil true false optional required secretstr securestring"
)
_WORDS = _TYPES | _set_of(
    "await new this self lambda function async typeof not yes no on off the a an if and or for "
    "value input data args config user username email empty blank wrong correct incorrect invalid "
    "valid unset absent present weak strong short enough plaintext mandatory necessary different "
    "hidden secure insecure public private stored should always never either default minimum "
    "maximum please change update create enter whether result unique random inherit written "
    "broken option options flag argument requires complete failure success unknown redacted"
)
_ENGLISH_ENDING = ("ed", "ing", "ly", "ion", "ble", "ive", "ous", "ment", "ent", "ant", "ary", "al")
_COMMON_PASSWORDS = _set_of(
    "password secret postgres changeme example default testing docker minioadmin grafana"
)


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """On first use, so that a command that meets no suspect text does not pay for them."""
    return re.compile(pattern)


def lower_case(text: str) -> str:
    """Letter for letter."""
    return text.replace("İ", "I").lower()


def named_secrets(cue: str, text: str) -> Iterator[Span]:
    """Those whose name holds this cue."""
    lower, length = lower_case(text), len(cue.rstrip("=:"))
    at = lower.find(cue)
    while at >= 0:
        end = at + length
        if between := compiled(_BETWEEN).match(lower, end):
            span, end = _secret_after(text, at, between)
            if span:
                yield span
        at = lower.find(cue, end)


def is_secret_field(name: object, value: object) -> bool:
    """For a field of a JSON object, where a text is never code."""
    if not (value and isinstance(value, str) and isinstance(name, str)):
        return False
    if (needs := _field_needs(name)) is None:
        return False
    if needs > _Needs.WORD:
        return _is_secret(value, needs)
    is_unfilled = compiled(r"\$\{\w+\}|<[\w|/ -]+>|\{\{.+\}\}").fullmatch(value)
    return not (is_unfilled or value in _TYPES)


def is_everyday(value: str) -> bool:
    """Masked where it is set as a secret. Anywhere else it is an ordinary word."""
    is_status = value.isalpha() and value.islower() and value.endswith("ed")
    return is_status or value in _COMMON_PASSWORDS or value in _WORDS


def is_stand_in(value: str) -> bool:
    """A variable, a template's field or a placeholder."""
    return compiled(_STAND_IN).match(value[:300]) is not None


@lru_cache(maxsize=4096)
def _field_needs(name: str) -> _Needs | None:
    if name.lower().endswith(("authorization", "cookie")):
        return _Needs.WORD
    needs = _needs(name[-80:])
    return _Needs.WORD if needs and name.lower() == "token" else needs


@lru_cache(maxsize=4096)
def _needs(name: str) -> _Needs | None:
    plain = compiled(r"(?<=[a-z])(?=[A-Z])|[ .-]").sub("_", name).lower().strip("_")
    needs = next((needs for pattern, needs in _NAMES if compiled(pattern).search(plain)), None)
    # A shell's folder, and a compiler's pre-pass.
    is_doubtful = name == "PWD" or (name.endswith("-pass") and not name.startswith("-"))
    return _Needs.NO_WORD if is_doubtful else needs


def _secret_after(text: str, cue: int, between: re.Match[str]) -> tuple[Span | None, int]:
    """The secret, if there is one, and where the search goes on."""
    end, before = between.end("rest"), text[max(cue - 40, 0) : cue]
    lead = compiled(_NAME_BACKWARDS).match(before[::-1])
    name = text[cue - (lead.end() if lead else 0) : end]
    needs = _needs(name)
    if needs is None or not (found := compiled(_VALUE).match(text, between.end())):
        return None, end
    is_bare, (first, last) = found.lastgroup == "bare", found.span(found.lastgroup or 0)
    value, onward = text[first:last], max(end, last - 80)
    if len(value) < _SHORTEST[needs] and onward == end:
        return None, end
    if found["bracketed"]:
        needs = _Needs.NO_WORD if needs == _Needs.ANYTHING else _Needs.RANDOM
    if (is_listed := between["call"] == ",") and needs > _Needs.WORD:
        needs = _Needs.RANDOM
    if (needs := _needs_after(name, needs, between, is_bare)) is None:
        return None, end
    if is_bare:
        value = _bare_value(value, is_variable=name.isupper() and between[0].endswith("="))
        last = first + len(value)
    elif not between["close"] and _is_in_quotes(before, found["quote"]) and value[0] in " ),+.;":
        return None, end  # In input("Password: "), the quote ends a text and begins none.
    after = text[last : last + 3]
    if between["below"] and not _fills_its_line(value, after):
        return None, end
    if len(value) < 80 and compiled(_KEY_TYPE).fullmatch(value) and (is_bare or value[0] == "_"):
        return None, end
    if is_listed and "password" in value.lower():
        needs = _Needs.RANDOM  # A list of names.
    if is_bare and between["sign"] == "=" and between["gap"] and _is_in_a_block(before):
        needs = max(needs, _Needs.NO_WORD)
    if is_bare:
        if between["space"] is not None and value.startswith("-"):
            return None, end
        needs = needs if needs > _Needs.WORD else _bare_needs(name, needs, value, between, after)
        if after[:1] in ",;) \n>`" and not name.isupper() and value[:-4].isidentifier():
            value = compiled(_TECHNICAL).sub("x", value)
    elif needs <= _Needs.WORD and _is_a_label(value, name, needs):
        return None, end
    return ((first, last), last) if _is_secret(value, needs) else (None, onward)


def _fills_its_line(value: str, after: str) -> bool:
    """Below a colon there is mostly a block of code."""
    is_code = compiled(r"[(\[]|=[^=]|\.\w+:\d").search(value)
    return not is_code and after[:1].strip() in "\"'`"


def _bare_value(word: str, is_variable: bool) -> str:
    """Without what follows it in the same word; nothing if it is code."""
    if setting := compiled(_NEXT_SETTING).search(word):
        word = word[: setting.start()]
    if compiled(r"""[\w.]+[(\[](?:\w+=)?["']""").match(word):
        return ""
    may_be_code = not is_variable or word.endswith((",", ")", "(", "[")) or word.startswith("os.")
    if may_be_code and compiled(_CODE).match(compiled(_TECHNICAL).sub("x", word[:200])):
        return ""
    return word.rstrip(".,;:)]}>").removesuffix("**")


def _needs_after(name: str, needs: _Needs, between: re.Match[str], is_bare: bool) -> _Needs | None:
    """The less this looks like an assignment, the more the value must show."""
    is_option, is_spaced = name.startswith("--"), between["space"] is not None
    if name.lower() == "pass" and (not between["sign"] or name + between["sign"] == "PASS:"):
        return None  # A verb, or a test's result.
    if between["call"] or between["below"] or between["distant"]:
        return max(needs, _Needs.NO_WORD)
    is_mentioned = between["close"] == "`" and not between["sign"]
    if is_mentioned or (between["words"] and (needs or between["words"].strip() in _ARROWS)):
        return max(needs, _Needs.RANDOM if is_spaced else _Needs.NO_WORD)
    if not is_spaced or (is_option and needs == _Needs.ANYTHING):
        return needs
    if needs == _Needs.RANDOM and not (is_option or name.isupper()):
        return None  # As in "the cache key 93C7…".
    if name.isupper() and not (is_bare or between["close"]):
        return needs  # As in SQL.
    is_plain = needs == _Needs.ANYTHING or is_option or name.isupper() or not is_bare
    is_plain |= needs == _Needs.WORD and "_" in name
    return max(needs, _Needs.NO_WORD if is_plain else _Needs.RANDOM)


def _is_in_a_block(before: str) -> bool:
    """Code is indented, and a file of settings seldom is."""
    return (
        compiled(r"^(?:    |\t)|, \w*$|self\.\w*$").search(before[before.rfind("\n") + 1 :])
        is not None
    )


def _is_in_quotes(before: str, quote: str | None) -> bool:
    return bool(quote) and before.rpartition("\n")[2].count(str(quote)[-1]) % 2 == 1


def _is_a_label(value: str, name: str, needs: _Needs) -> bool:
    """A quoted text that names a secret, or a type, and is none."""
    if value.lower() in _TYPES or compiled(r"[A-Z]+(?:_[A-Z]+)+").fullmatch(value):
        return True
    plain = value.lower().replace("-", "_")
    if value == "Password" or plain == name.lower() or ("_" in plain and plain in name.lower()):
        return True
    is_a_caption = not value[0].islower() and any(cue in value.lower() for cue in CUES)
    return " " in value and (needs > _Needs.ANYTHING or is_a_caption)


def _bare_needs(name: str, needs: _Needs, value: str, between: re.Match[str], after: str) -> _Needs:
    """Without quotes, a word may be a password, or a variable, a type or prose."""
    word = value.lower()
    if word in _WORDS or value.rstrip("!") == name:
        return _Needs.RANDOM
    is_tight = between["sign"] == "=" and not between["gap"]
    if between["close"][-1:] in ('"', "'") and after[:1] in (",", "}"):
        return _Needs.NO_WORD
    if word == name.lower() and after[:1] in (",", ")"):
        return _Needs.NO_WORD
    if name.startswith("--") or between["tag"] or (is_tight and name.isupper()):
        return needs
    is_in_code = after[:1] in (",", ")", "}", "]") or after in (" = ", " | ")
    is_variable = not value.islower() or "_" in value or (not is_tight and between["sign"] != ":")
    if is_in_code or (is_variable and any(cue in word for cue in CUES)):
        return _Needs.NO_WORD
    if is_tight:
        return needs
    is_last = after[:1] in ("", "\n", "\r") or after[:2].strip() == "."
    if (
        needs == _Needs.WORD
        or word.endswith(_ENGLISH_ENDING)
        or not word.replace("-", "").isalnum()
    ):
        return _Needs.NO_WORD
    if between["words"]:
        is_told = between["words"].strip() == "is" and is_last and value.isalpha()
        return _Needs.WORD if is_told else _Needs.NO_WORD
    if is_last:
        return needs
    is_told = between["sign"] == ":" and value.islower() and after[:1] == " "
    return _Needs.WORD if is_told and not any(cue in word for cue in CUES) else _Needs.NO_WORD


def _is_secret(value: str, needs: _Needs) -> bool:
    if len(value) < _SHORTEST[needs] or is_stand_in(value):
        return False
    if needs <= _Needs.WORD:
        return value.isascii() or not value.isalpha()
    if " " in value or not value.isascii():
        return False
    if needs == _Needs.RANDOM or compiled(_FIGURE_OR_WORDS).match(value[:200]):
        return _is_random(value)
    return bool(compiled(r"\d|\w[!@#$%^&*+~]").search(value)) or _is_random(value)


def _is_random(value: str) -> bool:
    """Words, however they are joined, seldom change between small letters, capitals and digits."""
    if len(value) < 16 or not compiled(r"[\w+/=.~:!@#$%^&*-]+").fullmatch(value):
        return False
    value = value[:200]
    changes = compiled(r"[a-z](?=\d)|\d(?=[A-Za-z])|[A-Z](?=\d)|[a-z](?=[A-Z][a-z]?[A-Z])")
    return len(changes.findall(value)) >= max(3, min(len(value), 64) // 8)
