import struct
import tracemalloc
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinfer import limits
from clinfer.errors import Refusal
from clinfer.formats.archive import read_zip
from tests.mri.heads import zipped


def refusal_of(data):
    with pytest.raises(Refusal) as caught:
        read_zip(data)
    return caught.value.status, caught.value.cause


def with_directory_field(data, offset, layout, value):
    patched = bytearray(data)
    struct.pack_into(layout, patched, data.rindex(b"PK\x01\x02") + offset, value)
    return bytes(patched)


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_visible_files_are_read_from_every_folder(method):
    files = {"a/": b"", "a/1": b"one", "__MACOSX/a/._1": b"x", "a\\.DS_Store": b"x", "../2": b"two"}
    assert read_zip(zipped(files, method)) == [b"one", b"two"]


@pytest.mark.parametrize("count", [11, 100])
def test_too_many_files_are_refused(monkeypatch, count):
    monkeypatch.setattr(limits, "FILES", 10)
    assert refusal_of(zipped([b""] * count)) == (413, "too-many-files")


def test_too_much_content_is_refused_unread():
    data = with_directory_field(zipped([b"small"]), 24, "<I", limits.INFLATED_BYTES + 1)
    assert refusal_of(data) == (413, "inflates-too-large")


def test_an_understated_size_inflates_no_further():
    data = with_directory_field(zipped([bytes(50 * limits.MIB)]), 24, "<I", 10)
    tracemalloc.start()
    try:
        assert refusal_of(data) == (415, "damaged-file")
        assert tracemalloc.get_traced_memory()[1] < 2 * limits.MIB
    finally:
        tracemalloc.stop()


def test_encryption_and_unbounded_methods_are_named():
    assert refusal_of(with_directory_field(zipped([b"a"]), 8, "<H", 1)) == (
        415,
        "encrypted-archive",
    )
    assert refusal_of(zipped([b"a"], zipfile.ZIP_BZIP2)) == (415, "unsupported-compression")


@given(st.data())
def test_a_damaged_byte_never_gives_other_content(data):
    content = bytes(range(200))
    damaged = bytearray(zipped([content]))
    damaged[data.draw(st.integers(0, len(damaged) - 1))] ^= data.draw(st.integers(1, 255))
    try:
        files = read_zip(bytes(damaged))
    except Refusal:
        return
    assert files in ([content], [])
