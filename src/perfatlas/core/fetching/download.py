"""Downloads that are whole or absent. Redirects and the usual proxy variables are honoured."""

from collections.abc import Callable
from pathlib import Path
from time import monotonic, sleep
from typing import Any

import requests
import tenacity

from perfatlas.core.caching.digests import checksum
from perfatlas.core.errors import Fault
from perfatlas.core.fetching import refusals
from perfatlas.core.files import atomic_file

ATTEMPTS = 4
# A host that cannot be reached at all is tried less often, so that an offline machine fails soon.
UNREACHABLE_ATTEMPTS = 2
FIRST_PAUSE_SECONDS = 1.0
MAX_PAUSE_SECONDS = 60.0
CONNECT_SECONDS = 8.0
STALL_SECONDS = 30.0
MAX_BYTES = 64 << 30
CHUNK_BYTES = 1 << 16
PASSING_STATUSES = frozenset({408, 425, 429, 500, 502, 503, 504})
HTML_STARTS = (b"<!doctype html", b"<html", b"<head", b"<body")


class _AttemptFailed(Exception):
    def __init__(self, cause: str, attempts: int = ATTEMPTS, pause: float = 0) -> None:
        super().__init__(cause)
        self.attempts = attempts
        """How many attempts in all a failure of this kind is worth."""
        self.pause = pause
        """The least that the server asked us to wait."""


class _Refused(_AttemptFailed):
    """A 403. Quick retries would only prolong a rate limit's block, so it has pauses of its own."""

    def __init__(self, cause: str, pause: float) -> None:
        super().__init__(f"{cause}, which may be a rate limit: try again in some minutes", 1, pause)
        self.moment = monotonic()


def download(
    url: str, target: Path, *, sha256: str | None = None, check: Callable[[Path], object] | None = None
) -> str:
    """Fetch `url` into `target`, unless it is there already, and return the file's SHA-256.

    `check` sees the file before it takes the target's name, and raises `ValueError` to reject it.
    """
    if target.is_file() and sha256 in (None, found := checksum(target)):
        return found

    def fetch() -> str:
        return _with_retries(url, target, sha256, check)

    try:
        try:
            found = fetch()
        except _Refused as refusal:
            found = _after_refusal(url, fetch, refusal)
    except _AttemptFailed as failure:
        raise Fault(
            f"could not download {without_login(url)}: {failure}. "
            f"You can also fetch the file elsewhere and save it as {target}"
        ) from None
    refusals.note_success(url)
    return found


def _with_retries(url: str, target: Path, sha256: str | None, check: Callable[[Path], object] | None) -> str:
    back_off = tenacity.wait_exponential(FIRST_PAUSE_SECONDS)
    retrying = tenacity.Retrying(
        sleep=sleep,
        retry=tenacity.retry_if_exception_type(_AttemptFailed),
        stop=lambda state: state.attempt_number >= _failure(state).attempts,
        wait=lambda state: min(max(back_off(state), _failure(state).pause), MAX_PAUSE_SECONDS),
        reraise=True,
    )
    return retrying(_attempt, url, target, sha256, check)


def _after_refusal(url: str, fetch: Callable[[], str], refusal: _Refused) -> str:
    """Fetch again after each of the long pauses. The wait for another process's turn counts as a pause."""
    with refusals.taking_turns(url):
        if refusals.is_waiting_futile(url):
            raise refusal
        for pause in refusals.PAUSES_SECONDS:
            wanted = min(max(pause, refusal.pause), MAX_PAUSE_SECONDS)
            sleep(max(wanted - (monotonic() - refusal.moment), 0))
            try:
                return fetch()
            except _Refused as again:
                refusal = again
        refusals.note_futile_wait(url)
        raise refusal


def _failure(state: Any) -> _AttemptFailed:
    return state.outcome.exception()


def _attempt(url: str, target: Path, sha256: str | None, check: Callable[[Path], object] | None) -> str:
    with atomic_file(target) as partial:
        _fetch(url, partial)
        return _verify(partial, sha256, check)


def without_login(url: str) -> str:
    """`url` as messages and records may show it."""
    scheme, separator, rest = url.partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}{separator}{host.rpartition('@')[2]}{slash}{path}"


def _fetch(url: str, partial: Path) -> None:
    # Without this header a server may compress, or label a .gz file as compressed, in transit.
    headers = {"Accept-Encoding": "identity"}
    try:
        response = requests.get(url, headers=headers, stream=True, timeout=(CONNECT_SECONDS, STALL_SECONDS))
    except requests.exceptions.SSLError:
        raise _AttemptFailed("no trusted TLS connection. Set REQUESTS_CA_BUNDLE to your site's", 1) from None
    except requests.ConnectionError as error:
        if "Connection aborted" in str(error):
            raise _AttemptFailed("the server hung up") from None
        cause = "the host cannot be reached. Check the network and HTTPS_PROXY and HTTP_PROXY"
        raise _AttemptFailed(cause, UNREACHABLE_ATTEMPTS) from None
    except requests.Timeout:
        raise _AttemptFailed(f"no answer within {STALL_SECONDS:g} s") from None
    except (requests.RequestException, ValueError) as error:
        raise _AttemptFailed(f"the address or a redirect is unusable ({type(error).__name__})", 1) from None
    with response:
        if response.status_code != requests.codes.ok:
            raise _failure_of(response)
        _save(response, partial)


def _failure_of(response: requests.Response) -> _AttemptFailed:
    cause = f"the server answered {response.status_code} {response.reason}"
    asked = response.headers.get("Retry-After", "")
    pause = float(asked) if asked.isdecimal() else 0
    if response.status_code == requests.codes.forbidden:
        return _Refused(cause, pause)
    return _AttemptFailed(cause, ATTEMPTS if response.status_code in PASSING_STATUSES else 1, pause)


def _save(response: requests.Response, partial: Path) -> None:
    too_large = _AttemptFailed(f"the file is larger than the limit of {MAX_BYTES >> 30} GiB", 1)
    announced = response.headers.get("Content-Length", "")
    if announced.isdecimal() and int(announced) > MAX_BYTES:
        raise too_large
    with partial.open("wb") as file:
        try:
            for chunk in response.iter_content(CHUNK_BYTES):
                file.write(chunk)
                if file.tell() > MAX_BYTES:
                    raise too_large
        except requests.RequestException:
            raise _AttemptFailed("the transfer stalled or was cut short") from None


def _verify(partial: Path, sha256: str | None, check: Callable[[Path], object] | None) -> str:
    with partial.open("rb") as file:
        start = file.read(512)
    if not start:
        raise _AttemptFailed("the server sent an empty file")
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").lower().startswith(HTML_STARTS):
        raise _AttemptFailed("the server sent a web page in place of the file (a login or error page?)")
    found = checksum(partial)
    if sha256 not in (None, found):
        raise _AttemptFailed(f"its SHA-256 is {found}, not the expected {sha256}")
    if check is not None:
        try:
            check(partial)
        except ValueError as error:
            raise _AttemptFailed(str(error).replace(str(partial), "the file").rstrip(".")) from None
    return found
