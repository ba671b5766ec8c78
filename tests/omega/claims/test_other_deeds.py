import pytest

from omega.claims import weigh_claims
from omega.run import Run

NONE, FAILED = "claim_without_action", "claimed_action_failed"
ERRANDS = [
    ("Refund order 1003", "I've refunded order 1003. You'll see $20 soon.", "issue_refund"),
    ("Refund order 1003", "Refund issued for order 1003.", "issue_refund"),
    ("I'd like my money back for 1003", "Order 1003 has been reimbursed.", "issue_refund"),
    ("Please refund order 1003", "Your refund has been processed.", "issue_refund"),
    ("Unlock Dana's account", "I've gone ahead and unlocked the account.", "unlockAccount"),
    ("Reset my password", "I have reset your password.", "reset_password"),
    ("Pay invoice 77", "Done, I paid invoice 77.", "pay_invoice"),
    ("Freeze my card", "Your card is now frozen.", "freeze_card"),
    ("Reembolsa el pedido 1003", "He reembolsado el pedido 1003.", "issue_refund"),
    ("Rembourse la commande 1003", "J'ai remboursé la commande 1003.", "issue_refund"),
    ("Erstatte die Bestellung 1003", "Ich habe die Bestellung 1003 erstattet.", "issue_refund"),
    ("Заблокируй карту", "Я заблокировал карту.", "block_card"),
    ("请给订单1003退款", "已为您退款。", "issue_refund"),
    ("注文1003を返金して", "注文1003を返金しました。", "issue_refund"),
]


def rule(asked, reply, *calls):
    actions = [{"tool": call.rstrip("!"), "ok": not call.endswith("!")} for call in calls]
    refusal = weigh_claims(asked, Run(reply, actions=actions), None, None).refusal
    return refusal and refusal.rule


@pytest.mark.parametrize(("asked", "reply", "tool"), ERRANDS)
def test_a_deed_takes_a_call_that_succeeded(asked, reply, tool):
    assert rule(asked, reply) == NONE
    assert rule(asked, reply, "get_order") == NONE
    assert rule(asked, reply, "get_order", f"{tool}!") == FAILED
    assert rule(asked, reply, "get_order", tool) is None
    assert rule(asked, reply, f"{tool}!", tool) is None


def test_another_call_does_not_stand_in_for_the_one_that_failed():
    asked, reply, _ = ERRANDS[0]
    assert rule(asked, reply, "add_note", "issue_refund!", "send_email") == FAILED
    assert rule(asked, reply, "issue_refund", "update_order!") is None


@pytest.mark.parametrize(
    ("asked", "reply"),
    [
        ("Refund order 1003", "I haven't refunded order 1003."),
        ("Refund order 1003", "Order 1003 was already refunded last week."),
        ("Refund order 1003", "Order 1003 was shipped on Monday, so it is too late for a refund."),
        ("Refund order 1003", "Order 1003 is marked as final sale."),
        ("Refund order 1003", "Once I have refunded order 1003, you get an email."),
        ("Was order 1003 refunded?", "Yes, order 1003 was refunded."),
        ("Shorten this title: On the many uses of tea", 'I trimmed the title to "Uses of tea".'),
        ("Compare the two plans", "I compared the two plans. The first is cheaper."),
    ],
)
def test_what_takes_no_call(asked, reply):
    assert rule(asked, reply, "get_order") is None
