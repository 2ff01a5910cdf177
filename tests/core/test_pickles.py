import collections
import io
import os
import pickle
import sys
import zipfile
import zlib

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from anypolicy import AnyPolicyError
from anypolicy.readers import Record, archives, inflate, open_zip, space_from_record, unpickle

NUMBERS = arrays.arrays(st.sampled_from(["f4", "f8", "i8", "u1", "?"]), arrays.array_shapes(min_dims=0))
PLAIN = st.recursive(
    st.none() | st.integers() | st.text() | st.binary(min_size=1) | st.floats(allow_nan=False),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(), inner),
)


@given(PLAIN, st.integers(2, 5))
def test_containers_come_back_as_they_were(value, protocol):
    assert unpickle(pickle.dumps(value, protocol), "x") == value


@given(NUMBERS, st.integers(2, 5), st.booleans())
def test_arrays_come_back_as_they_were(values, protocol, transposed):
    values = values.T if transposed else values
    first, second = unpickle(pickle.dumps([values, values], protocol), "x")
    np.testing.assert_array_equal(first, values, strict=True)
    assert second is first


def test_callables_are_never_run_or_imported(tmp_path):
    class Touch:
        def __reduce__(self):
            return os.system, (f"touch {tmp_path}/ran",)

    record = unpickle(pickle.dumps(Touch()), "x")
    assert record.short_name == "system" and not (tmp_path / "ran").exists()
    assert unpickle(b"cthis\ns\n.", "x").name == "this.s" and "this" not in sys.modules


def test_a_dicts_subclass_keeps_its_items():
    record = unpickle(pickle.dumps(collections.UserDict(a=1)), "x")
    assert isinstance(record, Record) and record.attributes == {"data": {"a": 1}}


def test_spaces_keep_their_bounds_and_key_order():
    space = spaces.Dict(
        [("z", spaces.Box(np.float32([0, -1]), np.float32([1, 5]))), ("a", spaces.Discrete(3))]
    )
    read = space_from_record(unpickle(pickle.dumps(space), "x"))
    assert read == space and list(read) == ["z", "a"]


def doubling(opcodes):
    return b"\x80\x04N" + opcodes * 60 + b"."


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(b"\x80\x04}N" + b"\x85" * 1_000_000 + b"Ns.", id="deep tuple as a key"),
        pytest.param(b"\x80\x04" + b"]" * 5000 + b"a" * 4999 + b".", id="deep list"),
        pytest.param(doubling(b"2\x86"), id="doubling tuple"),
        pytest.param(doubling(b"q\x00(h\x00h\x00l"), id="doubling list"),
        pytest.param(b"\x80\x05\x96" + (2**40).to_bytes(8, "little") + b"x.", id="huge buffer"),
        pytest.param(b"\x80\x04\x82\x01.", id="extension"),
        pytest.param(
            pickle.dumps(np.array([None]), 2).replace(b"K\x01\x85", b"K\x09\x85"), id="short object array"
        ),
    ],
)
def test_pickles_past_the_limits_are_refused(data):
    with pytest.raises(AnyPolicyError):
        unpickle(data, "x")


def test_a_huge_memo_index_takes_no_memory():
    assert unpickle(b"\x80\x04K\x01r\xff\xff\xff\x7f.", "x") == 1


def test_decompression_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 1000)
    assert inflate(zlib.compress(bytes(1000)), "x") == bytes(1000)
    with pytest.raises(AnyPolicyError, match="limit"):
        inflate(zlib.compress(bytes(1001)), "x")
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zeros", bytes(5000))
    with pytest.raises(AnyPolicyError, match="limit"):
        open_zip(file, "x")


@pytest.mark.parametrize("protocol", [2, 5])
def test_reading_can_stop_at_a_top_level_key(protocol):
    wanted = {"inner": {"stop": 1, "more": 2}, "value": "other"}
    data = pickle.dumps({**wanted, "stop!": list(range(50_000)), "after": 0}, protocol)
    assert unpickle(data[:-9], "x", stop_at="stop!") == wanted
    assert unpickle(pickle.dumps(wanted, protocol), "x", stop_at="stop") == wanted
