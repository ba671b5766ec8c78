from functools import reduce

import pytest

from omega.usage import read_usage, total_of, usage_of
from signalstream.signals import Usage


@pytest.mark.parametrize(
    "written",
    ["1200", " 1200 ", "1,200", "1.200", "1\u202f200", "1'200", "1200.0", 1200.0, "1.2E+3"],
)
def test_a_count_is_read_however_it_is_written(written):
    counts = {"prompt_tokens": "2000", "prompt_tokens_details": {"cached_tokens": written}}
    usage = read_usage(counts | {"completion_tokens": written})
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (800, 1200, 1200)


@pytest.mark.parametrize(
    ("written", "usd"),
    [("0.25", 0.25), ("$0.250", 0.25), ("0,250", 0.25), ("1.200", 1.2), ("$1,200.50", 1200.5)],
)
def test_so_are_dollars(written, usd):
    assert read_usage({}, usd=written).usd == read_usage({"cost": written}).usd == usd


@pytest.mark.parametrize("written", ["", "many", "-5", "nan", "9" * 400, True, float("inf"), [1]])
def test_what_is_no_number_counts_nothing(written):
    assert read_usage({"input_tokens": written}) is None


@pytest.mark.parametrize(
    "usages",
    [
        [Usage(1, 2, 3, 0.1, "a"), Usage(10, 20, 30, None, "b"), Usage(usd=0.2)],
        [Usage(1, usd=0.1 + 0.2)],
        [Usage(5), Usage(output_tokens=7)],
        [Usage(2**52, usd=9e8)] * 3,
    ],
)
def test_a_total_is_what_adding_in_pairs_gives(usages):
    assert total_of(usages) == reduce(lambda total, usage: usage.plus(total), usages)
    assert total_of([]) is None


def test_a_price_may_be_text_for_a_reader_that_knows_its_hosts_names():
    assert usage_of(3, 0, 1, "m", "0.25") == Usage(3, 0, 1, 0.25, "m")
