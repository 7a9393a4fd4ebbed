"""A note on a GitLab merge request."""

import os
from functools import cache

from explorer.formats.json_fields import JsonObject
from explorer.providers import comments
from explorer.providers.comments import CommentRequest, Posted
from explorer.providers.gitlab import SERVICE
from explorer.providers.replies import RequiredText

MAX_BYTES = 1_000_000


class _MarkdownUpload(JsonObject):
    markdown: RequiredText


def post(request: CommentRequest) -> Posted:
    number = comments.number_of(request, "merge request", _merge_request_of_job)
    path = f"merge_requests/{number}"
    with comments.writing_client(SERVICE, request, "the api scope") as client:

        def url(note: comments.Comment) -> str | None:
            page = comments.web_url(client, path)
            return f"{page}#note_{note.id}" if page else None

        thread = comments.Thread(
            client,
            path=f"{path}/notes",
            edit=("PUT", f"{path}/notes"),
            author=cache(lambda: request.author or client.get("/user").whole(comments.User).login),
            url=url,
            max_bytes=MAX_BYTES,
            oldest_first={"order_by": "created_at", "sort": "asc"},
        )
        body = comments.without_quick_actions(request.body)
        with comments.unless_missing(client, f"merge request {number}"):
            if request.card:
                sent = client.send("POST", "uploads", files={"file": ("card.png", request.card)})
                body = f"{sent.whole(_MarkdownUpload).markdown}\n\n{comments.without_mermaid(body)}"
            return thread.keep_one(request, body)[0]


def _merge_request_of_job() -> int | None:
    number = os.environ.get("CI_MERGE_REQUEST_IID", "")
    return int(number) if number.isdecimal() else None
