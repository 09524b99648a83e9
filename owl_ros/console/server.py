"""The console's web server."""

import logging
import socket
import threading
from typing import Any

from flask import Flask
from waitress import wasyncore
from waitress.server import create_server

from owl_ros.console.app import MAX_BODY
from owl_ros.errors import SettingError, describe


class Server:
    """Serves an app with waitress until it is closed: one thread for I/O, and a pool for requests.

    Attributes:
        url: The address to show the operator, with the port that was actually bound.
    """

    def __init__(self, app: Flask, host: str, port: int) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            listener = socket.create_server((host, port), family=family)
        except OSError as error:
            raise SettingError(
                f"the console cannot listen on {host} port {port}: {describe(error)}. "
                "Choose another console_host or console_port."
            ) from None
        shown = socket.gethostname() if host in ("", "0.0.0.0", "::") else host
        self.url = f"http://{f'[{shown}]' if ':' in shown else shown}:{listener.getsockname()[1]}"
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A short queue is normal.
        self._channels: dict[int, Any] = {}
        self._server: Any = create_server(
            app, self._channels, sockets=[listener], threads=12, max_request_body_size=MAX_BODY
        )
        self._thread = threading.Thread(target=self._server.run, daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Gives running requests a second to finish, then closes the sockets on the I/O thread."""
        self._server.task_dispatcher.shutdown(timeout=1)
        self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._channels))
        self._thread.join()
