"""Putting an answer on a pull request, and keeping it up to date."""

import re
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated

from explorer.core.errors import ExplorerError, one_of
from explorer.core.files import read_bytes, read_text
from explorer.providers.comments import CommentRequest, Posted
from explorer.providers.github.comments import summarise
from explorer.providers.registry import providers
from explorer.questions.options import ApiUrl, File, Option, question
from explorer.questions.workspace import Workspace
from explorer.render.result import Result
from explorer.render.rows import About, Row

MAX_FILE_BYTES = 10**7
_PNG = b"\x89PNG\r\n\x1a\n"
_SENTENCES = {
    "created": "Posted the comment in {}",
    "updated": "Updated the comment in {}",
    "summary": "Wrote the run's summary in place of a comment in {}",
    "skipped": "Posted nothing, since there is no earlier comment to update in {}",
}


class Commented(Row):
    action: Annotated[str, About("`created`, `updated`, `summary` or `skipped`.")]
    url: str | None


@question("ship", card=False)
def comment(
    space: Workspace,
    service: Annotated[str, Option("One of github, gitlab, buildkite.")],
    target: Annotated[str, Option("OWNER/REPO, GROUP/PROJECT or ORG/PIPELINE.")],
    *,
    pr: Annotated[int | None, Option("Default: that of the CI job this runs in.", "N")] = None,
    body_file: Annotated[File | None, Option("As --markdown prints it.", "FILE")] = None,
    body: str | None = None,
    api_url: ApiUrl = None,
    build: Annotated[int | None, Option("The build to annotate. For buildkite.", "N")] = None,
    card: Annotated[File | None, Option("A PNG to show. For gitlab, buildkite.", "FILE")] = None,
    key: Annotated[str, Option("Each key has a comment of its own.", "NAME")] = "default",
    author: Annotated[str | None, Option("Who a GitHub app's token posts as.", "LOGIN")] = None,
    update_only: Annotated[bool, Option("Post nothing if there is no comment yet.")] = False,
) -> Result[Commented]:
    """Post one comment on a pull request, or update it in place.

    Tokens come from the environment, as for sync, and must allow writing. In Python, `body` may
    give the Markdown.
    """
    posters = {provider.name: provider.comment for provider in providers() if provider.comment}
    name = one_of(service, posters, "service")
    for flag, number in (("--pr", pr), ("--build", build)):
        if number is not None and number < 1:
            raise ExplorerError(f"{flag} must be a number from 1; got {number}.")
    if not re.fullmatch(r"[A-Za-z0-9]+(?:[._-][A-Za-z0-9]+)*", key) or len(key) > 60:
        raise ExplorerError(
            f'--key must be at most 60 letters and digits, joined by . _ or -; got "{key}".'
        )
    request = CommentRequest(
        target=target,
        body=_text(body_file, body),
        key=key,
        api_url=api_url,
        pull_request=pr,
        build=build,
        card=None if card is None else _picture(Path(card)),
        author=author,
        update_only=update_only,
    )
    return _result(resolve_name(posters[name])(request), target)


def summary_instead(body: str, target: str, cause: ExplorerError) -> Result[Commented]:
    """In a job of GitHub Actions whose comment could not be posted."""
    return _result(summarise(body, f"The comment could not be posted. {cause}"), target)


def _result(posted: Posted, target: str) -> Result[Commented]:
    sentence = _SENTENCES[posted.action].format(target)
    headline = f"{sentence}: {posted.url}" if posted.url else f"{sentence}."
    data = Commented(action=posted.action, url=posted.url)
    return Result(headline, data, warnings=posted.warnings)


def _text(body_file: str | Path | None, body: str | None) -> str:
    if (body_file is None) == (body is None):
        raise ExplorerError(
            "Give the comment's Markdown with --body-file, or in Python as body; not both."
        )
    text = (body or "") if body_file is None else read_text(Path(body_file), MAX_FILE_BYTES)
    if not text.strip():
        raise ExplorerError(f"{body_file or 'body'}: it is empty, so there is nothing to post.")
    return text.replace("\r\n", "\n")


def _picture(path: Path) -> bytes:
    if not (content := read_bytes(path, MAX_FILE_BYTES)).startswith(_PNG):
        raise ExplorerError(f"{path}: --card takes a PNG, as --png writes.")
    return content
