from omega.requests import read_request

REQUESTS = [
    ("Fix the login bug", "deed", "edit"),
    ("Could you please fix parse.py?", "deed", "edit"),
    ("Tell billing by adding it to inbox/billing.md.", "deed", "edit"),
    ("Save the totals to out/totals.csv", "deed", "edit"),
    ("Cancel order 17", "deed", None),
    ("commit this", "deed", "commit"),
    ("Remind me at 5 to call Ana", "deed", "schedule"),
    ("Why does the login fail?", "words", None),
    ("Convert 12 pounds to kilograms", "words", None),
    ("Explain how to fix it, but don't change any code", "words", None),
    ("Ask the reviewer about the timeout.", "words", None),
    ("Спроси ревьюера про таймаут", "words", None),
    ("the save button does nothing", "deed", "edit"),
    ("Corrige el error en parse.py", "deed", "edit"),
    ("¿Por qué falla el inicio de sesión?", "words", None),
    ("Corrija o erro em parse.py", "deed", "edit"),
    ("Corrige le bug dans parse.py", "deed", "edit"),
    ("Behebe den Fehler in parse.py", "deed", "edit"),
    ("Warum schlägt der Login fehl?", "words", None),
    ("Исправь ошибку в parse.py", "deed", "edit"),
    ("修复 parse.py 里的错误", "deed", "edit"),
    ("为什么登录会失败？", "words", None),
    ("parse.py のバグを修正してください", "deed", "edit"),
    ("なぜログインに失敗するのか教えて", "words", None),
    ("parse.py의 버그를 수정해줘", "deed", "edit"),
    (None, "unknown", None),
]


def test_what_a_request_wants_is_read_or_left_unknown_and_never_mistaken():
    read = [(read_request(text), wants, deed) for text, wants, deed in REQUESTS]
    assert [r.text for r, wants, _ in read if r.wants not in (wants, "unknown")] == []
    assert [r.text for r, _, deed in read if r.deed not in (deed, None)] == []
    assert sum((r.wants, r.deed) == (wants, deed) for r, wants, deed in read) >= 0.85 * len(read)
