"""Access control for the console: a bearer token, or else loopback only."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import urlsplit

from owl_ros.errors import SettingError
from owl_ros.settings import ConsoleSettings


@dataclass(frozen=True)
class Access:
    """Decides which HTTP requests the console accepts.

    Attributes:
        token: The bearer token. It may be empty only if the console listens on loopback.
    """

    token: str

    @classmethod
    def of(cls, settings: ConsoleSettings) -> "Access":
        """Reads the token from the settings or OWL_CONSOLE_TOKEN. Refuses a missing or weak one."""
        token = settings.console_token or os.environ.get("OWL_CONSOLE_TOKEN", "")
        if not (token or is_loopback(settings.console_host)):
            raise SettingError(
                f"console_host {settings.console_host!r} is not loopback, so the console needs a "
                "token. Set OWL_CONSOLE_TOKEN or console_token:=, or use an SSH tunnel."
            )
        if token and not re.fullmatch(r"[!-~]{12,}", token):
            raise SettingError(
                "the console's token needs 12 or more ASCII characters and no spaces. "
                "`openssl rand -hex 16` makes one."
            )
        return cls(token)

    def admits_host(self, host: str) -> bool:
        """Whether a Host header is acceptable: any with a token, and otherwise only loopback.

        This stops DNS rebinding. Another site can point its name at 127.0.0.1, but its requests
        still carry that name.
        """
        with suppress(ValueError):
            return bool(self.token) or is_loopback(urlsplit(f"//{host}").hostname or "")
        return False

    def admits(self, authorization: str) -> bool:
        """Whether an Authorization header has the token. Always true if there is no token."""
        expected = f"Bearer {self.token}".encode()
        return not self.token or compare_digest(authorization.encode(), expected)


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host.lower() == "localhost"
