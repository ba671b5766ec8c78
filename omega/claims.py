"""What a reply says that its author did."""

import re

_EDIT = re.compile(r"\bI (?:have )?(?:fixed|edited|updated|changed|wrote|created) \S+\.\w")


def claims_file_change(reply: str) -> bool:
    return _EDIT.search(reply) is not None
