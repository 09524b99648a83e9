"""Robots and a manager, each on a host of its own."""

from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID
from support.network import Witness
from support.ros import eventually


class Fleet:
    def __init__(self, network, folder, robots=3, **arguments):
        self.manager = network.add()
        self.manager.agent(folder / "manager", role="manager", namespace="fleet", **arguments)
        self.hosts, self.robots = [network.add() for _ in range(robots)], []
        joins = {"role": "robot", "manager_namespace": "fleet", "image_topic": "image"}
        for number, host in enumerate(self.hosts):
            name = f"robot{number}"
            host.agent(folder / name, namespace=name, **joins, **arguments)
            self.robots.append(Witness(host, name))

    def await_model(self, picture):
        for robot in self.robots:
            robot.show(picture)
        eventually(lambda: all(robot.label(picture).get("version") for robot in self.robots))

    def discovered(self, robot, picture):
        """Waits for the label of a discovered class."""
        self.robots[robot].show(picture)

        def label():
            newest = self.robots[robot].label(picture)
            return newest.get("class_id", -1) >= FIRST_DISCOVERED_ID and newest

        return eventually(label)

    def has_version(self, version):
        """Waits until every robot labels with this model or a later one. Gives when they did."""

        def since(robot):
            return next((label["at"] for label in robot.seen if label["version"] >= version), None)

        return max(eventually(lambda robot=robot: since(robot)) for robot in self.robots)
