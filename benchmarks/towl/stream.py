"""Compares the real nodes with `Agent.step` on one stream of the TOWL paper's protocol.

    python -m benchmarks.towl.stream PROFILE DATASET [--protocol U10] [--learner NAME] [--seed 0]

It prints the OWM with and without learning, and on how many frames the two routes disagree.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

from owl_ros.evaluation.protocol import BATCH, protocol_source, score_stream, stream_pictures
from owl_ros.learning import Agent
from owl_ros.learning.discovery.manager import NoveltyManager
from owl_ros.msg import LabelArray
from owl_ros.nodes.clients.listener import run_and_listen
from owl_ros.nodes.launch.isolation import isolate_dds
from owl_ros.pipeline.profiles import open_extractor, open_profile
from owl_ros.settings import ExtractorSettings


def through_nodes(options: argparse.Namespace) -> np.ndarray:
    """Runs the stream through the nodes, and returns each frame's kind and class id."""
    with TemporaryDirectory() as folder:
        messages = run_and_listen({**vars(options), "state": f"{folder}/state.db", "rate": 10000})
        labels = [message.labels[0] for message in messages if isinstance(message, LabelArray)]
    return np.array([(label.kind, label.class_id) for label in labels])


def through_agent(agent: Agent, features: np.ndarray) -> np.ndarray:
    """Runs the features through `Agent.step`, and returns each frame's kind and class id."""
    with threadpool_limits(1, "blas"):  # As in the nodes: the thread count changes the last bit.
        steps = [agent.step(features[i : i + BATCH]) for i in range(0, len(features), BATCH)]
    return np.vstack([np.column_stack([step.kind, step.class_id]) for step in steps])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profile")
    parser.add_argument("source", metavar="dataset")
    parser.add_argument("--protocol", default="U10")
    parser.add_argument("--learner", default="adaptive")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    isolate_dds()

    profile, root = open_profile(options.profile), Path(options.source)
    known = {name: index for index, name in enumerate(profile.examples.names)}
    pictures = stream_pictures(root, print)
    frames = list(protocol_source(root, pictures, known, options.protocol, options.seed, print))
    extractor = open_extractor(profile, ExtractorSettings.parse({}))
    features = np.vstack([extractor.embed(frame.pixels)[0] for frame in frames])

    learner = profile.learner(options.learner)
    routes = {
        "no learning": through_agent(
            Agent(NoveltyManager.blank(learner, learning=False)), features
        ),
        "Agent.step": through_agent(Agent(NoveltyManager.blank(learner)), features),
        "nodes": through_nodes(options),
    }
    truth = [frame.truth for frame in frames]
    result = {
        "frames": len(frames),
        "OWM": {name: score_stream(truth, rows[:, 1], known) for name, rows in routes.items()},
        "frames that differ": int((routes["nodes"] != routes["Agent.step"]).any(axis=1).sum()),
    }
    print(json.dumps(result, indent=1))


if __name__ == "__main__":
    main()
