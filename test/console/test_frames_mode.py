"""The console of a live agent in frames mode: its classes, its teaching and its connection."""

import json
import os
import re
import signal
import socket
import sqlite3
import threading
from contextlib import closing, contextmanager, suppress
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from support.ros import eventually
from support.things import AWKWARD, EAGER, photos, picture

STALE = re.compile("stale")


def showing(thing):
    return lambda number, _: picture(thing, 100 + number)


@pytest.fixture(scope="module")
def shared_robot(start_robot, profile):
    with start_robot(profile=profile.folder, **EAGER) as robot:
        robot.await_manager()
        yield robot


@pytest.fixture
def robot(shared_robot):
    shared_robot.reset(showing("cup"))
    shared_robot.sees("cup")
    return shared_robot


def test_a_discovered_class_is_renamed_and_the_name_stays_text(robot, visit):
    operator, robot.scene = visit(robot.url), showing("gear")
    page, [class_id] = operator.page, eventually(robot.learned).values()
    card = operator.card(class_id)
    expect(card.locator("img").nth(3)).to_be_visible()
    page.check("#unnamed")
    expect(page.locator(".card")).to_have_count(1)
    page.uncheck("#unnamed")

    operator.press("Rename", card)
    operator.confirm("CUP")
    expect(operator.dialog).to_contain_text('is called "cup" already')
    expect(operator.dialog.get_by_label("Name")).to_have_value("CUP")
    operator.press("Cancel")
    for name in (AWKWARD[-1], "<img src=x onerror=alert(1)>"):
        operator.press("Rename", card)
        operator.confirm(name)
        robot.sees(name)
        expect(card.locator(".name")).to_have_text(name)
        expect(page.locator("#in-view bdi")).to_have_text(name)
    operator.press("Activity")
    expect(page.locator("#events li").first).to_contain_text(f'"{name}"')

    page.click("#in-view button")
    expect(card).to_be_focused()
    operator.press("Undo")
    expect(operator.dialog.locator(".class-row")).to_contain_text(name)
    operator.confirm()
    robot.sees(AWKWARD[-1])


def test_the_view_that_was_shown_is_taught_although_the_camera_has_moved_on(robot, visit):
    robot.admin.enable_learning(False)
    operator, robot.scene = visit(robot.url), showing("idler")
    expect(operator.page.locator("#in-view")).to_contain_text("unknown")
    operator.press("Teach this view")
    expect(operator.dialog).to_contain_text("1 view to learn from")
    robot.scene = showing("bolt")
    robot.sees("bolt")

    operator.confirm("pulley")

    operator.is_told("Taught “pulley”")
    robot.sees("bolt")
    robot.scene = showing("idler")
    robot.sees("pulley")
    operator.sees_state("Learning is paused")
    operator.press("Resume learning")
    operator.sees_state("Live")


def test_nothing_is_taught_while_paused_or_without_a_camera(robot, visit):
    operator = visit(robot.url, phone=True)
    operator.press("Pause all work")
    operator.sees_state("Paused")
    expect(operator.page.locator("#screen")).to_have_class(STALE)
    operator.press("Teach this view")
    operator.is_told("no current view to teach: paused")
    assert "`" not in operator.page.text_content("#status")

    robot.scene = None
    operator.press("Resume all work")
    operator.sees_state("No frames")
    operator.press("Teach this track")
    operator.is_told("no current view to teach: no frames")
    assert not robot.learned()
    assert operator.fits_the_screen()


def test_photos_are_taught_and_one_example_is_enlarged_and_removed(robot, visit):
    operator = visit(robot.url)
    files = [{"name": p.name, "mimeType": "image/png", "buffer": p.data} for p in photos("zip")]
    expect(operator.page.locator(".card").first).to_be_visible()
    with operator.page.expect_file_chooser() as chooser:
        operator.press("Teach from photos")
    chooser.value.set_files(files)
    expect(operator.dialog.locator(".captured img")).to_have_count(5)
    operator.confirm("zip")
    class_id = eventually(robot.learned)["zip"]

    operator.page.fill("#find-class", "zip")
    operator.press("zip", operator.card(class_id))
    expect(operator.dialog.locator("h3")).to_have_text("Taught 5")
    operator.dialog.get_by_label("Enlarge the picture").nth(1).click()
    expect(operator.dialog).to_contain_text("2 of 5")
    assert operator.dialog.locator("img").bounding_box()["height"] > 300
    operator.page.keyboard.press("Escape")
    first, *rest = (each.example_id for each in robot.admin.examples(class_id).examples)
    operator.dialog.get_by_label("Remove this example").first.dblclick()

    expect(operator.dialog.locator("h3")).to_have_text("Taught 4")
    assert [each.example_id for each in robot.admin.examples(class_id).examples] == rest != [first]


def test_a_merge_shows_each_class_and_leaves_out_one_that_was_exported(robot, visit):
    gear, hinge, idler = map(robot.teach, ("gear", "hinge", "idler"))
    operator = visit(robot.url)
    operator.card(gear).get_by_role("checkbox").check()
    with operator.page.expect_download() as download:
        operator.press("Export")
    exported = json.loads(download.value.path().read_bytes())
    assert [each["name"] for each in exported["classes"]] == ["gear"]

    for class_id in (hinge, idler):
        operator.card(class_id).get_by_role("checkbox").check()
    operator.press("Merge")
    rows = operator.dialog.locator(".class-row")
    expect(rows.locator("b")).to_have_text(["idler", "hinge"])
    for row in rows.all():
        expect(row.locator("img")).to_have_count(4)
    rows.last.get_by_role("radio").check()
    operator.confirm()
    operator.is_told("Merged into “hinge”")
    assert robot.learned() == {"gear": gear, "hinge": hinge}

    robot.admin.forget(gear)
    operator.page.set_input_files("#classes-file", download.value.path())
    operator.is_told("Imported 1 class")
    assert robot.learned().keys() == {"gear", "hinge"}


def test_no_card_moves_under_the_pointer_and_a_double_click_acts_once(robot, visit):
    gear = robot.teach("gear")
    operator = visit(robot.url)
    page, posts = operator.page, []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    forget = operator.card(gear).get_by_role("button", name="Forget")
    forget.hover()
    place = forget.bounding_box()
    with closing(sqlite3.connect(robot.state)) as db:
        pixels = db.execute("SELECT thumbnail FROM sightings WHERE class_id = ?", [gear]).fetchall()

    hinge = robot.teach("hinge")
    expect(page.locator("#update")).to_have_text("Show 1 new")
    assert forget.bounding_box() == place
    page.mouse.dblclick(place["x"] + 5, place["y"] + 5)
    expect(page.locator("dialog")).to_have_count(1)
    expect(operator.dialog).to_contain_text(re.compile("Forget “gear”.*for good"))
    expect(operator.dialog.locator("img")).to_have_count(4)
    operator.dialog.locator("footer .primary").dblclick()
    operator.is_told("Forgot “gear”")
    expect(page.locator("#undo")).to_be_disabled()
    expect(operator.card(gear).locator("img")).to_have_count(0)
    page.dblclick("#learning", delay=300)
    operator.press("Resume learning")
    operator.is_told("Learning goes on")

    assert [url.rpartition("/")[2] for url in posts] == ["forget", *["enable_learning"] * 2]
    expect(operator.card(hinge)).to_be_visible()
    contents = b"".join(file.read_bytes() for file in robot.state.parent.glob("state.db*"))
    assert len(pixels) == 5 and not any(jpeg[-60:] in contents for (jpeg,) in pixels)


@contextmanager
def link_to(url):
    """A TCP relay to a server. Gives its URL, and an event without which it passes nothing on."""
    is_up, sockets, server = threading.Event(), [], urlsplit(url)

    def copy(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                is_up.wait()
                sink.sendall(data)

    def accept():
        with suppress(OSError):
            while True:
                pair = (
                    listener.accept()[0],
                    socket.create_connection((server.hostname, server.port)),
                )
                sockets.extend(pair)
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=copy, args=ends, daemon=True).start()

    sockets.append(listener := socket.create_server(("127.0.0.1", 0)))
    threading.Thread(target=accept, daemon=True).start()
    is_up.set()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", is_up
    finally:
        is_up.set()
        for each in sockets:
            with suppress(OSError), each:
                each.shutdown(socket.SHUT_RDWR)


def test_a_connection_that_hangs_is_shown_and_what_was_typed_is_kept(robot, visit):
    gear = robot.teach("gear")
    with link_to(robot.url) as (url, is_up):
        operator = visit(url)
        operator.sees_state("Live")
        operator.press("Rename", operator.card(gear))

        is_up.clear()
        operator.sees_state("Disconnected")
        expect(operator.page.locator("#screen")).to_have_class(STALE)
        operator.confirm("cog")
        expect(operator.dialog).to_contain_text("cannot be reached. Nothing was sent")

        is_up.set()
        operator.sees_state("Live")
        operator.confirm()
        operator.is_told("Renamed to “cog”")


@contextmanager
def frozen(pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def test_a_frozen_agent_is_shown_with_or_without_its_console(robot, visit):
    gear = robot.teach("gear")
    operator = visit(robot.url)
    screen = operator.page.locator("#screen")
    nodes = [robot.pid(node) for node in ("extractor", "classifier", "manager")]
    operator.sees_state("Live")
    operator.press("Rename", operator.card(gear))

    with frozen(nodes):
        operator.confirm("cog")
        expect(operator.dialog.locator(".progress")).to_contain_text(re.compile(r"Saving… \d+ s"))
        operator.sees_state("Not answering")
        expect(screen).to_have_class(STALE)
    operator.is_told("Renamed to “cog”")
    operator.sees_state("Live")
    expect(screen).not_to_have_class(STALE)

    with frozen(robot.children()):
        operator.sees_state("Disconnected")
        expect(screen).to_have_class(STALE)
    operator.sees_state("Live")
