"""The time from a click in the console to the first label that shows the change.

    python -m benchmarks.speed.reaction PICTURE [NAME:=VALUE ...]

The picture is replayed at 30 Hz, and Chromium runs on the same machine.
"""

import argparse
import shutil
import threading
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import Page, sync_playwright

from owl_ros.msg import LabelArray
from owl_ros.nodes.clients.listener import run_and_listen
from owl_ros.nodes.launch.isolation import isolate_dds

PORT, ROUNDS = 8378, 10
OTHER = Path(__file__).parents[2] / "owl_ros/demo/photos/grass.jpg"  # To merge with


def listen(arguments: dict, names: list[str], stop: threading.Event) -> None:
    with closing(run_and_listen(arguments)) as messages:
        for message in messages:
            if isinstance(message, LabelArray):
                names.append(message.labels[0].name)
            if stop.is_set():
                return


def operate(page: Page, names: list[str]) -> dict[str, list[float]]:
    seconds = defaultdict(list)

    def click(action, button, shows):
        started = time.monotonic()
        page.click(button, force=True)
        while not shows(names[-1]):
            page.wait_for_timeout(5)
        seconds[action].append(time.monotonic() - started)

    def name_it(name):
        page.fill("dialog [aria-label=Name]", name)
        page.wait_for_selector("dialog .preview :is(p, h3)")

    def on_card(name, control):
        page.mouse.move(0, 0)  # The list holds still under the pointer.
        page.click(f".card:not(.ended):has(.name:text-is('{name}')) {control}")

    def confirm(action, shows):
        click(action, "dialog footer .primary", shows)
        page.wait_for_selector("dialog", state="detached")

    for _ in range(ROUNDS):
        with page.expect_file_chooser() as chooser:
            page.click("#teach-photos")
        chooser.value.set_files(OTHER)
        name_it("other")
        page.click("dialog footer .primary")
        page.wait_for_selector("dialog", state="detached")
        page.click("#teach-view")
        name_it("taught")
        confirm("teach", lambda name: name == "taught")
        on_card("taught", ".rename")
        page.fill("dialog input", "renamed")
        confirm("rename", lambda name: name == "renamed")
        on_card("renamed", "input")
        on_card("other", "input")
        page.click("#merge")
        page.check("dialog label:has-text('other') input")
        confirm("merge", lambda name: name == "other")
        on_card("other", ".forget")
        confirm("forget", lambda name: name != "other")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture")
    parser.add_argument("arguments", nargs="*", metavar="NAME:=VALUE")
    options = parser.parse_args()
    isolate_dds()
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        arguments = dict(text.split(":=") for text in options.arguments)
        arguments |= {"source": options.picture, "loop": True, "state": f"{folder}/state.db"}
        arguments |= {"console": True, "console_port": PORT, "log_level": "error"}
        names, stop = [], threading.Event()
        thread = threading.Thread(target=listen, args=(arguments, names, stop))
        thread.start()
        try:
            while not names and thread.is_alive():
                time.sleep(0.1)
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(f"http://127.0.0.1:{PORT}")
            page.wait_for_selector("#screen:not(.stale)")
            seconds = operate(page, names)
        finally:
            stop.set()
            thread.join()
    print("| Action | Median | Longest |\n|---|---|---|")
    for action, times in seconds.items():
        print(f"| {action} | {np.median(times):.2f} s | {max(times):.2f} s |")


if __name__ == "__main__":
    main()
