"""What operators and other programs do to a running agent by mistake."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import QoSProfile

from owl_ros.nodes.launch.plan import executable_path
from owl_ros.srv import RenameClass
from owl_ros.storage.state import list_classes
from support.command import OWL, owl
from support.ros import children_of, discover, eventually, is_alive
from support.things import EAGER, picture

TOPIC = "/camera/image_raw"


def test_a_backup_finds_the_running_agents_file_and_a_deletion_is_repaired(start, probe, tmp_path):
    agent = start(state=tmp_path / "s.db", use_composition="true", **EAGER)
    gear = discover(agent, probe.camera(TOPIC)).class_id

    owl("classes", "backup", tmp_path / "backup.db", "--namespace", agent.namespace)
    (tmp_path / "s.db").unlink()

    eventually(lambda: "was deleted" in agent.health("manager")["message"])
    assert agent.health("manager")["level"] == DiagnosticStatus.WARN
    assert [list_classes(tmp_path / f)[-1].class_id for f in ("s.db", "backup.db")] == [gear] * 2


def test_each_of_a_burst_of_requests_is_answered_also_across_a_deactivation(start, probe):
    agent = start(use_composition="true", **EAGER)
    gear = discover(agent, probe.camera(TOPIC)).class_id
    service, qos = f"{agent.namespace}/rename_class", QoSProfile(depth=1000)
    client = probe.node.create_client(RenameClass, service, qos_profile=qos)
    assert client.wait_for_service(60)

    def burst(count):
        requests = (RenameClass.Request(class_id=gear, name=f"n{i}") for i in range(count))
        return list(map(client.call_async, requests))

    def responses(futures):
        eventually(lambda: all(future.done() for future in futures))
        return [future.result() for future in futures]

    assert all(response.success for response in responses(burst(100)))
    in_flight = burst(500)
    assert agent.transition("manager", "deactivate", "cleanup")
    answers = responses([*in_flight, *burst(1)])
    assert all(r.success or "not active" in r.message for r in answers) and not answers[-1].success
    assert agent.transition("manager", "configure", "activate")
    assert responses(burst(1))[0].success
    in_flight = burst(500)
    eventually(in_flight[100].done)
    assert agent.stop() == 0


def test_a_second_agent_in_the_namespace_is_refused_and_the_first_goes_on(start, probe, tmp_path):
    first, camera = start(use_composition="true", **EAGER), probe.camera(TOPIC)
    gear = discover(first, camera).class_id

    second = start(namespace=first.namespace[1:], state=tmp_path / "second.db")

    assert second.finish() == 2
    assert f"runs in the namespace {first.namespace}" in second.log
    assert not (tmp_path / "second.db").exists()
    assert first.show(camera, picture("gear", 900)).labels[0].class_id == gear


def test_a_node_that_hangs_is_restarted(start, probe):
    agent, camera = start(use_composition="true", **EAGER), probe.camera(TOPIC)
    gear, frozen = discover(agent, camera).class_id, agent.pid("agent")

    os.kill(frozen, signal.SIGSTOP)

    eventually(lambda: not is_alive(frozen))
    eventually(lambda: agent.show(camera, picture("gear", 900)).labels[0].class_id == gear)
    assert agent.log.count("hangs, and is killed") == 1


@pytest.mark.parametrize("library", ["pydantic_core", "numpy", "scipy"])
@pytest.mark.parametrize("is_launched", [False, True])
def test_ctrl_c_before_the_nodes_start_is_a_quiet_exit(profile, library, is_launched):
    command = [sys.executable, executable_path("supervisor")] if is_launched else [OWL, "run"]
    process = subprocess.Popen([*command, f"profile:={profile.folder}"], stderr=subprocess.PIPE)
    maps = Path(f"/proc/{process.pid}/maps")
    eventually(lambda: f"/{library}/" in maps.read_text() or children_of(process.pid))

    process.send_signal(signal.SIGINT)

    assert process.communicate(timeout=60)[1] == b""
    assert process.returncode in (0, 130)
