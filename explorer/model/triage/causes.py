"""What a failure may be put down to: the machine, a flake, or the same cause as another."""

import re
from functools import lru_cache

FLAKY_BUILDS = 2  # one flake may be chance
CLEAN_RUNS = 5  # so many passes in a row show that it was mended

FAULT_STATUSES = {
    -1: "its agent was lost (exit status -1)",
    125: "Docker itself failed (exit status 125)",
}
FAULT_REASONS = (
    # Buildkite's signal_reason
    *("agent_stop", "agent_refused", "agent_incompatible", "process_run_error", "stack_error"),
    # GitLab's failure_reason
    *("runner_system_failure", "runner_unsupported", "runner_interrupted", "api_failure"),
    *("runner_external_dependency_failure", "scheduler_failure", "stuck_or_timeout_failure"),
    *("stuck_pending_with_matching_runners", "stuck_pending_no_matching_runners"),
    *("no_updates_running", "no_updates_canceling", "job_router_failure"),
    # GitHub's conclusion, and a failure in a step of the runner's own such as "Set up job"
    *("startup_failure", "runner_setup_failure"),
)

# Only what a change to the code can hardly cause: not a refused connection, nor a full GPU.
_FAULT_MESSAGES = {
    "a full disk": r"no space left on device|disk quota exceeded",
    "a failed DNS look-up": r"temporary failure in name resolution",
    "a broken GPU": r"uncorrectable ecc error|fallen off the bus|driver/library version mismatch",
    "a remote service that was down or busy": (
        r"\b(?:429 client|50[234] server) error.{0,60}https://|toomanyrequests: "
    ),
}
_VARYING = re.compile(r"0x[0-9a-f]+|/tmp/\S+|\b[0-9a-f-]{12,}\b|\d+(?:\.\d+)?(?:e[+-]?\d+)?")
_COMPARED = 500
_CUT_OFF = 80  # a message this long may be the start of a longer one


def is_flaky(flakes: int, clean_runs: int) -> bool:
    """From the number of builds in which it flaked, and of its runs since that passed at once.

    A flake is a failure that the same code did not repeat: it passed on a retry, or on the default
    branch just before and after. A lost machine or an outage is no flake.
    """
    return flakes >= FLAKY_BUILDS and clean_runs < CLEAN_RUNS


def machine_fault(exit_status: int | None, failure_reason: str | None) -> str | None:
    if failure_reason and failure_reason.lower() in FAULT_REASONS:
        return f"the service reports {failure_reason.lower()}"
    return None if exit_status is None else FAULT_STATUSES.get(exit_status)


def message_fault(message: str | None) -> str | None:
    text = (message or "")[:_COMPARED].lower()
    found = (cause for cause, signs in _FAULT_MESSAGES.items() if re.search(signs, text))
    return next((f"its message tells of {cause}" for cause in found), None)


def same_message(one: str | None, other: str | None) -> bool | None:
    """Whether two first lines agree, numbers, addresses and temporary paths apart."""
    short, long = sorted((_gist(one or ""), _gist(other or "")), key=len)
    if not short:
        return None
    return short == long or (len(short) >= _CUT_OFF and long.startswith(short[:-10]))


@lru_cache(maxsize=2**14)
def _gist(message: str) -> str:
    line = message.strip()[:_COMPARED].partition("\n")[0].lower()
    return " ".join(_VARYING.sub("#", line).split())
