"""Who may use the console: over plain HTTP, and with a token in Chromium."""

import json
import socket
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

from playwright.sync_api import expect

from owl_ros.console.app import MAX_BODY
from support.ros import PATIENCE, eventually

TOKEN = "correct-horse-battery"
NO_CAMERA = {"role": "manager", "use_composition": "true"}


def fetch(robot, path, headers, fields=None):
    """The status and the text."""
    body = None if fields is None else urlencode({"fields": json.dumps(fields)})
    with closing(HTTPConnection(urlsplit(robot.url).netloc, timeout=PATIENCE)) as connection:
        headers = {"Content-Type": "application/x-www-form-urlencoded", **headers}
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        assert not response.getheader("Access-Control-Allow-Origin")
        return response.status, response.read().decode()


def test_only_its_own_page_can_make_it_act(start_robot, profile):
    with start_robot(profile=profile.folder, **NO_CAMERA) as robot:
        class_id = robot.teach("gear")
        own = {"X-Owl-State": robot.classes[0].state_uuid}
        eventually(lambda: own["X-Owl-State"] in fetch(robot, "/api/status", own)[1])
        forget = ("/api/forget", {"class_id": class_id})

        def status(path, fields, headers):
            return fetch(robot, path, headers, fields)[0]

        assert robot.url.startswith("http://127.0.0.1:")
        assert status(*forget, {"Origin": "http://other.example"}) == 403
        assert status(*forget, own | {"Host": "localhost.other.example"}) == 403
        assert status("/", None, {"Host": "other.example"}) == 403
        for path in ("view", "classes/30000", "classes/30000/pictures", "objects", "find?text=a"):
            assert status(f"/api/{path}", None, {}) == 403
        assert "there is no object map" in fetch(robot, "/api/find?text=cup", own)[1]
        assert status("/api/clear_objects", {}, {"X-Owl-State": "an older memory"}) == 409
        assert status(*forget, {"X-Owl-State": "an older memory"}) == 409
        assert status("/api/forget", {"class_id": 2**32 + class_id}, own) == 400
        assert status("/api/forget", {"class_id": "x"}, own) == 400
        assert status("/api/import", {}, own | {"Content-Length": str(MAX_BODY + 1)}) == 413
        assert robot.learned() == {"gear": class_id}
        assert status(*forget, own) == 200


def test_with_a_token_nothing_is_shown_without_it(start_robot, profile, visit):
    with start_robot(profile=profile.folder, console_token=TOKEN, **NO_CAMERA) as robot:
        for header in ({}, {"Authorization": "Bearer é"}):
            assert fetch(robot, "/api/status", {"X-Owl-State": "", **header})[0] == 401

        operator = visit(robot.url)
        operator.confirm("a guess")
        expect(operator.dialog).to_contain_text("That token is wrong")
        operator.confirm(TOKEN)

        expect(operator.page.locator("#groups")).to_contain_text("Known 6")
        assert TOKEN not in robot.log


def test_a_port_in_use_is_refused_by_name(start):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        agent = start(console="true", console_port=taken.getsockname()[1], **NO_CAMERA)

        assert agent.finish() == 2

    assert "Choose another console_host or console_port" in agent.log
