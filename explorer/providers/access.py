"""The address of a service's API, and the token that opens it."""

import math
import os
import re

import httpx

from explorer.core.errors import ExplorerError
from explorer.providers.registry import RestService


class Access:
    """One pipeline, repository or project, and the way in to it."""

    def __init__(self, service: RestService, target: str, api_url: str | None) -> None:
        self.service = service
        self.target = target.strip().strip("/").removesuffix(".git")
        if not re.fullmatch(service.target_pattern, self.target, re.ASCII):
            raise ExplorerError(
                f"Name the {service.name} {service.holds} as {service.target}, "
                "as in its web address."
            )
        self.path = service.target_path(self.target)
        self._variable = variable = service.token_variable()
        self._token = os.environ[variable].strip() if variable else ""
        if not re.fullmatch(r"[!-~]*", self._token):
            raise ExplorerError(f"{variable} holds a space or another character that no token has.")
        if not self._token and service.needs_token:
            raise ExplorerError(
                f"{service.name} needs a token. Set {service.token_variables[0]} to an API access "
                f"token with {service.permission}."
            )
        # Where its API may be, the likelier first.
        self.roots = _roots(service, api_url or [*service.told_urls(), service.url][0])
        self.home = httpx.URL(self.roots[0])
        self.per_minute = service.per_minute if self.roots[0] == service.url else math.inf

    def is_home(self, url: httpx.URL) -> bool:
        home = self.home
        return (url.scheme, url.host, url.port) == (home.scheme, home.host, home.port)

    def headers_for(self, url: httpx.URL) -> dict[str, str]:
        """The token goes to the API's own scheme, host and port alone, whatever links there are."""
        if not self.is_home(url):
            return {}
        name, prefix = self.service.token_header
        return {**self.service.headers, **({name: prefix + self._token} if self._token else {})}

    def without_token(self, text: str) -> str:
        whole_word = rf"(?<![A-Za-z0-9]){re.escape(self._token)}(?![A-Za-z0-9])"
        return re.sub(whole_word, "***", text) if self._token else text

    def explain(self, status: int, url: httpx.URL) -> str:
        service = self.service
        if not self.is_home(url):
            return (
                f"{self.home.host} linked to this other host, which gets no token, and it refused"
            )
        token = f"the token in {self._variable}"
        set_one = f"set {service.token_variables[0]}"
        if status == 404:
            check = f"that {token} may see it" if self._token else f"if it is private, {set_one}"
            return f"no {service.holds} {self.target} was found. Check the name, and {check}"
        if status not in (401, 403):
            return "it refused the request"
        if not self._token:
            return f"it needs a token: {set_one} to one with {service.permission}"
        if status == 401:
            return f"{token} is wrong or has expired"
        return f"{token} may not {service.verb} this. It needs {service.permission}"


def checked_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query:
        raise ExplorerError(
            "--api-url must be like https://ci.example.com, with no user, password or query. "
            "Tokens come from the environment."
        )
    return url


def _roots(service: RestService, text: str) -> tuple[str, ...]:
    """People give an instance's own address as often as its API's."""
    url = str(checked_url(text)).rstrip("/")
    if url == service.url or url.endswith(service.api_path):
        return (url,)
    roots = (url + service.api_path, url)
    return roots[::-1] if service.prefers_bare_url else roots
