from ppaflow.api.reasons import Reason
from ppaflow.base.errors import Problem


class Unreadable(Problem):
    """Nothing may be concluded about an index or a file. `status` is the HTTP status, if that was the trouble."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(Reason.INDEX_UNREADABLE.value, message)
        self.status = status
