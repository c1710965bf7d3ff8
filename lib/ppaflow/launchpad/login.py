"""Getting a token: Launchpad issues a request, a person approves it in a browser, and we exchange it."""

import http.client
from collections.abc import Iterator
from contextlib import contextmanager

import httplib2
from launchpadlib.credentials import Credentials
from launchpadlib.uris import web_root_for_service_root
from lazr.restfulclient.errors import HTTPError

from ppaflow.errors import Stall
from ppaflow.launchpad.session import CONSUMER, Unavailable, unusable


class Login:
    """Its methods block, and raise Unavailable when Launchpad does not answer."""

    def __init__(self, api_root: str) -> None:
        self._web_root = web_root_for_service_root(api_root)
        self._credentials = Credentials(CONSUMER)

    def begin(self) -> str:
        """The page on which a person decides."""
        with _translated():
            return str(self._credentials.get_request_token(web_root=self._web_root))

    def credentials(self) -> str | None:
        """The text of a credentials file, or None until the person has decided."""
        with _translated():
            try:
                self._credentials.exchange_request_token_for_access_token(self._web_root)
            except HTTPError as error:
                if error.response.status == 401:
                    return None
                if error.response.status == 403:
                    raise Stall("LoginDeclined", "You gave ppaflow no access, so there is no token.") from None
                raise
        return f"{self._credentials.serialize().decode().strip()}\n"


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except HTTPError as error:
        raise Unavailable(f"Launchpad answered {error.response.status}.", error.response.status) from None
    except (OSError, httplib2.HttpLib2Error, http.client.HTTPException, KeyError, ValueError) as error:
        raise unusable(error) from None
