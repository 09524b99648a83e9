#!/usr/bin/env python3
"""An example node that uses the agent's labels and class events."""

import rclpy
from rclpy.node import Node

from owl_ros.msg import ClassEvent, Label, LabelArray


class Greeter(Node):
    """Logs each class that comes into a camera's view, and each class that is discovered."""

    def __init__(self) -> None:
        super().__init__("greeter")
        self.in_view: dict[str, set[int]] = {}  # By camera, the class ids in its last frame
        self.create_subscription(LabelArray, "owl/labels", self.on_labels, 10)
        self.create_subscription(ClassEvent, "owl/class_events", self.on_event, 10)

    def on_labels(self, message: LabelArray) -> None:
        for label in message.labels:
            if label.class_id not in self.in_view.get(message.camera, ()):
                what = "something new" if label.kind == Label.UNKNOWN else label.name
                self.get_logger().info(f"I see {what} ({label.score:.0%})")
        self.in_view[message.camera] = {label.class_id for label in message.labels}

    def on_event(self, event: ClassEvent) -> None:
        if event.type == ClassEvent.DISCOVERED:
            self.get_logger().info(f"Nice to meet you, {event.name}")


if __name__ == "__main__":
    rclpy.init()
    try:
        rclpy.spin(Greeter())
    except KeyboardInterrupt:
        pass
    except Exception:
        if rclpy.ok():  # Ctrl-C raises one of several errors, depending on when it comes.
            raise
    rclpy.try_shutdown()
