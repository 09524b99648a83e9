"""Hosts in network namespaces of their own, on one switch, with no route out."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

from owl_ros.nodes.launch.dds import dds_environment
from support.command import OWL, assignments

_TOOLS = ("unshare", "nsenter", "ip", "nft")
_LOSS = """
flush ruleset
table ip weather {{
    chain arriving {{
        type filter hook prerouting priority -450;
        iifname "eth0" numgen random mod 100 >= {kept} drop
    }}
}}
"""


def unavailable():
    """Why this machine cannot have such hosts, if it cannot."""
    if missing := [tool for tool in _TOOLS if not shutil.which(tool)]:
        return f"`{missing[0]}` is not installed"
    script = "ip link add name s type bridge && ip link add name a type veth && nft -f -"
    trial = subprocess.run(
        ["unshare", "--net", "--mount", "sh", "-c", script],
        input=_LOSS.format(kept=50),
        capture_output=True,
        text=True,
    )
    return trial.stderr.strip() if trial.returncode else ""


class Host:
    """It has its own shared memory too, or DDS would go round the network."""

    def __init__(self):
        script = "mount -t tmpfs tmpfs /dev/shm && ip link set lo up && echo up && exec cat"
        command = ["unshare", "--net", "--mount", "sh", "-c", script]
        self._holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout.readline() == b"up\n"
        self.pid = self._holder.pid
        self._enter = ["nsenter", "--target", str(self.pid), "--net", "--mount"]
        self._processes = []

    def run(self, script, **options):
        subprocess.run([*self._enter, "sh", "-ec", script], check=True, **options)

    def start(self, *command, environment=(), **options):
        """DDS may use the subnet here, and only here."""
        values = {**os.environ, "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}
        values.pop("ROS_LOCALHOST_ONLY", None)
        values.update(environment)
        self._processes.append(
            subprocess.Popen([*self._enter, *map(str, command)], env=values, **options)
        )
        return self._processes[-1]

    def agent(self, folder, **arguments):
        folder.mkdir(parents=True)
        with (folder / "log").open("w") as log:
            home = {"ROS_HOME": str(folder)}
            return self.start(OWL, "run", *assignments(arguments), environment=home, stderr=log)

    def lose(self, percent):
        """Of the packets that arrive, each fragment by itself."""
        rules = _LOSS.format(kept=100 - percent) if percent else "flush ruleset"
        self.run("nft -f -", input=rules, text=True)

    def traffic(self):
        """Bytes received and sent."""
        lines = Path(f"/proc/{self.pid}/net/dev").read_text().splitlines()
        [counts] = [line.split(":")[1].split() for line in lines if "eth0:" in line]
        return int(counts[0]), int(counts[8])

    def close(self):
        for process in self._processes:
            process.terminate()
        for process in self._processes:
            process.wait()
        self._holder.communicate()


class Network:
    def __init__(self):
        self._switch, self._hosts = Host(), []
        self._switch.run("ip link add name switch type bridge; ip link set switch up")

    def add(self):
        self._hosts.append(host := Host())
        port = f"port{len(self._hosts)}"
        self._switch.run(
            f"ip link add name {port} type veth peer name eth0 netns {host.pid};"
            f"ip link set {port} master switch up"
        )
        host.run(
            f"ip address add 10.77.0.{len(self._hosts)}/24 dev eth0; ip link set eth0 up;"
            "ip route add 224.0.0.0/4 dev eth0"
        )
        return host

    def plug(self, host, on):
        """Out of range: its link stays up, and nothing passes either way."""
        place = "master switch" if on else "nomaster"
        self._switch.run(f"ip link set port{self._hosts.index(host) + 1} {place}")

    def close(self):
        for host in (*self._hosts, self._switch):
            host.close()


class Witness:
    """A camera and a behaviour on one robot. `seen` fills with what `support.witness` prints."""

    def __init__(self, host, namespace):
        self.seen = []
        script = Path(__file__).with_name("witness.py")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._process = host.start(
            sys.executable, script, namespace, environment=dds_environment(), **pipes
        )
        threading.Thread(target=self._read, daemon=True).start()

    def show(self, picture):
        print(picture, file=self._process.stdin, flush=True)

    def label(self, picture):
        """The newest, if it is of this picture."""
        return self.seen[-1] if self.seen and self.seen[-1]["picture"] == str(picture) else {}

    def _read(self):
        for line in self._process.stdout:
            self.seen.append({**json.loads(line), "at": time.monotonic()})
