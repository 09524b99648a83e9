import pytest
from timm.data import ImageNetInfo

from owl_ros.errors import SettingError
from owl_ros.vision.text import words


def test_every_thing_is_one_of_imagenets_names():
    names = {
        name.lower()
        for info in map(ImageNetInfo, ("imagenet-1k", "imagenet-22k"))
        for line in info.label_descriptions()
        for name in line.split(", ")
    }
    assert {word.lower() for entry in words.THINGS for word in entry} - names == set()


@pytest.mark.parametrize(
    "content", ["cog\nflange nut\n", "\ufeffcog\r\n\r\n flange nut ", '"cog";flange nut,cog']
)
def test_a_vocabulary_is_read_however_it_was_saved(tmp_path, content):
    (tmp_path / "words").write_text(content, "utf-8")
    assert words.read_vocabulary(str(tmp_path / "words")) == (("cog",), ("flange nut",))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\n\n", "has 0 names"),
        ("cog".encode("utf-16"), "UTF-8"),
        ("\n".join(map(str, range(2001))).encode(), "1 to 2000"),
    ],
    ids=["empty", "utf-16", "long"],
)
def test_a_bad_vocabulary_is_refused(tmp_path, content, cause):
    (tmp_path / "words").write_bytes(content)
    with pytest.raises(SettingError, match=cause):
        words.read_vocabulary(str(tmp_path / "words"))
