import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinfer import limits
from clinfer.errors import Refusal
from clinfer.formats import json_array


def read(text):
    chunks = json_array.read_elements(io.StringIO(text))
    return [element for chunk in chunks for element in chunk.parse()]


tricky = st.text('[]{},"\\é a', max_size=6)
values = st.recursive(
    st.none() | st.integers() | tricky,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(tricky, inner, max_size=3),
    max_leaves=6,
)


@given(
    st.lists(values, max_size=12), st.sampled_from([1, 5, 33, 10_000]), st.sampled_from([None, 2])
)
def test_reads_what_json_writes_wherever_blocks_end(elements, block, indent):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_array, "BLOCK_CHARACTERS", block)
        patch.setattr(json_array, "CHUNK_ROWS", 3)
        assert read(json.dumps(elements, indent=indent) + "\n" * 3) == elements


@pytest.mark.parametrize(
    "text", ["[", "[1", "[1,]", "[,]", "[1 2]", "[1}", "[1] x", '["a]', "[{]}]"]
)
@pytest.mark.parametrize("block", [1, 100])
def test_bad_syntax_is_refused(text, block, monkeypatch):
    monkeypatch.setattr(json_array, "BLOCK_CHARACTERS", block)
    with pytest.raises(Refusal) as caught:
        read(text)
    assert caught.value.cause == "invalid-json"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[" * 100_000, "json-too-deep"),
        ('["' + "x" * limits.RECORD_BYTES + '"]', "record-too-large"),
        ('["' + "x" * 2_000_000, "record-too-large"),
    ],
    ids=["deep", "large", "endless"],
)
def test_limits(text, cause):
    with pytest.raises(Refusal) as caught:
        read(text)
    assert (caught.value.status, caught.value.cause) == (413, cause)
