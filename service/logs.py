"""What the service logs, which is never a request's data."""

import logging
import traceback

from schemas.problems import ProblemError

logger = logging.getLogger("urnstat")


def internal_error(error: BaseException) -> ProblemError:
    """An exception's message may quote trial data, so only its type and place are logged."""
    logger.error(
        "A request failed with %s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
    )
    return ProblemError("internal-error", "The service failed on this request. That is a fault in urnstat.")
