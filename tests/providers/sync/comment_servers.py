"""The services' comments, notes and annotations, beside their histories."""

import json
import re

from tests.providers.sync import servers


class GitHubComments(servers.GitHub):
    """With no `user`, the token is that of Actions, which may not read /user."""

    def __init__(self):
        super().__init__()
        self.comments, self.user, self.may_write = [], None, True

    def say(self, body, login):
        number = len(self.comments) + 1
        url = f"https://github.example/acme/app/pull/7#issuecomment-{number}"
        self.comments.append(
            {"id": number, "body": body, "user": {"login": login}, "html_url": url}
        )
        return self.comments[-1]

    def answer(self, request):
        refused = 403, {"message": "Resource not accessible by integration"}, {}
        if request.path == "/user":
            return (200, {"login": self.user}, {}) if self.user else refused
        if request.method == "GET":
            if request.path == "/repos/acme/app/issues/7/comments":
                return 200, *self.page(request, self.comments)
            return super().answer(request)
        body = json.loads(request.body)["body"]
        if not self.may_write:
            return refused
        if len(body) > 65_536:
            return 422, {"message": "Validation Failed"}, {}
        if (request.method, request.path) == ("POST", "/repos/acme/app/issues/7/comments"):
            return 201, self.say(body, self.user or "github-actions[bot]"), {}
        found = re.fullmatch(r"/repos/acme/app/issues/comments/(\d+)", request.path)
        if request.method != "PATCH" or not found:
            return super().answer(request)
        self.comments[int(found[1]) - 1]["body"] = body
        return 200, self.comments[int(found[1]) - 1], {}


class GitLabNotes(servers.GitLab):
    def __init__(self):
        super().__init__()
        self.comments = []

    def say(self, body, login):
        note = {"id": len(self.comments) + 1, "body": body, "author": {"username": login}}
        self.comments.append(note)
        return note

    def answer(self, request):
        if request.path == "/api/v4/user":
            return 200, {"username": "project_1_bot"}, {}
        path = request.path.removeprefix("/api/v4/projects/acme%2Fapp")
        route = request.method, path
        if route == ("POST", "/uploads"):
            return 201, {"markdown": "![card](/uploads/1a/card.png)"}, {}
        if route == ("GET", "/merge_requests/7"):
            return 200, {"web_url": "https://gitlab.example/acme/app/-/merge_requests/7"}, {}
        if route == ("GET", "/merge_requests/7/notes"):
            order = 1 if request.get("sort") == "asc" else -1
            return 200, *self.page(request, self.comments[::order])
        if route == ("POST", "/merge_requests/7/notes"):
            return 201, self.say(json.loads(request.body)["body"], "project_1_bot"), {}
        if request.method == "PUT" and (
            found := re.fullmatch(r"/merge_requests/7/notes/(\d+)", path)
        ):
            self.comments[int(found[1]) - 1]["body"] = json.loads(request.body)["body"]
            return 200, self.comments[int(found[1]) - 1], {}
        return super().answer(request)


class BuildkiteAnnotations(servers.Buildkite):
    def __init__(self):
        super().__init__()
        self.annotations = {}

    def answer(self, request):
        found = re.fullmatch(r"/v2/.*/app/builds/(\d+)/annotations", request.path)
        if not found or int(found[1]) not in self.builds:
            return super().answer(request)
        of_build = self.annotations.setdefault(int(found[1]), {})
        if request.method == "GET":
            return 200, *self.page(request, [{"context": context} for context in of_build])
        sent = json.loads(request.body)
        of_build[sent["context"]] = sent["body"]
        return 201, {"context": sent["context"]}, {}
