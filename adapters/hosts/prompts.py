"""Tells a new request from a courtesy, a nudge, or the answer to a question. Pure."""

import re
from functools import partial

from omega.replies.request import read_request

WAKE_MARK = "[Signal Reactor]"
HOOK_MARK = "[reactor verify]"
NOTICES = ("<task-notification>", "<teammate-message", "<agent-notification>", "<subagent_notif")
"""How a prompt begins with which the host wakes the agent."""
_ADDED = re.compile(r"<(system-reminder|ide_\w+|system[_-]instruction)>.*?(?:</\1>|\Z)", re.DOTALL)
_ASKING = 400
_THANKS = (
    "thanks?|thx|ty|cheers|appreciated?|bye|goodbye|gracias|adi[oó]s|спасибо|благодарю|пока"
    "|merci|danke|obrigad[oa]|[🙏👍]"
)
_PLEASANTRY = (
    "you|so|very|much|many|a|lot|again|all|everyone|team|i|it|that|this|s|is|was|really|ok|okay"
    "|great|good|nice|perfect|awesome|excellent|cool|brilliant|got|work|works|worked|job|well|done"
    "|looks|helps|helped|helpful|makes|sense|noted|understood|what|needed|exactly|muchas|mil|vale"
    "|perfecto|genial|большое|огромное|отлично|понял|поняла|супер|тебе|вам|ок"
)
_CLAUSE = re.compile(r"[^.,;:!\n—–]+")
_WORD = re.compile(r"[^\W_]+|[🙏👍]")
_is_thanks = re.compile(_THANKS).fullmatch
_is_pleasantry = re.compile(f"{_THANKS}|{_PLEASANTRY}").fullmatch
_GRATEFUL_FOR = frozenset({"for", "por", "за"})
_GOES_ON = frozenset(
    {"and", "but", "now", "then", "also", "please", "pls", "can", "could", "next", "advance"}
    | {"y", "pero", "ahora", "favor", "и", "но", "теперь", "пожалуйста"}
)
_GREETING = (
    r"hi+|hello+|hey+|hiya|yo|howdy|greetings|good (?:morning|afternoon|evening|day|night)|morning"
    r"|how are you(?: doing| today)?|(?:what ?s|what is) up|sup|(?:are )?you (?:there|here|alive)"
    r"|hola+|buen[oa]s(?: d[ií]as| tardes| noches)?|buen d[ií]a|(?:c[oó]mo|qu[eé]) (?:est[aá]s|tal)"
    r"|est[aá]s ah[ií]|привет|здравствуй(?:те)?"
    r"|добр\w+ (?:утро|день|вечер)|как дела|ты (?:тут|здесь)"
    r"|hallo|moin|guten (?:morgen|tag|abend)|bonjour|bonsoir|salut|ol[aá]|oi|bom dia"
    r"|boa (?:tarde|noite)|你好|您好|在吗|こんにちは|おはよう\w*|こんばんは|안녕\w*"
    r"|谢谢\w?|ありがとう\w*|감사합니다|고마워요?"
)
_ASSENT = (
    r"ok(?:ay|ey)?|kk?|al(?:l ?)?right|right|great|good|nice|cool|perfect|awesome|excellent|fine"
    r"|lgtm|(?:looks|sounds|all) good|got it|i see|(?:that )?makes sense"
    r"|(?:it|that) work(?:s|ed)(?: now)?"
    r"|vale|bien|listo|perfecto|genial|entendido|ок|окей|хорошо|ладно|отлично|понятно|gut|super"
    r"|d accord|parfait|beleza|certo|[oó]timo|好的?|了解\w*|좋아요?|👍"
)
_RESUME = (
    r"(?:(?:can|could) (?:you|we)(?: please)? |let ?s )?"
    r"(?:(?:go on|continue|proceed|resume|keep going|carry on|pick up)"
    r"(?: (?:from )?where (?:you|we) (?:left off|stopped)| until (?:it s|it is|you re) done)?"
    r"|finish(?: it| up)?|(?:try|do it|run it) (?:again|more)|retry)"
    r"|sigue|contin[uú](?:a|e|ar|ez)|procede|reintenta"
    r"|(?:int[eé]nta(?:lo)?|prueba) (?:de nuevo|otra vez)|продолж\w+|повтори"
    r"|попробуй (?:ещ[её] раз|снова)|mach weiter|r[eé]essaie"
    r"|prossiga|pode (?:continuar|seguir)|tente (?:novamente|de novo)|继续吧?|再试一次|重试"
    r"|続けて\w*|계속\w*"
)
_CHASING = (
    r"any (?:updates?|progress|news|luck)|eta|(?:are you|is it) (?:done|finished|stuck)(?: yet)?"
    r"|did you finish|you (?:stopped|didn t finish|re not done)"
)
_GO_ON = (
    rf"{_RESUME}|{_CHASING}|y|yes+|yeah?|yep|yup|sure|done|go(?: ahead| for it)?|next"
    r"|do (?:it|that|so)|let ?s (?:do (?:it|that|this)|go)|once (?:again|more)|again|redo"
    r"|s[ií]|dale|adelante|hazlo|otra vez|да|давай|дальше|ещ[её] раз|снова|ja|weiter|nochmal"
    r"|oui|vas y|sim|是的?|はい|続き|お願いします|もう一度|네|응|다시"
)
# Words that no rule knows may be an order, so a remark must show a subject, a tense or regret.
_REMARK = (
    r"(?!.* (?:need|want|like|must)\b)(?:(?:and|but|so) )?"
    r"(?:(?:i|we|you|it|that|this|the|my|there|ya|yo|я|мы|ich|wir|j|eu) |\w+ed\b"
    r"|(?:sorry|oops|perd[oó]n|lo siento|извини\w*|прости\w*|pardon|desculp\w+)\b"
    r"|(?:\w+ ){1,2}(?:is|are|was|were|has|have|should be) )"
)
_FILLER = (
    r"please|pls|now|and|then|so|just|there|to all|thanks?|thank you|por favor|пожалуйста|bitte"
)
_BRIEF = 60
_WITH_A_REMARK = 200
_ANSWER_WORDS = 8
# These are compiled when first needed, since a hook waits for it. A name may follow a greeting.
_is_greeting = partial(
    re.fullmatch, rf"(?:{_GREETING})(?: (?!(?:{_GO_ON})$)\w+)??(?: (?:{_GREETING}))*"
)
_is_assent = partial(re.fullmatch, rf"(?:(?:{_ASSENT}|{_FILLER})(?: |$))+")
_is_go_on = partial(re.fullmatch, rf"(?:(?:{_GO_ON}|{_ASSENT}|{_FILLER})(?: |$))+")
_is_resume = partial(
    re.fullmatch, rf"(?:(?:{_ASSENT}|{_FILLER}) )*(?:{_RESUME})(?: (?:{_FILLER}))*"
)
_starts_as_an_answer = partial(
    re.match,
    rf"(?:{_GO_ON}|{_ASSENT}|no|nope|nah|нет|nein|non|não|option|both|neither|[0-9a-d])(?: |$)",
)


def without_additions(text: str) -> str:
    """Less what a host or an editor put round the person's words."""
    return _ADDED.sub("", text).strip()


def ends_by_asking(reply: str) -> bool:
    return any(mark in reply[-_ASKING:] for mark in "?？")


def asks_nothing(text: str) -> bool:
    return is_thank_you(text) or is_greeting(text)


def is_greeting(text: str) -> bool:
    if len(text) > _BRIEF or not _is_greeting(words := _words(text)):
        return False
    return bool(re.fullmatch(_GREETING, words)) or read_request(text).wants != "deed"


def is_assent(text: str) -> bool:
    """Such as "ok" or "great", which is an order only after a question."""
    return len(text) <= _BRIEF and bool(_is_assent(_words(text)))


def is_go_on(text: str) -> bool:
    """Such as "yes", "continue" or "try again", which names no work of its own."""
    if len(text) <= _BRIEF and (_is_go_on(_words(text)) or set(text) <= {*"?.!… "}):
        return True
    clauses = [*filter(_words, _CLAUSE.findall(text))] if len(text) <= _WITH_A_REMARK else []
    others = [clause for clause in clauses if not _is_resume(_words(clause))]
    return len(others) < len(clauses) and all(map(_is_remark, others))


def _is_remark(clause: str) -> bool:
    """As in "I have rebased, continue"."""
    words = _words(clause)
    if _is_go_on(words):
        return True
    is_shaped_so = "?" not in clause and bool(re.match(_REMARK, words))
    return is_shaped_so and read_request(clause).wants == "unknown"


def may_be_an_answer(text: str) -> bool:
    """As opposed to a question or an order that stands by itself."""
    words, wants = _words(text[:400]), read_request(text).wants
    is_short = len(words.split()) <= _ANSWER_WORDS and wants != "words"
    return is_short or wants == "unknown" or bool(_starts_as_an_answer(words))


def _words(text: str) -> str:
    return " ".join(_WORD.findall(text.lower()))


def is_thank_you(text: str) -> bool:
    """Thanks and nothing else. In doubt it is not one: a lost request is the worse mistake."""
    if len(text) > 200 or "?" in text:
        return False
    clauses = [_WORD.findall(clause) for clause in _CLAUSE.findall(text.lower())]
    return all(map(_is_courtesy, clauses)) and any(_is_thanks(w) for c in clauses for w in c)


def _is_courtesy(words: list[str]) -> bool:
    for at, word in enumerate(words):
        if word in _GRATEFUL_FOR:
            return any(map(_is_thanks, words[:at])) and _GOES_ON.isdisjoint(words)
        if not _is_pleasantry(word):
            return False
    return True
