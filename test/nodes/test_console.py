"""The console of a live agent, in headless Chromium and over plain HTTP."""

import json
import re
import shutil
import socket
import sqlite3
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from owl_ros.console.app import MAX_BODY
from owl_ros.storage.state import list_classes
from support.ros import PATIENCE, discover, eventually
from support.stage import scene
from support.things import AWKWARD, EAGER, photos, picture

TOPIC = "/camera/image_raw"
TOKEN = "correct-horse-battery"


@pytest.fixture
def console(start, tmp_path):
    def console(**arguments):
        agent = start(console="true", console_port=0, state=tmp_path / "s.db", **EAGER, **arguments)
        agent.url = eventually(lambda: re.search(r"console is at (\S+)", agent.log))[1]
        agent.await_manager()
        return agent

    return console


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])
        page, faults = browser.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        yield page
        assert not faults


def answer(page, text=None):
    if text is not None:
        page.fill("dialog input", text)
    page.click("dialog .primary")


def test_an_operator_renames_merges_teaches_and_forgets(console, probe, page, tmp_path):
    agent, camera = console(), probe.camera(TOPIC)
    page.goto(agent.url)
    for thing in ("gear", "hinge"):
        discover(agent, camera, thing)

    def card(class_id):
        return page.locator(f'.card[data-id="{class_id}"]')

    def told(text):
        expect(page.locator("#toast")).to_contain_text(text)

    def follows(thing, name):
        eventually(lambda: agent.show(camera, picture(thing, 900)).labels[0].name == name)

    expect(card(30000).locator("img").nth(3)).to_be_visible()
    for name in (*AWKWARD, "<img src=x onerror=alert(1)>"):
        card(30000).get_by_text("Rename").click()
        answer(page, name)
        follows("gear", name)
        expect(card(30000).locator(".name")).to_have_text(name)
        expect(page.locator("#in-view bdi")).to_have_text(name)
        expect(page.locator("#events li").first).to_contain_text(f'"{name}"')
    eventually(lambda: agent.show(camera, picture("cup")) and page.is_visible("#view"))
    expect(page.locator("#figures")).to_contain_text("on cpu")

    card(30001).get_by_text("Rename").click()
    answer(page, "CUP")
    told('is called "cup" already')

    for class_id in (30000, 30001):
        card(class_id).locator("input").check()
    page.click("#merge")
    answer(page)
    follows("hinge", name)
    expect(card(30001)).to_have_count(0)

    agent.show(camera, picture("idler"))
    expect(page.locator("#waiting img")).to_have_count(1)
    page.fill("#teach-name", "idler")
    page.click("#teach-view")
    told('Taught class 30002 "idler"')
    follows("idler", "idler")

    page.fill("#teach-name", "zip")
    with page.expect_file_chooser() as chooser:
        page.click("#teach-photos")
    files = [{"name": p.name, "mimeType": "image/png", "buffer": p.data} for p in photos("zip")]
    chooser.value.set_files(files)
    follows("zip", "zip")

    card(30000).locator("input").check()
    with page.expect_download() as download:
        page.click("#export")
    assert [c["name"] for c in json.loads(download.value.path().read_bytes())["classes"]] == [name]

    with closing(sqlite3.connect(tmp_path / "s.db")) as db:
        pixels = db.execute("SELECT thumbnail FROM sightings WHERE class_id = 30000").fetchall()
    card(30000).get_by_text("Forget").click()
    answer(page)
    told("Forgot class 30000")
    contents = b"".join(file.read_bytes() for file in tmp_path.glob("s.db*"))
    assert len(pixels) > 5 and not any(jpeg[-60:] in contents for (jpeg,) in pixels)
    follows("gear", "unknown")

    page.set_input_files("#classes-file", download.value.path())
    follows("gear", name)

    page.get_by_text("Pause learning").click()
    expect(page.locator("#learning")).to_have_text("Resume learning")
    page.get_by_text("Pause all work").click()
    expect(page.locator("#problems")).to_contain_text("all work is paused")

    page.set_viewport_size({"width": 340, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert agent.stop() == 0
    expect(page.locator("#problems")).to_contain_text("cannot be reached")


def fetch(agent, path, headers, body=None):
    """The status and the text."""
    with closing(HTTPConnection(urlsplit(agent.url).netloc, timeout=PATIENCE)) as connection:
        headers = {"Content-Type": "application/x-www-form-urlencoded", **headers}
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        assert not response.getheader("Access-Control-Allow-Origin")
        return response.status, response.read().decode()


def test_only_its_own_page_can_make_it_act(console, probe, tmp_path):
    agent = console(use_composition="true")
    discover(agent, probe.camera(TOPIC))
    own = {"X-Owl-State": agent.classes[0].state_uuid}
    eventually(lambda: own["X-Owl-State"] in fetch(agent, "/api/status", own)[1])
    forget = ("/api/forget", "class_id=30000")

    def status(path, body, headers):
        return fetch(agent, path, headers, body)[0]

    assert agent.url.startswith("http://127.0.0.1:")
    assert status(*forget, {"Origin": "http://other.example"}) == 403
    assert status(*forget, own | {"Host": "localhost.other.example"}) == 403
    assert status("/", None, {"Host": "other.example"}) == 403
    assert status("/api/pictures/30000", None, {}) == 403
    assert status(*forget, {"X-Owl-State": "an older memory"}) == 409
    assert status("/api/forget", f"class_id={2**32 + 30000}", own) == 400
    assert status("/api/forget", "class_id=x", own) == 400
    assert status("/api/import", "", own | {"Content-Length": str(MAX_BODY + 1)}) == 413
    assert list_classes(tmp_path / "s.db")[-1].status == 0
    assert status(*forget, own) == 200


def test_with_a_token_nothing_is_shown_without_it(console, page):
    agent = console(console_token=TOKEN, use_composition="true")
    for header in ({}, {"Authorization": "Bearer é"}):
        assert fetch(agent, "/api/status", {"X-Owl-State": "", **header})[0] == 401

    page.goto(agent.url)
    answer(page, "a guess")
    expect(page.locator("dialog")).to_contain_text("That token is wrong")
    answer(page, TOKEN)

    expect(page.locator("#known")).to_contain_text("6 known classes")
    assert TOKEN not in agent.log


def test_a_port_in_use_is_refused_by_name(start):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        agent = start(console="true", console_port=taken.getsockname()[1], use_composition="true")

        assert agent.finish() == 2

    assert "Choose another console_host or console_port" in agent.log


def test_an_operator_accepts_a_suggested_name_and_teaches_by_clicking_a_box(
    console, probe, page, stage_profile
):
    # The probe has Fast DDS's default buffers, so a busy machine would lose every 640×480 frame.
    settings = {"use_composition": "true", "image_reliability": "reliable"}
    agent, camera = console(profile=stage_profile.folder, **settings), probe.camera(TOPIC)
    page.goto(agent.url)
    props = {"gear": (20, 20, 120, 120), "table": (200, 160, 400, 280), "cup": (240, 200, 80, 80)}

    def names():
        return {label.name for label in agent.show(camera, scene(**props), 10**9 // 2).labels}

    eventually(lambda: "discovered_30000" in names())
    page.get_by_text("Call it “gear”").click()
    eventually(lambda: names() == {"gear", "table", "cup"} and page.is_hidden("#no-view"))
    mask = page.locator("#screen").bounding_box()
    page.mouse.click(mask["x"] + mask["width"] * 280 / 640, mask["y"] + mask["height"] / 2)
    answer(page, "my mug")
    eventually(lambda: names() == {"gear", "table", "my mug"})
