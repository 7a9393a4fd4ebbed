"""Requests to one service: the token, redirects, retries, pages, and what went wrong in words."""

import io
import json
import random
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import IO, Any, TypeVar

import httpx

from explorer.core.errors import ExplorerError
from explorer.formats.json_fields import parsed
from explorer.providers.access import Access
from explorer.providers.rate_limiter import RateLimiter, RateLimitError
from explorer.providers.replies import objects

TRIES = 6
BACK_OFF_SECONDS = 0.5  # doubled after each failed try
TIMEOUT = httpx.Timeout(90, connect=10)  # of silence, however long a download takes
MAX_REDIRECTS = 5
EXPIRED = (400, 401, 403)  # what the host of a signed link may say of an old one
MAX_REPLY_BYTES = 64 * 10**6
PER_PAGE = 100
NOT_THE_API = (
    "the reply is not JSON as its API documents. Check --api-url, and whether a proxy or a sign-in "
    "page stands in between."
)

Query = Mapping[str, Any]
T = TypeVar("T")


class HttpError(ExplorerError):
    def __init__(self, message: str, status: int | None, cause: str = "") -> None:
        super().__init__(message)
        self.status = status  # none if there was no answer
        self.cause = cause or f"HTTP {status}"


class RefusedError(HttpError):
    """The service answered, and asking again would not help."""


class MissingError(RefusedError):
    """There is no such thing, or no longer."""


class DeniedError(RefusedError):
    """The token is at fault."""


class UnavailableError(HttpError):
    """The service failed or did not answer. It may have done what it was asked, all the same."""


@dataclass(frozen=True)
class _Request:
    """What to send, wherever a redirect leads."""

    into: IO[bytes]
    limit: int = MAX_REPLY_BYTES
    method: str = "GET"
    tries: int = TRIES
    headers: Mapping[str, str] = field(default_factory=dict)
    content: Mapping[str, Any] = field(default_factory=dict)  # httpx's `json` or `files`


@dataclass(frozen=True)
class Page:
    value: Any
    location: str
    response: httpx.Response

    def whole(self, schema: type[T]) -> T:
        return parsed(schema, self._checked(self.value, dict), self.location)

    def items(self, schema: type[T], key: str | None = None) -> list[T]:
        """The list that the reply is, or holds under `key`."""
        value = self._checked(self.value, dict).get(key) if key else self.value
        return [item.parse(schema) for item in objects(self._checked(value, list), self.location)]

    def _checked(self, value: object, kind: type[T]) -> T:
        if not isinstance(value, kind):
            raise ExplorerError(f"{self.location}: {NOT_THE_API}")
        return value


@cache
def _certificates() -> ssl.SSLContext:
    """Loading them takes longer than a short sync's requests, so the app does it once."""
    return httpx.create_ssl_context()


class Client:
    """Safe to share between threads.

    A path leads on from the target's own, unless it starts with a slash.
    """

    def __init__(self, access: Access, limiter: RateLimiter) -> None:
        self.access, self.limiter = access, limiter
        self.requests = 0
        self.given_up: set[object] = set()  # see `if_possible`
        self._roots = access.roots
        self._answers = 0
        try:
            self._http = httpx.Client(
                timeout=TIMEOUT, verify=_certificates(), headers={"User-Agent": "ci-explorer"}
            )
        except (ImportError, ValueError, httpx.InvalidURL):  # whose text may hold its password
            raise ExplorerError(
                "The proxy in ALL_PROXY, HTTPS_PROXY or HTTP_PROXY cannot be used. It must be "
                "http://, https:// or socks5://, and the last needs: pip install 'httpx[socks]'."
            ) from None

    def close(self) -> None:
        self.limiter.stop()
        self._http.close()

    def get(self, where: str | httpx.URL, query: Query | None = None) -> Page:
        return self._page(where, query, _Request(io.BytesIO()))

    def send(self, method: str, path: str, *, tries: int = TRIES, **content: Any) -> Page:
        """Write `json` or `files`. A second try after a lost reply could do the thing twice."""
        request = _Request(io.BytesIO(), method=method, tries=tries, content=content)
        return self._page(path, None, request)

    def download(
        self, where: str | httpx.URL, into: IO[bytes], limit: int, query: Query | None = None
    ) -> httpx.Response:
        return self._at(where, query, _Request(into, limit))

    def pages(self, path: str, query: Query | None = None) -> Iterator[Page]:
        page = self.get(path, {**(query or {}), "per_page": PER_PAGE})
        seen: set[httpx.URL] = set()
        yield page
        while page.value and (link := next_url(page.response)):
            page = self.get(self.unseen(link, seen))
            yield page

    def unseen(self, link: httpx.URL, seen: set[httpx.URL]) -> httpx.URL:
        if link in seen:
            raise ExplorerError(f"{self.location(link)}: its next pages go round in a circle.")
        seen.add(link)
        return link

    def items(
        self, schema: type[T], path: str, query: Query | None = None, key: str | None = None
    ) -> list[T]:
        return [item for page in self.pages(path, query) for item in page.items(schema, key)]

    def is_unchanged(self, url: str, etag: str) -> bool:
        """GitHub does not count a yes against the rate limit."""
        link, request = httpx.URL(url), _Request(io.BytesIO(), headers={"If-None-Match": etag})
        with suppress(RefusedError):
            return self.access.is_home(link) and self._persist(link, request).status_code == 304
        return False

    def if_possible(self, ask: Callable[..., T], *arguments: object) -> T | None:
        """For what one can do without. After a denial or a failure, `ask` is not called again."""
        try:
            return None if ask in self.given_up else ask(*arguments)
        except ExplorerError as error:
            if isinstance(error, DeniedError) or not isinstance(error, RefusedError):
                self.given_up.add(ask)
            return None

    def _page(self, where: str | httpx.URL, query: Query | None, request: _Request) -> Page:
        response = self._at(where, query, request)
        location = self.location(response.url)
        request.into.seek(0)
        try:
            return Page(json.load(request.into), location, response)
        except (ValueError, RecursionError):
            raise ExplorerError(f"{location}: {NOT_THE_API}") from None

    def _at(self, where: str | httpx.URL, query: Query | None, request: _Request) -> httpx.Response:
        """Ask at a link, or at a path under whichever root turns out to be the API's."""
        if isinstance(where, httpx.URL):
            return self._follow(where, request)
        path = where if where.startswith("/") else f"{self.access.path}/{where}".rstrip("/")
        root, *others = self._roots
        try:
            response = self._follow(httpx.URL(root + path, params=query), request)
        except MissingError as first:
            if not others:
                raise
            root = others[0]
            try:
                response = self._follow(httpx.URL(root + path, params=query), request)
            except RefusedError as second:
                raise (second if isinstance(second, DeniedError) else first) from None
            if "html" in response.headers.get("content-type", ""):  # the web site, not its API
                raise
        self._roots = (root,)
        return response

    def _follow(self, url: httpx.URL, request: _Request) -> httpx.Response:
        for _ in range(MAX_REDIRECTS + 1):
            response = self._persist(url, request)
            if response.is_success:
                return response
            if not response.has_redirect_location:
                break
            url = _link(response, response.headers["location"])
            if request.method != "GET" and not self.access.is_home(url):
                raise ExplorerError(
                    f"{self.location(response.url)}: it redirects to another host, where nothing "
                    "is written. Check --api-url."
                )
        raise self._refusal(response, "")

    def _persist(self, url: httpx.URL, request: _Request) -> httpx.Response:
        """Ask until the answer is neither a fault of the server's nor a rate limit."""
        faults = limited = 0
        answers = self._answers
        while True:
            try:
                response, message = self._ask_in_turn(url, request, limited)
            except (httpx.RequestError, httpx.InvalidURL) as error:
                cause = self.access.without_token(str(error)).rstrip(".") or type(error).__name__
                status = None
            else:
                status = response.status_code
                cause = f"HTTP {status} {response.reason_phrase}".strip()
                if self.access.is_home(url) and _is_limited(response, message):
                    # While other requests get through, this one's turn will come.
                    limited = 1 if answers < self._answers else limited + 1
                    answers = self._answers
                    if limited < 2 * TRIES:
                        continue
                    raise RateLimitError(f"{self.location(url)}: its rate limit does not lift.")
                if not response.is_server_error and status not in (408, 429):
                    self._answers += 1
                    if response.is_client_error:
                        raise self._refusal(response, message)
                    return response
            faults += 1
            if faults == request.tries:
                failed = f"it failed {faults} times" if faults > 1 else "it failed"
                raise UnavailableError(f"{self.location(url)}: {failed} ({cause}).", status, cause)
            self.back_off(faults)

    def _ask_in_turn(
        self, url: httpx.URL, request: _Request, times_limited: int
    ) -> tuple[httpx.Response, str]:
        # The API's limits do not hold for the host of a signed link, which cannot wait for them.
        if not self.access.is_home(url):
            return self._ask(url, request)
        with self.limiter.request_slot():
            response, message = self._ask(url, request)
            wait = (self.access.service.limit_wait_seconds or BACK_OFF_SECONDS) * 2**times_limited
            self.limiter.learn(response.headers, wait if _is_limited(response, message) else None)
        return response, message

    def back_off(self, faults: int) -> None:
        self.limiter.sleep(BACK_OFF_SECONDS * 2 ** (faults - 1) * random.uniform(0.75, 1.25))

    def _ask(self, url: httpx.URL, request: _Request) -> tuple[httpx.Response, str]:
        self.requests += 1
        into, headers = request.into, {**self.access.headers_for(url), **request.headers}
        with self._http.stream(request.method, url, headers=headers, **request.content) as response:
            if not response.is_success:
                return response, self._message(next(response.iter_bytes(4096), b""))
            into.seek(0)
            into.truncate()
            for block in response.iter_bytes():
                into.write(block)
                if into.tell() > request.limit:
                    cause = f"the reply is over the limit of {request.limit // 10**6:,} MB."
                    raise RefusedError(f"{self.location(url)}: {cause}", 413)
        return response, ""

    def _message(self, body: bytes) -> str:
        try:
            said = json.loads(body)
            message = str(said.get("message") or said.get("error") or "")
        except (ValueError, AttributeError, RecursionError):
            return ""
        return " ".join(self.access.without_token(message).split())[:200].rstrip(".")

    def location(self, url: httpx.URL) -> str:
        """For messages. It leaves out the query, which signs a download."""
        path = url.raw_path.decode().partition("?")[0]
        address = f"{url.scheme}://{url.netloc.decode()}{path}"
        return self.access.without_token(f"{self.access.service.name} at {address}")

    def _refusal(self, response: httpx.Response, message: str) -> HttpError:
        status, is_home = response.status_code, self.access.is_home(response.url)
        said = f"HTTP {status}" + (f": {message}" if message else "")
        cause = self.access.explain(status, response.url)
        if response.is_redirect:
            cause = "it redirects without end. Check --api-url"
        text = f"{self.location(response.url)}: {cause} ({said})."
        if status in (404, 410):
            return MissingError(text, status)
        if is_home and status in (401, 403):
            return DeniedError(text, status)
        if not is_home and status in EXPIRED:
            return UnavailableError(text, status)
        return RefusedError(text, status)


def next_url(response: httpx.Response) -> httpx.URL | None:
    if link := response.links.get("next"):
        return _link(response, link["url"])
    page = response.headers.get("x-next-page")  # GitLab's, where a proxy drops the link
    return response.url.copy_set_param("page", page) if page else None


def urls_to_last(response: httpx.Response, most: int) -> list[httpx.URL]:
    """The next pages, as many as the reply says that there are."""
    if (following := next_url(response)) is None:
        return []
    last = _link(response, response.links.get("last", {}).get("url", ""))
    numbers = [url.params.get("page", "")[:9] for url in (following, last)]
    if not all(map(str.isdecimal, numbers)):
        return [following]
    later = range(int(numbers[0]) + 1, int(numbers[1]) + 1)[: most - 1]
    return [following, *(following.copy_set_param("page", number) for number in later)]


def _link(response: httpx.Response, target: str) -> httpx.URL:
    try:
        return response.url.join(target)
    except (httpx.InvalidURL, ValueError):
        raise ExplorerError(f"{response.url.host} answered with a link that is no URL.") from None


def _is_limited(response: httpx.Response, message: str) -> bool:
    headers = response.headers
    used_up = headers.get("x-ratelimit-remaining") == "0" or "rate limit" in message.lower()
    return (
        response.status_code == 429
        or (response.status_code in (403, 503) and "retry-after" in headers)
        or (response.status_code == 403 and used_up)
    )
