"""Language models, as an agent and as the second judge."""

from omega.judge import SecondJudge
from reactor.policy.file import PolicyFile


def second_judge(file: PolicyFile) -> SecondJudge | None:
    """The judge that the file names. With none, no HTTP library is loaded."""
    if file.judge is None:
        return None
    from reactor.models.judge import ModelJudge

    return ModelJudge(file.judge)
