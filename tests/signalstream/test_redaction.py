import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reactor.policy.file import load_policy_file
from signalstream.errors import BadInput
from signalstream.redaction import MASK, Redactor, ends_of
from signalstream.signals import MAX_CRITERION_LENGTH, Contract, Signal

# Built from parts, so that no scanner takes this file for a leak.
BODY = "Zq7" * 13
TOKENS = [
    *(start + BODY for start in ("sk-", "sk-ant-api03-", "sk-proj-", "sk_live_", "xai-", "hf_")),
    *(start + BODY for start in ("ghp_", "github_pat_", "glpat-", "xoxb-12-", "AIza", "ya29.")),
    "AKIA" + "Z7" * 8,
    "SU" + "Z7" * 28,
    f"eyJ{BODY}.eyJ{BODY}.{BODY}",
    f"123456789:AA{BODY}",
    f"-----BEGIN RSA PRIVATE {'KEY'}-----\n{BODY}\n{BODY}==\n-----END RSA PRIVATE KEY-----",
]
SETTINGS = [
    "password={}",
    "DB_PASSWORD = '{}'",
    "Password: {}",
    "the password is {}",
    "пароль: {}",
    "export OPENAI_API_KEY={}",
    'say "client_secret": "{}" there',
    "run --token {} now",
    "Authorization: Basic {}",
    "postgres://app:{}@db/orders",
    "https://example.com/?access_token={}&page=2",
]
PROSE = [
    "Fix the parser",
    "The password is wrong, and the token: expired.",
    "max_tokens=4096 at https://example.com:8443/a@b",
    "the bearer of responsibilities",
    "task-management-for-the-whole-team, sk-learn-is-a-library-of-models",
    "commit 3f786850e387550fdab836ed7e6dc881de23001b",
    '{"status": "ok", "tokens": 12, "password": null}',
]


@pytest.mark.parametrize("token", TOKENS, ids=lambda token: token[:8])
def test_a_token_is_masked_in_prose_and_in_json(token):
    mask = Redactor().text
    assert mask(f"Use ({token}), é.") == f"Use ({MASK}), é."
    assert json.loads(mask(json.dumps({"a": f"x\n{token}"}))) == {"a": f"x\n{MASK}"}


@pytest.mark.parametrize("form", SETTINGS)
def test_a_named_secret_loses_only_its_value(form):
    assert Redactor().text(form.format("hunter22")) == form.format(MASK)


def test_a_bearer_token_and_a_key_that_was_cut_short():
    assert Redactor().text(f"-H 'bearer {BODY}'") == f"-H 'bearer {MASK}'"
    assert Redactor().text(TOKENS[-1][:60]) == MASK


@pytest.mark.parametrize("text", PROSE)
def test_ordinary_text_is_left_alone(text):
    assert Redactor().text(text) == text


def test_json_stays_valid_whatever_a_pattern_spans():
    mask = Redactor([r"\d{16}", r'"customer": "\w+"', r"ACME.*"]).text
    reply = 'Here:\n```json\n{"card": 4111111111111111, "customer": "zed",\n"n": "ACME-1"}\n```'
    masked = mask(reply)
    assert json.loads(masked.split("```")[1][5:])["card"] == MASK
    assert not any(secret in masked for secret in ("4111", "zed", "ACME"))


PIECES = st.sampled_from([*TOKENS[:2], *"\"'\\\n :=@é[]1", "password", "://", "ACME-1", MASK, "ab"])
TEXTS = st.lists(PIECES, max_size=10).map("".join)


@pytest.mark.slow
@settings(max_examples=150, derandomize=True, deadline=None)
@given(TEXTS, TEXTS)
def test_masking_is_idempotent_and_keeps_json_valid(key, text):
    for mask in (Redactor().text, Redactor([r"ACME-\S+", "red"]).text):
        assert mask(mask(text)) == mask(text)
        document = mask(json.dumps({key: [text], "password": text or "x"}))
        assert json.loads(document)["password"] == MASK
        assert mask(document) == document


@pytest.mark.slow
@pytest.mark.parametrize("unit", ["sk-", "eyJaaaaaaaa-", "://a:", "token ", "token:", "```", "a"])
def test_long_repeats_finish(unit):
    assert Redactor([r"(a+)+b"]).text(unit * 30_000 + " password=x").endswith(MASK)


def test_a_signal_keeps_its_identity():
    secret = TOKENS[0]
    names = {"id": secret, "kind": "answered", "thread": secret}
    actions = [{"tool": "exec", "ok": False, "env": {"api_key": "x"}}]
    signal = Signal(**names, text=secret, reason=secret, actions=actions, unknown={"a": [secret]})
    assert Redactor().signal(signal) == Signal(
        **names,
        text=MASK,
        reason=MASK,
        actions=[{"tool": "exec", "ok": False, "env": {"api_key": MASK}}],
        unknown={"$masked": True, "a": [MASK]},
    )


def test_patterns_come_from_the_policy_file_and_are_not_logged(tmp_path):
    path = tmp_path / "reactor.toml"
    path.write_text("[redact]\npatterns = ['pin (?P<secret>\\d+)']\n")
    file = load_policy_file(path)
    assert file.redactor.text("é pin 1234.") == f"é pin {MASK}."
    assert "pin" not in repr(file.policy)


@pytest.mark.parametrize("value", ["['hush(']", "['x*']", "'hush'"])
def test_a_bad_pattern_is_refused_with_its_line_and_not_repeated(tmp_path, value):
    path = tmp_path / "reactor.toml"
    path.write_text(f"[policy]\n[redact]\npatterns = {value}\n")
    with pytest.raises(BadInput, match=r"reactor\.toml:3: redact\.patterns") as refusal:
        load_policy_file(path)
    assert "hush" not in str(refusal.value)


def test_joining_redactors_again_and_again_adds_no_spellings():
    redactor = Redactor(values=["back\\slash"])
    for _ in range(5):
        redactor |= Redactor()
    assert redactor._values == {"back\\slash", "back\\\\slash"}
    assert redactor.text("Use back\\slash now") == f"Use {MASK} now"


FORMS = r"""Password: `@`
the password is `@`.
**Password:** @
**Password**: **@**
- *Password*: @
password is now @, so log in
The password for the admin user is @.
Set the password to "@" please
I changed the root password to @
Password (staging): @
Log in with password @ today
API key: `@`
API Key = @
X-Api-Key: @
os.environ["API_KEY"] = "@"
ENV['DB_PASS'] = '@'
os.getenv("DB_PASSWORD", "@")
process.env.JWT_SECRET || '@'
const apiKey: string = "@"
let password: &str = "@";
password := "@"
var token string = "@"
'password' => '@'
define('DB_PASSWORD', '@');
user.setPassword("@")
connect(user="a", passwd=b"@")
auth=("admin", "@")
SECRET_KEY_BASE=@
SUPABASE_SERVICE_ROLE_KEY=@
PGPASSWORD=@ psql
MYSQL_PWD=@
DB_PASSWORD_PROD=@
PASS=@
pw: @
user: admin, pass: @
${DB_PASSWORD:-@}
ENV DB_PASSWORD @
spring.datasource.password=@
//registry.example.com/:_authToken=@
machine example.com login a password @
requirepass @
<password>@</password>
<add key="Password" value="@" />
<b>Password:</b> <code>@</code>
| Password | `@` |
| user | password |¶|---|---|¶| admin | @ |
- name: DB_PASSWORD¶  value: @
Password:¶```¶@¶```
[{"name": "DB_PASSWORD", "value": "@"}]
{"SECRET_KEY_BASE": "@"}
say "{\"password\": \"@\"}"
curl -u admin:@ localhost
curl -s --user 'admin:@' localhost
curl -su admin:@ localhost
mysql -u root -p@ shop
mysqldump -uroot -p'@' shop
sshpass -p @ ssh a
docker login -u a -p @
redis-cli -h db -a @ ping
sqlcmd -U sa -P "@"
run --password @ now
run --db-password=@
openssl rsa -passin pass:@
echo @ | sudo -S ls
echo 'root:@' | chpasswd
htpasswd -bc file admin @
CREATE USER app WITH PASSWORD '@'
create user app with encrypted password '@';
ALTER USER a IDENTIFIED BY '@';
Server=db;Uid=app;Pwd=@;Pooling=true
Cookie: @
パスワード: @
パスワードは@です
密码：@
비밀번호: @
Passwort: @
Mot de passe : @
senha: @
La contraseña es @
__Password:__ @
Password: (@)
Password: ``@``
### Password¶@
my password's @
The password I used is @
Use `@` as the password
login: admin / @
user,password¶admin,@
char password[] = "@";
smtp.login("admin", "@")
ConvertTo-SecureString "@" -AsPlainText
net user admin @ /add
ssh-keygen -t ed25519 -N @
gh secret set API_KEY --body @
GITHUB_PAT=@
password&quot;: &quot;@&quot;
password=␛[32m@␛[0m
␛[1mpassword␛[0m: @""".replace("␛", "\x1b").split("\n")
CODE = [
    "Add a field password: string to the User type",
    "Set max_token=4096, and replace pad_token = tokenizer.eos_token by None",
    "def login(user: str, password: str, token: Optional[str] = None):",
    "password: SecretStr",
    "privateKey: Uint8Array,",
    "privateKey: Uint8Array\n",
    "isinstance(key, (Ed25519PrivateKey, Ed448PrivateKey))",
    "I renamed `userPrivateKey` to `userPublicKey`",
    "if self.password:\n    b64encode(credentials)",
    "Use sha256 for the password hash",
    'prompt --pwd "D:/work"',
    "dict(SECRET_KEY=credentials['secret_key'], DB_PASSWORD=db_password)",
    "username, password = parts",
    'listen(privateKey="server.pem")',
    "Cache Key:\n2026-07-07T02:50:27.3108451Z v0",
    'password: "Enter your password"',
    'fields = ["password1", "password2"]',
    "Use --ask-pass to come through",
    "sk-ssh-ed25519-cert-v01@openssh.com",
    "connect(user=user, password=password, api_key=self.api_key)",
    'password = os.environ["DB_PASSWORD"]',
    'password = getpass("Password: ")',
    "const token = await getToken();",
    "secret = process.env.JWT_SECRET!;",
    "if password == confirmation:",
    "{ password: hashedPassword, token: nextToken }",
    ":param password: the password of the user",
    "password: z.string().min(8),",
    'eos_token = "</s>"',
    'PASSWORD_FIELD = "user_password"',
    "PASSWORD_MIN_LENGTH=8",
    "DB_PASSWORD=${DB_PASSWORD}",
    "token: ${{ secrets.GITHUB_TOKEN }}",
    "OPENAI_API_KEY=your-api-key-here",
    "Authorization: Bearer $TOKEN",
    "postgres://app:${PASSWORD}@db/orders",
    "--- PASS: TestParse404Page (0.00s)",
    "The password is required.",
    "The password is incorrect.",
    "mkdir -p build && docker run -u 1000:1000 -p 80:80 app",
    "mysql -u root -p shop",
    "sort(key=lambda item: item.sha256)",
    "A key starts with -----BEGIN PRIVATE KEY----- and then goes on",
    '{"password": "string", "pad_token": "<pad>"}',
]


@pytest.mark.parametrize("form", FORMS)
def test_each_usual_way_to_write_a_secret_loses_its_value_alone(form):
    form, value = form.replace("¶", "\n"), "Zq7Lm2Xv9Rt4Kp8Wn3Y"
    value = f"id={value}" if form.startswith("Cookie") else value
    assert Redactor().text(form.replace("@", value)) == form.replace("@", MASK)


@pytest.mark.parametrize("form", ["DB_PASSWORD={}", "Password: {}", "the password is `{}`"])
@pytest.mark.parametrize("value", ["swordfish", "ab&Zq7x", "p@ss#W0rd!", "Tr0ub(4dor", "a1.b2-c3"])
def test_a_password_may_be_a_word_or_hold_any_sign(form, value):
    assert Redactor().text(form.format(value)) == form.format(MASK)


@pytest.mark.parametrize("text", CODE)
def test_code_that_only_names_a_secret_is_left_alone(text):
    assert Redactor().text(text) == text


@pytest.mark.parametrize("code", ["\x1b[1;31m", "\x1b[m\x1b[K", r"\u001b[32m", r"\033[0m"])
def test_a_colour_code_hides_no_key(code):
    key = TOKENS[1]
    assert Redactor().text(f"got{code}{key}{code}.") == f"got{code}{MASK}{code}."
    assert Redactor().text(f"got {key[:6]}{code}{key[6:]}") == f"got {MASK}"


def test_a_passphrase_may_hold_spaces_and_the_word_secret():
    assert Redactor().text('password = "my secret string"') == f'password = "{MASK}"'


def test_a_repeat_is_masked_unless_it_is_an_everyday_word():
    mask = Redactor().text
    assert mask("hunter22 works: password=hunter22") == f"{MASK} works: password={MASK}"
    assert mask("DB_PASSWORD=postgres starts postgres") == f"DB_PASSWORD={MASK} starts postgres"
    assert mask('second_pass: "completed", so it completed').endswith("so it completed")


@pytest.mark.parametrize("lead", ["", "+", "    12→", "> ", '  "'])
def test_a_private_key_is_masked_without_its_first_or_its_last_line(lead):
    lines = [lead + line for line in TOKENS[-1].split("\n")]
    for part in (lines, lines[1:], lines[:-1]):
        masked = Redactor().text("\n".join(["Here:", *part, "Is it valid?"]))
        assert "Zq7" not in masked and masked.endswith("Is it valid?")


@pytest.mark.parametrize("secret", [TOKENS[0], TOKENS[-1], "the password is hunter22"])
def test_no_cut_hides_a_secret_from_the_masker(secret):
    text = f"{'a ' * 150}{secret} {'b ' * 150}"
    for size in range(280, 480):
        for head, tail in ((size, 10), (10, size)):
            start, end = ends_of(text, head, tail)
            assert len(start) <= head and len(end) <= tail
            masked = Redactor().text(f"{start} … {end}")
            assert not any(part in masked for part in ("Zq", "q7", "hunt", "r22")), (head, tail)


def test_a_criterion_that_masks_lengthen_says_that_it_was_cut():
    criterion = ("pwd=x1 " * MAX_CRITERION_LENGTH)[:MAX_CRITERION_LENGTH]
    signal = Signal(kind="received", id="a", thread="t", contract=Contract(criteria=[criterion]))
    [masked] = Redactor().signal(signal).contract.criteria
    assert len(masked) == MAX_CRITERION_LENGTH and "[cut to fit]" in masked
