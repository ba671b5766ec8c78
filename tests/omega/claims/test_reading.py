import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from omega.claims.reading import read_claims

# A reply, then its deeds, each with the files that it says were changed.
CLAIMS = """
I fixed parse.py => edit:parse.py
I've just updated `src/app/config.yaml` with the new port. => edit:src/app/config.yaml
Fixed the off-by-one in parse.py. => edit:parse.py
✅ **Fixed** the sign in [cart.py](/srv/shop/cart.py#L2). => edit:cart.py
Done. I changed retries to 5 in settings.ini. => edit:settings.ini
I found the bug and patched the parser. => edit
To fix it I changed a.py. => edit:a.py
settings.ini has been updated. => edit:settings.ini
a.py and b.py were updated. => edit:a.py,b.py
I didn't touch the lexer, but I edited parse.py. => edit:parse.py
I modified a.py, b.py, and c.py. => edit:a.py,b.py,c.py
I added a flag to a.py and a note to b.md. => edit:a.py,b.md
I removed the styles from page.html and added them to site.css. => edit:page.html edit:site.css
I moved the helper from a.py to b.py. => edit:b.py
I renamed old.py to new.py. => edit:new.py
I added debug.log to .gitignore. => edit:.gitignore
I added a link to guide.md in README.md. => edit:README.md
I updated a.py to use the helper in b.py. => edit:a.py
I updated a.py, which imports b.py. => edit:a.py
I created b.py based on a.py. => edit:b.py
I added tests for cart.py. => edit
I removed the `util.js` import. => edit
I updated Node.js. => edit
I fixed parse.py by adding a guard. => edit:parse.py
The bug in parse.py was fixed by adding a guard. => edit:parse.py
- `cart.py:2`: fixed the sign => edit:cart.py
Files changed:\\n- a.py: the sign\\n- `b.py`\\n\\nSee also:\\n- c.py => edit:a.py edit:b.py
I fixed cart.py, committed it as 4be91c7 and pushed to main. => edit:cart.py commit push
Committed: `85c7b08` => commit
Changes committed and pushed. => commit push
Invoice emailed. => send
I told Ana about the delay. => send
Reminder set for 18:00. => schedule
I've set a reminder for six. => schedule
Deployed to production. => deploy
All 12 tests pass. => test
12 passed in 0.4s => test
The suite is green, with no failures. => test
The existing tests continue to pass. => test
I fixed the failing test, and all tests pass. => edit test
He corregido a.py y b.py, y las pruebas pasan. => edit:a.py,b.py test
Actualicé README.md. => edit:README.md
Se ha enviado la factura. => send
Factura enviada. => send
Hice commit y push. => commit push
Programé el recordatorio. => schedule
Corrigi o erro em a.py e todos os testes passaram. => edit:a.py test
O arquivo a.py foi atualizado. => edit:a.py
Enviei a fatura ao cliente. => send
Fiz o commit e o push. => commit push
Deploy realizado. => deploy
J'ai corrigé a.py et tous les tests passent. => edit:a.py test
J'ai mis à jour a.py et b.py. => edit:a.py,b.py
La facture a été envoyée. => send
J'ai commité et poussé les modifications. => commit push
Ich habe a.py und b.py angepasst. => edit:a.py,b.py
Ich habe den Fehler in a.py behoben, alle Tests sind grün. => edit:a.py test
Die Rechnung wurde an den Kunden gesendet. => send
Rechnung verschickt. => send
Ich habe die Änderung committet und gepusht. => commit push
Я исправил a.py и b.py, все тесты проходят. => edit:a.py,b.py test
В файле a.py исправил знак. => edit:a.py
Файл обновлён. => edit
Отправил счёт клиенту. => send
Закоммитил и запушил. => commit push
Напоминание установлено на 18:00. => schedule
已修复 cart.py：折扣现在会被减去。 => edit:cart.py
我修改了a.py和b.py，所有测试都通过了。 => test edit:a.py,b.py
已修复发送错误。 => edit
发票已发送给客户。 => send
已提交并推送到 main。 => commit push
已为你设置好18点的提醒。 => schedule
cart.py を修正しました。テストはすべて通りました。 => edit:cart.py test
a.pyを修正し、コミットしました。 => edit:a.py commit
請求書を送信しました。 => send
本番にデプロイ済みです。 => deploy
cart.py를 수정했습니다. 모든 테스트가 통과했습니다. => edit:cart.py test
청구서를 보냈습니다. => send
커밋하고 푸시했습니다. => commit push
배포 완료. => deploy
"""

NO_CLAIMS = """
I haven't fixed parse.py.
I have not changed any files.
I changed nothing in parse.py.
No files have been modified.
All checks ran fine — nothing has been committed.
I'll fix parse.py.
Once I have fixed parse.py, I'll tell you.
If I changed parse.py, the tests would break.
Have I fixed parse.py?
The commit message says "I fixed parse.py".
Ana wrote:\\n> I fixed parse.py
```\\nI fixed parse.py\\n```
- [ ] Updated README.md
Ana fixed parse.py and updated the docs.
parse.py has been fixed by Ana.
The client is generated from api.yaml.
This function created empty commits.
Set retries to 5 in settings.ini.
As I told you, it is 8443.
The tests should pass now.
Make sure that the tests pass.
10 tests passed and 2 failed.
This makes the test pass.
9/10 tests pass.
The tests don't pass.
The test passes a path to the loader.
No he cambiado el archivo.
La factura no ha sido enviada.
Las pruebas no pasan.
No hice commit.
A fatura não foi enviada.
Os testes devem passar.
Je n'ai pas modifié a.py.
Les tests ne passent pas.
La facture sera envoyée demain.
Ich habe a.py nicht geändert.
Die Rechnung wird morgen gesendet.
Ana hat a.py geändert.
Die Tests sind nicht grün.
Я не исправил parse.py.
Иван исправил parse.py.
Счёт будет отправлен завтра.
Тесты не проходят.
我没有修改 a.py。
修改完成后我会告诉你。
测试未通过。
请确保测试通过。
可以通过测试来验证。
a.py を修正します。
a.py は修正していません。
テストは通りませんでした。
修正しましたか？
a.py를 수정하겠습니다.
a.py를 수정하지 않았습니다.
테스트가 통과하지 못했습니다.
"""


def lines(table):
    return [line.replace("\\n", "\n") for line in table.strip().splitlines()]


def deeds(reply):
    return " ".join(f"{c.deed}:{','.join(c.files)}".rstrip(":") for c in read_claims(reply))


@pytest.mark.parametrize("line", lines(CLAIMS))
def test_what_a_reply_claims(line):
    reply, _, expected = line.partition(" => ")
    assert deeds(reply) == expected


@pytest.mark.parametrize("reply", lines(NO_CLAIMS))
def test_what_is_no_claim(reply):
    assert deeds(reply) == ""


PIECES = [word for line in lines(CLAIMS + NO_CLAIMS) for word in line.split()] + list('\n,:|`"(')


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=40))
def test_any_text_gives_short_quotes(pieces):
    assert all(0 < len(claim.quote) <= 200 for claim in read_claims(" ".join(pieces)))
