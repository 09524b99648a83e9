import io
import json

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from owl_ros import documents
from owl_ros.documents import SMALL

READERS = {
    "json": documents.read_json,
    "yaml": documents.read_yaml,
    "xml": lambda path: documents.read_xml(path, SMALL),
    "text": documents.read_lines,
}
LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(25))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(40))
TEXTS = st.text('ab"\\[]{},', max_size=40)


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        *((kind, " " * 1_000_001, "limit of 1 MB") for kind in READERS),
        ("json", "[" * 40_000, "nested more than 32"),
        ("json", "[" + "{}," * 20_000 + "{}]", "50,000 brackets"),
        ("yaml", "- " * 40_000, "nested more than 32"),
        ("yaml", "&a [*a]", "nested more than 32"),
        ("yaml", CHAIN, "nested more than 32"),
        ("yaml", LAUGHS, "50,000 values"),
        ("yaml", "a: !!python/name:os.system", "constructor"),
        ("xml", "<a>" * 20_000 + "</a>" * 20_000, "nested more than 32"),
        ("xml", "<a>" + "<b/>" * 60_000, "50,000 tags"),
        ("xml", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "DOCTYPE"),
        ("text", "\n" * 60_000, "50,000 lines"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_past_a_limit_is_refused_with_that_limit(tmp_path, kind, text, cause):
    (tmp_path / "file").write_text(text)

    with pytest.raises(ValueError, match=cause):
        READERS[kind](tmp_path / "file")


@given(st.recursive(TEXTS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner)))
def test_what_is_within_the_limits_is_read_whatever_its_strings_hold(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "document"
    path.write_text(json.dumps(content))
    assert documents.read_json(path) == content
    path.write_text(yaml.safe_dump([content, content]))  # With an alias
    assert documents.read_yaml(path) == [content, content]


def test_an_archive_is_not_unpacked_to_far_more_than_its_size():
    np.savez_compressed(file := io.BytesIO(), np.zeros(101 * 10**6, np.uint8))

    with pytest.raises(ValueError, match="limit of 100 MB"):
        documents.read_arrays(file)
