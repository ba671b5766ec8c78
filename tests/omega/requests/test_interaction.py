from typing import get_args

from hypothesis import given
from hypothesis import strategies as st

from bench.interaction import read_set
from omega.requests import InteractionKind, interaction_kind
from signalstream.signals import Contract


def test_the_labelled_turns():
    turns = read_set()
    assert sum(turn.is_read_rightly for turn in turns) / len(turns) >= 0.65


def test_a_contracts_targets_order_a_change():
    assert interaction_kind("Why is it slow?", Contract(paths=["a.py"])) == "mixed_turn"
    assert interaction_kind("Why is it slow?", Contract(keys=["cause"])) == "analysis_request"


@given(
    st.none() | st.text() | st.sampled_from(["a.", '"', "```", "you ", "?"]).map(lambda s: s * 9999)
)
def test_any_text_has_a_kind(text):
    assert interaction_kind(text) in get_args(InteractionKind)
