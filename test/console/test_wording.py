import pytest

from owl_ros.console.wording import for_page


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("all work is paused. `owl classes resume --all` lets it go on.", "all work is paused."),
        ("there is no map. Start it with map_frame:=. Then look.", "there is no map. Then look."),
        ("it is not from `owl classes export`: bad", "it was not made by Export: bad"),
        ("it is too dark (min_sharpness)", "it is too dark"),
        ('taken. It is "a. `b` (min_sharpness)".', 'taken. It is "a. `b` (min_sharpness)".'),
        ("", ""),
    ],
)
def test_a_message_loses_its_commands_and_keeps_a_users_text(message, shown):
    assert for_page(message) == shown
