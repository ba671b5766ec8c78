"""One model on its server, over HTTP."""

import asyncio
import re
from typing import Any

import httpx

from reactor.models.errors import Busy, FixedTemperature, ModelError
from reactor.models.keys import mask_error, read_key
from reactor.models.request import address, request_body
from reactor.models.response import read_response
from reactor.policy.models import ModelSetup

MAX_RESPONSE_BYTES = 2 * 1024 * 1024
_THIS_MACHINE = re.compile(r"https?://(localhost|127(\.\d+){3}|\[::1\])(:\d+)?/", re.I)


class Model:
    def __init__(self, setup: ModelSetup) -> None:
        """Raises BadInput if its key is not in the environment."""
        self.setup = setup
        self.name = f"{setup.model} [{setup.table}]"
        self._key = read_key(setup)
        self._url = address(setup)
        self._tls = httpx.create_ssl_context()
        # Uncompressed, so that the limit on size holds before anything is unpacked.
        self._headers = {"Accept-Encoding": "identity"}
        if self._key:
            self._headers["Authorization"] = f"Bearer {self._key}"

    async def chat(self, instructions: str, prompt: str) -> str:
        """A whole reply within the time limit, or a ModelError. Neither holds the key."""
        body = request_body(self.setup, instructions, prompt)
        try:
            async with asyncio.timeout(self.setup.timeout):
                try:
                    return await self._post(body)
                except FixedTemperature:
                    body.pop("temperature", None)
                except Busy as busy:
                    if busy.seconds > self.setup.timeout / 2:
                        raise
                    await asyncio.sleep(busy.seconds)
                return await self._post(body)
        except TimeoutError:
            raise ModelError(
                f"gave no reply within {self.setup.timeout:g} s. If it is slow, raise `timeout`"
            ) from None
        except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
            cause = mask_error(str(error), self._key)[:200] or type(error).__name__
            raise ModelError(
                f"could not be reached ({cause}). Check `url`, and that its server runs"
            ) from None

    async def _post(self, body: dict[str, Any]) -> str:
        use_proxy = not _THIS_MACHINE.match(self._url)
        async with (
            httpx.AsyncClient(
                verify=self._tls, timeout=None, follow_redirects=False, trust_env=use_proxy
            ) as client,
            client.stream("POST", self._url, json=body, headers=self._headers) as response,
        ):
            content = bytearray()
            async for chunk in response.aiter_raw():
                content += chunk
                if len(content) > MAX_RESPONSE_BYTES:
                    raise ModelError(f"sent more than the limit of {MAX_RESPONSE_BYTES:,} bytes")
        wait = response.headers.get("Retry-After", "")
        return read_response(self.setup, self._key, response.status_code, bytes(content), wait)
