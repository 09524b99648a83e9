"""The fixtures of tests that run nodes."""

from itertools import count

import pytest

from support.ros import Probe, RunningAgent

_numbers = count()


@pytest.fixture
def probe():
    probe = Probe()
    yield probe
    probe.close()


@pytest.fixture
def start(probe, profile, tmp_path):
    """Starts an agent on the toy profile, in a namespace that no other test has used."""
    agents = []

    def start(**arguments):
        number = next(_numbers)
        arguments = {"namespace": f"agent{number}", "profile": profile.folder, **arguments}
        agents.append(RunningAgent(probe, tmp_path / f"{number}.log", **arguments))
        return agents[-1]

    yield start
    for agent in agents:
        print(agent.log)
        agent.stop()
