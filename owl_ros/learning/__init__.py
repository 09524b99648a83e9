"""Open-world learning: classifies embeddings, and forms new classes. It uses no ROS and no pixels.

The names in `__all__` are the public Python interface. scikit-learn is imported where it is
used: it takes seconds to load, and a node that only labels never needs it.
"""

from owl_ros.learning.agent import Agent
from owl_ros.learning.verdicts import Kind, Verdicts

__all__ = ["Agent", "Kind", "Verdicts"]
