import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sluicegate.payloads import large_json

ENCODERS = [json.JSONEncoder(sort_keys=True), json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(VALUES, st.sampled_from(ENCODERS))
def test_a_value_is_written_in_pieces_as_the_json_module_writes_it_whole(value, encoder):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("_FEW_VALUES", "_BATCH", "_SORTED_AT_ONCE", "LARGE", "PIECE"):
            patch.setattr(large_json, name, 5)
        assert large_json.encoded(value, encoder) == encoder.encode(value).encode()


def test_the_encoder_is_never_given_much_at_once():
    class Watched(json.JSONEncoder):
        def encode(self, value):
            text = super().encode(value)
            assert len(text) < 300_000
            return text

    value = {"deep": [[{"rows": [[1]] * 70_000}]], "text": "x" * 600_000, **{f"k{n}": n for n in range(40_000)}}
    assert large_json.encoded(value, Watched(sort_keys=True)) == json.dumps(value, sort_keys=True).encode()


def test_keys_count_as_values():
    assert large_json.has_at_most({"a": [1, "bc"]}, 5, 3)
    assert not large_json.has_at_most({"a": [1, "bc"]}, 4, 3)
    assert not large_json.has_at_most({"a": [1, "bc"]}, 5, 2)
