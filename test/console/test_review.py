"""The console without a live camera: after a replay, and on a stopped agent's state file."""

import re
import shutil
import signal
import subprocess
from contextlib import closing, contextmanager

import numpy as np
from playwright.sync_api import expect

from owl_ros.learning.memory.records import Sighting
from owl_ros.storage.profile import Profile
from owl_ros.storage.state import StateFile, list_classes, read_map
from support import room
from support.command import OWL, owl
from support.ros import PATIENCE, eventually
from support.things import WIDTH


@contextmanager
def owl_console(state):
    """Runs `owl console`, and gives its URL."""
    log = state.with_suffix(".log")
    with log.open("w") as file:
        command = [OWL, "console", "--state", state, "--port", "0"]
        process = subprocess.Popen(command, stdout=file, stderr=file)
    try:
        eventually(lambda: "console is at" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        yield re.search(r"console is at (\S+)", log.read_text())[1]
    finally:
        process.send_signal(signal.SIGINT)
        code = process.wait(PATIENCE)
    assert code == 0 and "Traceback" not in log.read_text(), log.read_text()


def test_a_replays_results_are_edited_when_it_has_ended_and_when_the_agent_has_stopped(
    start_robot, stage_profile, visit, tmp_path
):
    props = {"cup": room.Prop(-0.6), "gear": room.Prop(0.6)}
    settings = {"classes": "cup,key", "lock_step": "true", "rate": 4, **room.SETTINGS}
    bag = room.write(tmp_path / "bag", room.pan(props, count=20))
    with start_robot(profile=stage_profile.folder, source=bag, **settings) as robot:
        operator = visit(robot.url)
        operator.sees_state("The replay has ended")
        operator.press("Accept")
        operator.is_told("Renamed to “gear”")
        assert "Replayed 20 frames" in robot.log
        assert "is in use" in owl("console", "--state", robot.state, code=2).stderr
        operator.sees_state("The replay has ended")
        assert robot.stop() == 0
    classes, objects = list_classes(robot.state), read_map(robot.state).objects.keys()

    with owl_console(robot.state) as url:
        operator = visit(url)
        operator.sees_state("No camera")
        expect(operator.page.locator(".card:has(img) .name")).to_have_text(["gear", "cup"])
        expect(operator.page.locator("#live")).to_be_hidden()
        assert list_classes(robot.state) == classes
        operator.press("Undo")
        operator.confirm()
        expect(operator.page.locator(".card .name").first).to_have_text("gear?")
        operator.press("Map")
        expect(operator.page.locator("#map-facts")).to_contain_text("2 objects")

    assert not list_classes(robot.state)[-1].named
    assert read_map(robot.state).objects.keys() == objects


def test_a_state_whose_profile_is_elsewhere_is_refused_with_the_way_out(profile, tmp_path):
    copy = Profile.load(shutil.copytree(profile.folder, tmp_path / "profile"))
    with closing(StateFile(tmp_path / "state.db", copy)) as state:
        state.save()
    shutil.rmtree(copy.folder)

    assert "as --profile" in owl("console", "--state", tmp_path / "state.db", code=2).stderr


def test_any_of_a_thousand_classes_is_two_actions_away_on_a_phone(profile, visit, tmp_path):
    rng = np.random.default_rng(0)
    with closing(StateFile(tmp_path / "state.db", profile)) as state:
        for number, embedding in enumerate(rng.standard_normal((1000, WIDTH), np.float32)):
            fields = {"name": f"part {number}", "named": True, "sightings": 2000 - number}
            state.memory.create_class([Sighting(embedding)], **fields)
        state.save()

    with owl_console(tmp_path / "state.db") as url:
        operator = visit(url, phone=True)
        page, names = operator.page, operator.page.locator(".card .name")
        expect(names.first).to_have_text("part 999")
        made = names.count()
        names.last.scroll_into_view_if_needed()
        expect(names).to_have_count(2 * made)
        page.check("#groups [value=learned]")
        for order in ("By name", "Most seen"):
            page.select_option("#sort", label=order)
            expect(names.nth(2)).to_have_text("part 2")

        for text, name in (("Part 7", "part 7"), ("30512", "part 512"), ("eas", "easel")):
            page.fill("#find-class", text)
            expect(names.first).to_be_in_viewport()
            names.first.click()
            expect(operator.dialog.locator("h2")).to_have_text(name)
            operator.press("Close")
        assert operator.fits_the_screen()
