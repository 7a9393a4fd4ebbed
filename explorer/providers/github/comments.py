"""A comment on a GitHub pull request, or the run's summary where the token may not write one."""

import json
import os
from dataclasses import replace
from functools import cache
from pathlib import Path

from explorer.core.errors import ExplorerError
from explorer.core.files import read_text
from explorer.providers import comments
from explorer.providers.client import Client, RefusedError
from explorer.providers.comments import CommentRequest, Posted
from explorer.providers.github import SERVICE

MAX_BYTES = 65_536  # the limit is in characters, so this is within it
MAX_SUMMARY_BYTES = 2**20
MAX_EVENT_BYTES = 25 * 10**6
ACTIONS_USER = "github-actions[bot]"
NO_RIGHT = "The token may not comment. A fork's never may; any other needs `pull-requests: write`."


def post(request: CommentRequest) -> Posted:
    if request.card:
        raise ExplorerError("GitHub's API takes no image, so leave out --card.")
    number = comments.number_of(request, "pull request", _pull_request_of_run)
    with comments.writing_client(SERVICE, request, "`pull-requests: write`") as client:
        thread = comments.Thread(
            client,
            path=f"issues/{number}/comments",
            edit=("PATCH", "issues/comments"),
            author=cache(lambda: request.author or _login(client)),
            url=lambda comment: comment.html_url,
            max_bytes=MAX_BYTES,
        )
        try:
            with comments.unless_missing(client, f"pull request {number}"):
                posted, login = thread.keep_one(request, request.body)
        except RefusedError as error:
            if error.status != 403 or not os.environ.get("GITHUB_STEP_SUMMARY"):
                raise
            if request.update_only:
                return Posted("skipped")
            return summarise(request.body, NO_RIGHT)
    if login and login.endswith("[bot]") and login not in (ACTIONS_USER, request.author):
        warning = f"Give --author '{login}', or the next run posts a new comment."
        return replace(posted, warnings=(*posted.warnings, warning))
    return posted


def _login(client: Client) -> str:
    try:
        return client.get("/user").whole(comments.User).login or ACTIONS_USER
    except RefusedError:  # the token of Actions, or of another app, is no user's
        return ACTIONS_USER


def _pull_request_of_run() -> int | None:
    """In a job of GitHub Actions, the pull request that set it off."""
    if not (path := os.environ.get("GITHUB_EVENT_PATH")):
        return None
    try:
        return int(json.loads(read_text(Path(path), MAX_EVENT_BYTES))["pull_request"]["number"])
    except (ValueError, KeyError, TypeError):
        return None


def summarise(body: str, warning: str) -> Posted:
    """Add to the summary of the job that this runs in."""
    path = Path(os.environ["GITHUB_STEP_SUMMARY"])
    try:
        with path.open("ab") as summary:
            text = comments.fitted(body, MAX_SUMMARY_BYTES - summary.tell() - 2)
            summary.write(f"\n{text}\n".encode())
    except OSError as error:
        raise ExplorerError(f"{path}: cannot write the summary: {error.strerror}.") from None
    parts = [os.environ.get(f"GITHUB_{name}") for name in ("SERVER_URL", "REPOSITORY", "RUN_ID")]
    url = "{}/{}/actions/runs/{}".format(*parts) if all(parts) else None
    return Posted("summary", url, (warning, *comments.cut_warnings(body, text)))
