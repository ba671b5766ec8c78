import pytest

from adapters.hosts.calls import ending_of


@pytest.mark.parametrize(
    ("error", "ending"),
    [
        ("429 Slow down", "limited"),
        ("rate_limit Try again later.", "limited"),
        ("Quota exceeded for requests per minute", "limited"),
        ("quota You have no premium requests left.", "limited"),
        ('{"error": {\n"code": 429,\n' + '"details": [],\n' * 20, "limited"),
        ("529 Overloaded", "limited"),
        ("429 Request too large for this model", "failed"),
        ("Could not open quota.json at line 429", "failed"),
        ("EDQUOT: disk quota exceeded, write", "failed"),
        ("The connection was reset.", "failed"),
    ],
)
def test_a_limit_is_told_from_another_failure(error, ending):
    assert ending_of(error) == ending
