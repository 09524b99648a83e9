"""How soon the console is ready with 1,000 learned classes, and how soon it shows a frozen agent.

    python -m benchmarks.speed.console [--profile NAME]

The manager, the console and Chromium run on the same machine. There is no camera.
"""

import argparse
import os
import shutil
import signal
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from playwright.sync_api import Browser, Error, Page, sync_playwright

from owl_ros.learning.memory.records import Sighting
from owl_ros.nodes.launch.isolation import isolate_dds
from owl_ros.nodes.launch.plan import make_plan
from owl_ros.nodes.launch.supervisor import Supervisor
from owl_ros.pipeline.profiles import open_profile
from owl_ros.storage.profile import Profile
from owl_ros.storage.state import StateFile
from owl_ros.vision.image.pictures import THUMBNAIL_SIDE, jpeg

PORT, ROUNDS = 8378, 10
CLASSES, EXAMPLES = 1000, 10
PHOTO = Path(__file__).parents[2] / "owl_ros/demo/photos/coffee.jpg"  # Thumbnails are cut from it.
SCREENS = {  # Playwright's options, and how many times slower Chromium's CPU is made
    "Desktop": ({"viewport": {"width": 1440, "height": 900}}, 1),
    "Phone": ({"viewport": {"width": 390, "height": 760}, "has_touch": True, "is_mobile": True}, 4),
}
# Whether there are cards on the screen, and each has its pictures
PICTURED = """() => {
    const cards = [...document.querySelectorAll(".card")];
    const shown = cards.filter((card) => card.getBoundingClientRect().top < innerHeight);
    return shown.length && shown.every((card) => card.querySelector("img")?.complete);
}"""


def write_state(path: Path, profile: Profile) -> None:
    rng, pixels, side = np.random.default_rng(0), np.array(Image.open(PHOTO)), THUMBNAIL_SIDE

    def sighting(centre: np.ndarray) -> Sighting:
        top, left = (rng.integers(length - side) for length in pixels.shape[:2])
        embedding = centre + 0.2 * rng.standard_normal(profile.width, np.float32)
        return Sighting(embedding, thumbnail=jpeg(pixels[top : top + side, left : left + side]))

    with closing(StateFile(path, profile)) as state:
        for number, centre in enumerate(rng.standard_normal((CLASSES, profile.width), np.float32)):
            views = [sighting(centre) for _ in range(EXAMPLES)]
            state.memory.create_class(views, name=f"part {number:03}", named=True)
        state.save()


def wait_for(page: Page, condition: str) -> float:
    """Waits until a JavaScript function gives a true value, and returns the time."""
    while not page.evaluate(condition):
        time.sleep(0.01)
    return time.monotonic()


def shows_state(text: str) -> str:
    return f"() => document.querySelector('#state').textContent === '{text}'"


@contextmanager
def new_page(browser: Browser, screen: str) -> Iterator[Page]:
    """A page with an empty cache."""
    options, slowdown = SCREENS[screen]
    with closing(browser.new_page(**options)) as page:
        session = page.context.new_cdp_session(page)
        session.send("Emulation.setCPUThrottlingRate", {"rate": slowdown})
        yield page


def await_console(browser: Browser) -> None:
    with new_page(browser, "Desktop") as page:
        while True:
            try:
                page.goto(f"http://127.0.0.1:{PORT}")
                break
            except Error:
                time.sleep(0.5)
        wait_for(page, PICTURED)


def time_page(page: Page, name: str) -> dict[str, float]:
    started = time.monotonic()
    page.goto(f"http://127.0.0.1:{PORT}", wait_until="commit")
    listed = wait_for(page, "() => Boolean(document.querySelector('.card'))")
    pictured = wait_for(page, PICTURED)
    page.fill("#find-class", name)
    page.locator(".card .name").get_by_text(name).click()
    opened = wait_for(page, "() => Boolean(document.querySelector('dialog .example img'))")
    return {
        "the classes are listed": listed - started,
        "the cards on the screen have their pictures": pictured - started,
        "from typing a name to that class's examples": opened - pictured,
    }


def time_freeze(page: Page, pid: int, state: str) -> float:
    wait_for(page, shows_state("No camera"))
    time.sleep(np.random.default_rng().uniform(1, 2))  # Out of step with the diagnostics
    os.kill(pid, signal.SIGSTOP)
    try:
        started = time.monotonic()
        return wait_for(page, shows_state(state)) - started
    finally:
        os.kill(pid, signal.SIGCONT)


def measure(browser: Browser, pids: dict[str, int]) -> dict[str, list[float]]:
    seconds = defaultdict(list)
    await_console(browser)
    for screen in SCREENS:
        for number in np.random.default_rng(0).integers(CLASSES, size=ROUNDS):
            with new_page(browser, screen) as page:
                for step, taken in time_page(page, f"part {number:03}").items():
                    seconds[f"{screen}: {step}"].append(taken)
    with new_page(browser, "Desktop") as page:
        page.goto(f"http://127.0.0.1:{PORT}")
        for node, state in [("manager", "Not answering"), ("console", "Disconnected")] * ROUNDS:
            step = f"From freezing the {node} to *{state}*"
            seconds[step].append(time_freeze(page, pids[node], state))
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", default="objects")
    profile = open_profile(parser.parse_args().profile)
    isolate_dds()
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        write_state(state := Path(folder, "state.db"), profile)
        arguments = {"role": "manager", "profile": str(profile.folder), "state": str(state)}
        arguments |= {"console": True, "console_port": PORT, "log_level": "error"}
        arguments["max_classes"] = 2 * CLASSES  # At the limit, the page would show a warning.
        with closing(Supervisor(make_plan(arguments), subprocess.DEVNULL)) as agent:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            seconds = measure(browser, agent.pids)
    print("| Step | Median | Longest |\n|---|---|---|")
    for step, times in seconds.items():
        print(f"| {step} | {np.median(times):.2f} s | {max(times):.2f} s |")


if __name__ == "__main__":
    main()
