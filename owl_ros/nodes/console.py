"""The console node: a web server that reaches the agent through topics and services alone."""

from contextlib import closing

from owl_ros.console.access import Access
from owl_ros.console.app import make_app
from owl_ros.console.server import Server
from owl_ros.nodes.base import AgentNode, Health
from owl_ros.nodes.clients.class_admin import RemoteClassAdmin
from owl_ros.nodes.clients.monitor import AgentMonitor
from owl_ros.settings import ConsoleSettings


class ConsoleNode(AgentNode[ConsoleSettings]):
    """Serves the operator's web page while it is active.

    The executor's thread fills the AgentMonitor. The web server's threads read it, and call the
    agent's services through the RemoteClassAdmin.
    """

    name = "console"

    def configure(self) -> None:
        self._access = Access.of(self.settings)

    def activate(self) -> None:
        settings, enter = self.settings, self.resources.enter_context
        admin = enter(closing(RemoteClassAdmin(self, settings.manager_namespace)))
        app = make_app(admin, enter(closing(AgentMonitor(self, admin))), self._access)
        self._url = enter(closing(Server(app, settings.console_host, settings.console_port))).url
        self.get_logger().info(f"the console is at {self._url}")

    def health(self) -> Health:
        return Health(f"serving {self._url}", {"url": self._url})
