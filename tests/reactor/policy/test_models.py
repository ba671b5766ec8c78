import pytest

from reactor.policy.file import load_policy_file
from reactor.policy.terms import Policy
from signalstream.errors import BadInput

PRIMARY = '[agents.a.primary]\nprovider = "ollama"\nmodel = "tiny"\n'
FALLBACK = '[agents.a.fallback]\nprovider = "openai"\nmodel = "big"\n'
JUDGE = '[judge]\nprovider = "ollama"\nmodel = "wise"\n'


def load(home, text):
    home.policy_file.write_text(text)
    return load_policy_file(home.policy_file)


def test_models_are_read_in_order_and_are_no_part_of_the_logged_policy(home):
    file = load(home, f'{FALLBACK}url = "https://host/v1"\n{PRIMARY}{JUDGE}timeout = "2m"')
    models = [*file.setup("a").models, file.judge]
    assert [(m.model, m.timeout) for m in models] == [("tiny", 60), ("big", 60), ("wise", 120)]
    assert file.policy == Policy()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (PRIMARY + FALLBACK, ":4: agents.a.fallback: has no `url`"),
        (FALLBACK, ":1: agents.a.fallback: has no `primary`"),
        ('[agents.a]\nrunner = ["x"]\n' + PRIMARY, ":3: agents.a.primary: the agent has a"),
        ('[judge]\nmodel = "x"', ":1: judge: has no `provider`"),
        ("[judge]\nprovider = []", ":2: judge.provider: must be"),
        ("judge = 3", ":1: judge: must be a table"),
        (JUDGE + PRIMARY + "context = 10", ":7: agents.a.primary.context"),
        (JUDGE + "temperature = nan", ":4: judge.temperature"),
        (JUDGE + "timeout = 60", ":4: judge.timeout"),
        (JUDGE + 'key = "hunter2"', ":4: judge.key: unknown key"),
        (JUDGE + 'key_env = "gsk_hunter2"', ":4: judge.key_env"),
        (JUDGE + 'url = "https://me:hunter2@host"', ":4: judge.url"),
        (JUDGE + 'url = "https://host/?key=hunter2"', ":4: judge.url"),
        (JUDGE + 'url = "http://host:99999"', ":4: judge.url"),
    ],
)
def test_a_mistake_is_named_by_its_line_and_no_key_is_repeated(home, text, words):
    with pytest.raises(BadInput) as error:
        load(home, text)
    assert words in str(error.value) and "hunter2" not in str(error.value)
