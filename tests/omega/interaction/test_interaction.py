from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.interaction import read_set
from omega.interaction import InteractionKind, interaction_kind
from signalstream.signals import Contract


@pytest.mark.parametrize(("name", "floor"), [("development", 0.98), ("held_back", 0.8)])
def test_the_labelled_turns(name, floor):
    turns = read_set(name)
    assert sum(turn.is_read_rightly for turn in turns) / len(turns) >= floor


def test_a_contracts_targets_order_a_change():
    assert interaction_kind("Why is it slow?", Contract(paths=["a.py"])) == "mixed_turn"
    assert interaction_kind("Why is it slow?", Contract(keys=["cause"])) == "analysis_request"


@pytest.mark.parametrize("text", ["Send it again", "Envíalo otra vez", "Отправь ещё раз"])
def test_again_is_a_complaint_only_after_a_failure(text):
    assert interaction_kind(text) == "direct_instruction"
    assert interaction_kind(text, after_failure=True) == "corrective_feedback"


@given(
    st.none() | st.text() | st.sampled_from(["a.", '"', "```", "you ", "?"]).map(lambda s: s * 9999)
)
def test_any_text_has_a_kind(text):
    assert interaction_kind(text) in get_args(InteractionKind)
