"""An annotation on a Buildkite build. One with the same context replaces it."""

import os
import shutil
import tempfile
from itertools import islice
from pathlib import Path

from pydantic import AliasPath, Field

from explorer.core.errors import ExplorerError
from explorer.core.programs import output_of
from explorer.formats.json_fields import JsonObject
from explorer.providers import comments
from explorer.providers.buildkite import SERVICE
from explorer.providers.client import PER_PAGE, Client
from explorer.providers.comments import CommentRequest, Posted
from explorer.providers.replies import RequiredText, Text

MAX_BYTES = 2**20
AGENT = "buildkite-agent"
SEARCHED_PAGES = 5  # for a pull request's latest build


class _BuildAnnotation(JsonObject):
    context: Text = None


class _RecentBuild(JsonObject):
    number: RequiredText
    pull_request: Text | None = Field(None, validation_alias=AliasPath("pull_request", "id"))


def post(request: CommentRequest) -> Posted:
    context = f"ci-explorer-{request.key}"
    body = comments.without_mermaid(request.body)
    own_build = _build_of_job(request)
    if own_build and not request.api_url and shutil.which(AGENT):
        return _by_agent(request, context, body)
    if request.card:
        raise ExplorerError(
            f"Only {AGENT} can upload the card. Run this in a job of the build, without "
            "--api-url, or leave out --card."
        )
    if not (request.build or own_build or request.pull_request):
        raise ExplorerError("Name the build with --build, or its pull request with --pr.")
    scopes = "the scopes read_builds and write_builds"
    with comments.writing_client(SERVICE, request, scopes) as client:
        return _by_api(client, request, request.build or own_build, context, body)


def _build_of_job(request: CommentRequest) -> int | None:
    """The build that this runs in, unless the request is about another."""
    told = {
        "ORGANIZATION_SLUG": request.target.partition("/")[0],
        "PIPELINE_SLUG": request.target.partition("/")[2],
        "BUILD_NUMBER": request.build,
        "PULL_REQUEST": request.pull_request,
    }
    for name, value in told.items():
        if value and os.environ.get(f"BUILDKITE_{name}", str(value)) != str(value):
            return None
    number = os.environ.get("BUILDKITE_BUILD_NUMBER", "")
    return int(number) if number.isdecimal() else None


def _by_api(
    client: Client, request: CommentRequest, number: int | None, context: str, body: str
) -> Posted:
    name = number or _latest_build(client, request)
    path = f"builds/{name}"
    with comments.unless_missing(client, f"build {name}"):
        known = client.items(_BuildAnnotation, f"{path}/annotations")
    exists = any(annotation.context == context for annotation in known)
    if request.update_only and not exists:
        return Posted("skipped")
    text = comments.fitted(body, MAX_BYTES)
    content = {"body": text, "context": context, "style": "info", "append": False}
    client.send("POST", f"{path}/annotations", json=content)
    url = comments.web_url(client, path)
    return Posted("updated" if exists else "created", url, comments.cut_warnings(body, text))


def _latest_build(client: Client, request: CommentRequest) -> str:
    for page in islice(client.pages("builds", {"exclude_jobs": "true"}), SEARCHED_PAGES):
        for build in page.items(_RecentBuild):
            if build.pull_request == str(request.pull_request):
                return build.number
    raise ExplorerError(
        f"None of the last {SEARCHED_PAGES * PER_PAGE} builds of {client.access.target} is of "
        f"pull request {request.pull_request}. Name the build with --build."
    )


def _by_agent(request: CommentRequest, context: str, body: str) -> Posted:
    """It needs no API token. It cannot list annotations, so the build's meta-data notes ours."""
    exists = output_of(AGENT, "meta-data", "get", context, "--default", "no").strip() == b"yes"
    if request.update_only and not exists:
        return Posted("skipped")
    if request.card:
        # An artifact's path must be one job's alone, or its link is ambiguous.
        name = f"{context}-{os.environ.get('BUILDKITE_JOB_ID', 'card')}.png"
        with tempfile.TemporaryDirectory(prefix="ci-explorer-") as folder:
            Path(folder, name).write_bytes(request.card)
            output_of(AGENT, "artifact", "upload", name, folder=Path(folder))
        body = f'<img src="artifact://{name}" alt="The answer as a card" width="800">\n\n{body}'
    text = comments.fitted(body, MAX_BYTES)
    output_of(AGENT, "annotate", "--context", context, "--style", "info", given=text.encode())
    output_of(AGENT, "meta-data", "set", context, "yes")
    url = os.environ.get("BUILDKITE_BUILD_URL")
    return Posted("updated" if exists else "created", url, comments.cut_warnings(body, text))
