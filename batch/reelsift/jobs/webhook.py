"""Post a run's summary. The URL may be a secret, so no message holds any part of it."""

import base64
import json
import time
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import unquote, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

_TIMEOUT_S = 10.0
_PAUSES_S = (0, 1, 4)  # before each attempt


class _NoRedirects(HTTPRedirectHandler):
    """urllib would follow one with a GET, and the summary would be lost in silence."""

    def redirect_request(self, *_: Any) -> None:
        return None


def post(url: str, summary: dict[str, Any]) -> str | None:
    """Returns why it failed, if it did."""
    body = json.dumps(summary, default=lambda moment: moment.isoformat()).encode()
    headers, parts = {"Content-Type": "application/json", "User-Agent": "reelsift"}, urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    if login:
        headers["Authorization"] = f"Basic {base64.b64encode(unquote(login).encode()).decode()}"
    cause = None
    for pause_s in _PAUSES_S:
        time.sleep(pause_s)
        try:
            request = Request(parts._replace(netloc=host).geturl(), body, headers)
            build_opener(_NoRedirects).open(request, timeout=_TIMEOUT_S).close()
            return None
        except HTTPError as error:
            cause = f"the server answered {error.code}"
            error.close()
            if error.code < 500 and error.code != 429:
                break
        except (OSError, HTTPException, ValueError) as error:
            reason = error.reason if isinstance(error, URLError) else error
            # A certificate's error would name the host.
            is_plain = isinstance(reason, ConnectionError) and reason.strerror
            cause = str(is_plain or type(reason).__name__)
    return cause
