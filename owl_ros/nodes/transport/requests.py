"""Serves requests that are carried out on a worker, and answers each, whatever becomes of it."""

import threading
from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future

from owl_ros.nodes import topics

# Queues a request with its response, and a callback that gets its error text, or "".
Submit = Callable[[Any, Any, Callable[[str], None]], None]

_INACTIVE = "the manager is not active, and nothing was changed"
_BUSY = f"{topics.MAX_REQUESTS} requests are waiting already, and nothing was changed"


class RequestServer:
    """Services whose responses have `success` and `message`. They last as long as the node.

    A destroyed service could answer none of the requests that it has taken. So between `withdraw`
    and the next `offer`, each refuses instead.

    Attributes:
        open: How many requests have been taken and not yet answered.
    """

    def __init__(self, node: Any) -> None:
        self.open = 0
        self._node = node
        self._submits: dict[str, Submit | None] = {}  # By service
        self._waiting: set[Future] = set()
        self._lock = threading.Lock()  # Guards `_waiting`.

    def offer(self, service_type: type, name: str, submit: Submit) -> None:
        async def answer(request: Any, response: Any) -> Any:
            self.open += 1
            failure = await self._carry_out(name, request, response)
            self.open -= 1
            if failure:
                return type(response)(success=False, message=failure)
            response.success = True
            return response

        if name not in self._submits:
            group, qos = ReentrantCallbackGroup(), topics.requests()
            self._node.create_service(
                service_type, name, answer, qos_profile=qos, callback_group=group
            )
        self._submits[name] = submit

    def withdraw(self) -> None:
        """Refuses the waiting requests, and all further ones. The worker must have ended."""
        self._submits = dict.fromkeys(self._submits)
        for future in list(self._waiting):
            self._finish(future, _INACTIVE)

    async def _carry_out(self, name: str, request: Any, response: Any) -> str:
        if not (submit := self._submits[name]):
            return _INACTIVE
        if len(self._waiting) >= topics.MAX_REQUESTS:
            return _BUSY
        with self._lock:
            self._waiting.add(future := Future(executor=self._node.executor))
        submit(request, response, lambda failure: self._finish(future, failure))
        return await future

    def _finish(self, future: Future, failure: str) -> None:
        with self._lock:
            self._waiting.remove(future)
        future.set_result(failure)
        self._node.executor.wake()
