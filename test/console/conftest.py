"""One browser and one agent for each module, since starting them takes longer than most tests."""

import os
import re
import shutil
import threading
from contextlib import ExitStack, contextmanager
from itertools import count

import pytest
from playwright.sync_api import expect, sync_playwright

from owl_ros.learning import Kind
from owl_ros.learning.memory.records import Status
from owl_ros.nodes.clients.class_admin import connect
from owl_ros.pipeline.admin.requests import TeachRequest, ViewSource
from support.ros import PATIENCE, Probe, RunningAgent, eventually, image
from support.things import photos

_PHONE = {"viewport": {"width": 340, "height": 640}, "has_touch": True, "is_mobile": True}
_numbers = count()


class Robot(RunningAgent):
    """An agent with a console, and a camera that films `scene` ten times a second.

    Attributes:
        scene: Gives the pixels for a frame's number and stamp. With None, the camera is off.
    """

    def __init__(self, stack, folder, **arguments):
        self.probe, self.state, self.scene = Probe(), folder / "state.db", None
        stack.callback(self.probe.close)
        environment = os.environ | {"ROS_HOME": str(folder / "ros")}
        arguments = {"console": "true", "console_port": 0, "state": self.state, **arguments}
        # The probe has Fast DDS's default buffers, so a busy machine would lose large frames.
        arguments |= {"namespace": f"console{next(_numbers)}", "image_reliability": "reliable"}
        super().__init__(self.probe, folder / "log", environment=environment, **arguments)
        stack.callback(lambda: (print(self.log), self.stop()))
        self.url = eventually(lambda: re.search(r"console is at (\S+)", self.log))[1]
        eventually(lambda: self.classes)
        self.admin = stack.enter_context(connect(self.namespace))
        camera = self.probe.camera(arguments.get("image_topic", "/camera/image_raw"))
        thread = threading.Thread(target=self._film, args=(camera, stop := threading.Event()))
        thread.start()
        stack.callback(lambda: (stop.set(), thread.join()))

    def _film(self, camera, stop):
        for number in count(1):
            if stop.wait(0.1):
                return
            if scene := self.scene:
                stamp = number * 250_000_000
                camera.publish(image(scene(number, stamp), stamp))

    def sees(self, *names):
        """Waits until a new frame's labels have exactly these names."""
        first = len(self.labels)
        eventually(
            lambda: (
                len(self.labels) > first
                and sorted(label.name for label in self.labels[-1].labels) == sorted(names)
            )
        )

    def teach(self, thing, name=None):
        """Teaches a toy thing from photos, without the page. Gives its class id."""
        teaching = TeachRequest(name or thing, ViewSource(photos(thing)))
        return self.admin.teach(teaching).class_ids[0]

    def learned(self):
        """The ids of the active discovered classes, by name."""
        records = (r for r in self.admin.classes() if r.status is Status.ACTIVE)
        return {r.name: r.class_id for r in records if r.kind is Kind.DISCOVERED}

    def reset(self, scene):
        """Forgets all that an earlier test has taught."""
        self.scene = scene
        self.admin.enable(True)
        for class_id in self.learned().values():
            self.admin.forget(class_id)


class Operator:
    """A page of the console, and the steps that many tests take on it."""

    def __init__(self, page):
        self.page, self.dialog = page, page.locator("dialog[open]").last

    def card(self, class_id):
        return self.page.locator(f'.card[data-id="{class_id}"]')

    def press(self, label, within=None):
        (within or self.page).get_by_role("button", name=label, exact=True).click()

    def confirm(self, text=None):
        """Types any text into the topmost dialog, and presses its main button."""
        if text is not None:
            self.dialog.locator("input:not([type=radio], [type=checkbox]), textarea").fill(text)
        self.dialog.locator("footer .primary").click()

    def is_told(self, text):
        expect(self.page.locator("#toast")).to_contain_text(text)

    def sees_state(self, text):
        expect(self.page.locator("#state")).to_have_text(text)
        expect(self.page.locator("#state")).to_be_in_viewport()

    def fits_the_screen(self):
        """Whether nothing has to be scrolled sideways."""
        parts = "html, header, #live, .pane, .scroll, dialog .body"
        return self.page.locator(parts).evaluate_all(
            "parts => parts.every(part => part.scrollWidth <= part.clientWidth)"
        )


@pytest.fixture(scope="module")
def start_robot(tmp_path_factory):
    """Gives a context manager that runs a `Robot` with these launch arguments."""

    @contextmanager
    def start_robot(**arguments):
        with ExitStack() as stack:
            yield Robot(stack, tmp_path_factory.mktemp("robot"), **arguments)

    return start_robot


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def visit(browser):
    """Opens a console, and gives its `Operator`. A script's error or alert fails the test."""
    pages, faults = [], []

    def visit(url, phone=False):
        pages.append(page := browser.new_page(**_PHONE if phone else {}))
        page.set_default_timeout(1000 * PATIENCE)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.goto(url)
        return Operator(page)

    yield visit
    for page in pages:
        page.close()
    assert not faults
