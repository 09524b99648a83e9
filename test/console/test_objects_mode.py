"""The console of a live agent in objects mode: its boxes, its class list and its map."""

import re

import pytest
from playwright.sync_api import expect
from sensor_msgs.msg import CameraInfo
from tf2_msgs.msg import TFMessage

from owl_ros.nodes.topics import latched
from support import room
from support.ros import eventually
from support.stage import CLASSES, calibration, depth

# The cup stands before the table, so its box lies inside the table's.
PROPS = {
    "table": room.Prop(0.5, y=2.4, side=1.2),
    "cup": room.Prop(0.4),
    "gear": room.Prop(-0.8, z=1.4),
    "key": room.Prop(-0.8, z=0.6),
}


@pytest.fixture(scope="module")
def shared_robot(start_robot, calibrated_profile):
    settings = {"key_frames": "false", "masks": "true", **room.SETTINGS}
    with start_robot(profile=calibrated_profile.folder, **settings) as robot:
        robot.probe.camera("/camera_info", CameraInfo, latched()).publish(calibration())
        depths, tf = robot.probe.camera("/depth"), robot.probe.camera("/tf", TFMessage)

        def room_with(*names):
            view = room.View(0, {name: PROPS[name] for name in names})
            pixels, millimetres = room.render(view)

            def scene(_, stamp):
                tf.publish(room.serialised([room.pose(view, stamp / 1e9)]))
                depths.publish(depth(millimetres / 1000, stamp))
                return pixels

            return scene

        robot.room_with = room_with
        yield robot


@pytest.fixture
def robot(shared_robot):
    """It has learned the gear and the key, and has no name for either."""
    shared_robot.scene = shared_robot.room_with(*PROPS)
    eventually(lambda: len(shared_robot.learned()) == 2)
    shared_robot.admin.enable_learning(False)  # Else a rejected cup gets a class for good.
    yield shared_robot
    while shared_robot.admin.overview().undo:
        shared_robot.admin.undo()


def class_of_gear(robot):
    """The label of the gear, once that has its unnamed class."""

    def labels():
        return [x for x in robot.labels[-1].labels if x.name.startswith("discovered")]

    return eventually(lambda: [x for x in labels() if x.suggested_name == "gear"])[0]


def box(operator, caption):
    return operator.page.locator("#boxes").get_by_role("option", name=caption, exact=True)


def pick(operator, caption):
    """Clicks the middle of a box, and waits for its views."""
    expect(box(operator, caption)).to_be_visible()
    box(operator, caption).click(force=True)  # The click goes through to the stage.
    expect(operator.dialog).to_contain_text("to learn from")


def captions(operator, *expected):
    shown = operator.page.locator("#boxes bdi")
    eventually(lambda: sorted(shown.all_text_contents()) == sorted(expected))


def test_overlapping_boxes_are_picked_by_pointer_and_keyboard_and_filtered_by_kind(robot, visit):
    operator = visit(robot.url)
    page, name = operator.page, operator.dialog.get_by_label("Name", exact=True)
    captions(operator, "table", "cup", "gear?", "key?")
    page.get_by_label("Masks").check()
    expect(page.locator("#masks path:visible")).to_have_count(4)

    pick(operator, "cup")
    expect(name).to_have_value("cup")
    expect(operator.dialog.locator("canvas")).to_be_visible()
    operator.press("table", operator.dialog.locator(".others"))
    expect(name).to_have_value("table")
    operator.press("Go to its card")
    card = page.locator(".card:focus")
    expect(card.locator(".name")).to_have_text("table")
    expect(card.locator("img").first).to_be_visible()
    operator.press("Details", card)
    expect(operator.dialog.locator("h3")).to_contain_text(["In the map", "Found lately"])
    page.keyboard.press("Escape")

    operator.press("Hold the frame")
    robot.scene = robot.room_with("table", "cup", "gear")
    eventually(lambda: len(robot.labels[-1].labels) == 3)
    robot.admin.rename(class_of_gear(robot).class_id, "cog")
    captions(operator, "table", "cup", "cog", "key?")

    page.uncheck("#kinds [value=discovered]")
    captions(operator, "table", "cup")
    for key in ("ArrowRight", "ArrowRight", "Enter"):
        page.press("#stage", key)
    expect(name).to_have_value("cup")


def test_teaching_a_box_merges_no_class_unless_it_is_shown_and_ticked(robot, visit):
    operator, before, gear = visit(robot.url), robot.learned(), class_of_gear(robot)
    row = operator.dialog.locator(".preview .class-row")

    def teach(tick):
        pick(operator, "gear?")
        expect(operator.dialog.get_by_label("Name", exact=True)).to_have_value("gear")
        operator.dialog.get_by_label("Name", exact=True).fill("oak seat")
        expect(row.locator("b")).to_have_text(gear.name)
        expect(row.locator("img").first).to_be_visible()
        expect(row.get_by_role("checkbox")).not_to_be_checked()
        row.get_by_role("checkbox").set_checked(tick)
        operator.confirm()
        captions(operator, "table", "cup", "oak seat", "key?")
        return before.keys() - robot.learned().keys()

    assert not teach(tick=False)
    operator.press("Undo")
    expect(operator.dialog).to_contain_text("oak seat")
    operator.confirm()
    assert teach(tick=True) == {gear.name}


def test_a_name_that_cannot_be_told_from_another_is_warned_of_before_it_is_taught(robot, visit):
    robot.admin.rename(class_of_gear(robot).class_id, "gear")
    operator = visit(robot.url)
    pick(operator, "gear")

    operator.page.keyboard.type("cog\n")

    expect(operator.dialog.locator(".verdict.warning")).to_contain_text("gear")
    expect(operator.dialog.locator("footer .primary")).to_be_enabled()
    assert "cog" not in robot.learned()


def test_a_box_is_corrected_to_a_known_class_or_rejected(robot, visit):
    operator = visit(robot.url)
    pick(operator, "key?")
    operator.dialog.get_by_label("Name", exact=True).fill("ca")
    operator.press("car", operator.dialog)
    expect(operator.dialog.locator(".preview .class-row")).to_be_visible()
    operator.press("Add to “car”")
    captions(operator, "table", "cup", "gear?", "car")

    pick(operator, "cup")
    operator.dialog.get_by_label("Not this").check()
    operator.press("Not “cup”")
    operator.is_told("no longer “cup”")
    expect(box(operator, "cup")).to_have_count(0)


def test_boxes_are_ignored_and_restored_on_a_phone(robot, visit):
    operator, gear = visit(robot.url, phone=True), class_of_gear(robot)
    for caption in ("gear?", "cup"):
        pick(operator, caption)
        assert operator.fits_the_screen()
        operator.dialog.get_by_label("Ignore", exact=True).check()
        operator.confirm()
        expect(box(operator, caption)).to_have_count(0)
    captions(operator, "table", "key?")

    operator.press("Classes")
    # On a phone, a class that arrives later would wait behind a button.
    expect(operator.page.locator("#groups [value=ignored] + span")).to_have_text("2")
    operator.page.check("#groups [value=ignored]")
    expect(operator.page.locator(".card:has(img)")).to_have_count(2)
    assert operator.fits_the_screen()
    operator.press("Restore", operator.card(gear.class_id))
    operator.press("Live")
    captions(operator, "table", "key?", "gear?")
    operator.press("Help")
    expect(operator.dialog).to_contain_text("no longer reported, learned or mapped")


def test_the_class_list_is_edited_one_name_on_a_line(robot, visit):
    operator = visit(robot.url)
    text = operator.dialog.locator("textarea")
    operator.press("Class list")
    expect(text).to_have_value("\n".join(CLASSES))
    operator.confirm("cup\nunknown")
    expect(operator.dialog).to_contain_text("a name that the agent gives by itself")
    expect(text).to_have_value("cup\nunknown")

    text.fill("cup\ntable\n\nkey\ncoat, dresser\n")
    expect(operator.dialog).to_contain_text("Adds “key”, “coat, dresser”. Removes “car”.")
    operator.confirm()

    captions(operator, "table", "cup", "gear?", "key")
    overview = robot.admin.overview()
    assert overview.is_list_saved and "coat, dresser" in overview.class_list


def test_the_map_is_searched_picked_from_and_cleared(robot, visit):
    operator = visit(robot.url)
    page = operator.page
    picked, options = page.locator("#picked"), page.locator("#object-list option")

    def search(text, result):
        page.fill("#search input", text)
        page.press("#search input", "Enter")
        expect(page.locator("#search-result")).to_contain_text(result)
        expect(page.locator("#search input")).to_have_value(text)

    operator.press("Map")
    expect(options.filter(has_text="(in view)")).to_have_count(4)
    canvas = page.locator("canvas")
    size = canvas.bounding_box()
    canvas.click(position={"x": size["width"] * 0.75, "y": size["height"] / 2 - 52})
    expect(picked).to_contain_text("table")
    page.select_option("#object-list", options.filter(has_text="cup").get_attribute("value"))
    expect(picked).to_contain_text(re.compile(r"cup.*0\.[34]\d, 2\.0\d, 1\.0\d m"))
    expect(picked.locator("img")).to_be_visible()
    page.get_by_label("Pan up").click(click_count=4)
    expect(options).to_have_count(2)  # The picked one stays listed.
    canvas.click(position={"x": 5, "y": 5})
    expect(picked).to_be_empty()
    operator.press("Fit")

    search("<img src=x onerror=alert(1)>", "Nothing matches “<img src=x onerror=alert(1)>” well")
    search("long " * 100, "The search failed")
    robot.scene = robot.room_with("table", "gear", "key")
    expect(page.locator("#object-events")).to_contain_text(re.compile(r"cup #\d+ is gone"))
    search("Cup", "Best matches")
    expect(page.locator("#matches button").first).to_have_text("1cupgone · 1.00")
    expect(picked).to_contain_text("gone")
    page.uncheck("#show-gone")
    expect(page.locator("#search-result")).to_contain_text("Nothing matches")

    robot.scene = None
    operator.press("Clear the map")
    expect(operator.dialog).to_contain_text("erased for good")
    operator.confirm()
    operator.is_told("objects, and kept the classes")
    expect(page.locator("#map-facts")).to_contain_text("0 objects")
