"""Damaged files end in a picture or a refusal, and in silence."""

import os
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid

from clinfer import limits
from clinfer.errors import Refusal, Unreadable
from clinfer.formats import isolation
from clinfer.formats.dicom import open_dicom
from clinfer.formats.dicom_waveform import read_waveforms
from clinfer.formats.isolation import run_isolated
from clinfer.formats.picture import read_picture
from tests.formats import files
from tests.formats.files import COLOUR, GREY, PATIENT, saved

WHOLE = {kind: saved(COLOUR, kind) for kind in ("PNG", "JPEG", "WEBP", "BMP", "GIF", "PDF")} | {
    "TIFF": saved(COLOUR, "TIFF", compression="tiff_lzw"),
    "DICOM": files.written(files.picture_dataset(GREY[:8, :8])),
    "deflated": files.written(files.picture_dataset(GREY), uid.DeflatedExplicitVRLittleEndian),
    "JPEG-LS": files.compressed(GREY, uid.JPEGLSLossless),
    "RLE": files.compressed(GREY, uid.RLELossless),
}
WAVEFORM = files.waveform_file(files.waveform_group(np.ones((2, 9)), ["2:1", "2:2"], 500))
EDITS = st.lists(st.tuples(st.integers(0, 900), st.integers(0, 255)), min_size=1, max_size=4)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # pytest undoes our own filter


def edited(data, edits):
    changed = bytearray(data)
    for place, value in edits:
        changed[place % len(data)] = value
    return bytes(changed)


@pytest.mark.parametrize("kind", WHOLE)
@settings(max_examples=15)
@given(edits=EDITS)
def test_changed_bytes(kind, edits):
    with suppress(Refusal):
        assert read_picture(edited(WHOLE[kind], edits)).dtype == np.uint8


@given(edits=EDITS)
def test_changed_waveform(edits):
    with suppress(Refusal):
        assert all(w.rate > 0 for w in read_waveforms(open_dicom(edited(WAVEFORM, edits))))


@pytest.mark.parametrize("kind", WHOLE)
def test_a_file_cut_short_is_refused(kind):
    with pytest.raises(Refusal):
        read_picture(WHOLE[kind][: len(WHOLE[kind]) * 2 // 3])


def test_decoders_print_nothing(capfd):
    lossless = files.sample("SC_rgb_jpeg_gdcm.dcm")
    start = lossless.index(b"\xff\xc3")
    for data in (
        edited(lossless, [(start + 4, 99)]),
        edited(WHOLE["TIFF"], [(place, 255) for place in range(8, 200)]),
    ):
        with pytest.raises(Unreadable):
            read_picture(data)
    assert capfd.readouterr() == ("", "")


def test_a_fresh_process_repeats_no_field():
    """pydicom would quote the malformed value in a warning and in a log line."""
    data = files.written(files.picture_dataset(GREY, NumberOfFrames=1))
    field = b"\x28\x00\x04\x00CS"
    script = (
        "import logging, sys; logging.basicConfig(level='DEBUG')\n"
        "from clinfer.formats.dicom import open_dicom\n"
        "print(len(open_dicom(sys.stdin.buffer.read()).StudyInstanceUID))"
    )
    wrong = b"\x20\x00\x0d\x00UI\x10\x00" + PATIENT.encode().ljust(16)
    done = subprocess.run(
        [sys.executable, "-c", script],
        input=data.replace(field, wrong + field),
        capture_output=True,
        check=True,
    )
    assert (done.stdout.strip(), done.stderr) == (b"15", b"")


def test_a_decoder_that_aborts_costs_only_its_own_file():
    with pytest.raises(Unreadable, match="damaged"):
        run_isolated("file", os.abort)
    assert run_isolated("file", abs, -1) == 1


def test_a_decoder_that_hangs_is_stopped():
    run_isolated("file", exec, "from clinfer import limits; limits.DECODE_SECONDS = 0.05")
    with pytest.raises(Unreadable, match=f"over {limits.DECODE_SECONDS} s"):
        run_isolated("file", time.sleep, 60)


def test_a_helper_that_died_while_idle_is_replaced():
    run_isolated("file", abs, -1)
    isolation._decoders._idle[-1].kill()
    isolation._decoders._idle[-1].wait()
    assert run_isolated("file", abs, -1) == 1
