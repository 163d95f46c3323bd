import numpy as np
import pytest
from pydicom import Dataset, uid

from clinfer import limits
from clinfer.errors import TooLarge, Unjudgeable, Unreadable
from clinfer.formats.dicom import open_dicom
from clinfer.formats.dicom_pixels import read_frames
from clinfer.formats.dicom_waveform import read_waveforms
from clinfer.formats.picture import read_picture
from tests.formats.files import (
    COLOUR,
    GREY,
    compressed,
    picture_dataset,
    sample,
    saved,
    waveform_file,
    waveform_group,
    wrapped_pdf,
    written,
)

WIDE = GREY.astype(np.uint16)
PLAIN = written(picture_dataset(GREY))
SAME = {
    "plain": PLAIN,
    "no preamble": PLAIN[128:],
    "no prefix": PLAIN[132:],
    "no file meta": PLAIN[PLAIN.index(b"\x08\x00\x16\x00") :],
    "implicit": written(picture_dataset(GREY), uid.ImplicitVRLittleEndian),
    "deflated": written(picture_dataset(GREY), uid.DeflatedExplicitVRLittleEndian),
    "big-endian": written(picture_dataset((WIDE << 4).byteswap()), uid.ExplicitVRBigEndian),
    "monochrome1": written(picture_dataset(~GREY, "MONOCHROME1")),
    "12-bit monochrome1": written(picture_dataset(4095 - (WIDE << 4), "MONOCHROME1")),
    "rescaled": written(picture_dataset(WIDE * 2 + 200, RescaleSlope=0.5, RescaleIntercept=-100)),
    "signed": written(picture_dataset(GREY.astype(np.int16) - 1024, RescaleIntercept=1024)),
    "rle": compressed(WIDE, uid.RLELossless),
    "jpeg-ls": compressed(WIDE, uid.JPEGLSLossless),
    "jpeg 2000": compressed(GREY, uid.JPEG2000Lossless, saved(GREY, "JPEG2000", no_jp2=True)),
}


@pytest.mark.parametrize("name", SAME)
def test_encodings_give_the_same_picture(name):
    assert np.array_equal(read_picture(SAME[name]), GREY)


def test_jpeg_lossless():
    expected = read_picture(sample("SC_rgb_rle.dcm"))
    assert np.array_equal(read_picture(sample("SC_rgb_jpeg_gdcm.dcm")), expected)


def test_colour_comes_as_rgb():
    assert np.array_equal(read_picture(written(picture_dataset(COLOUR, "RGB"))), COLOUR)
    assert read_picture(sample("SC_ybr_full_422_uncompressed.dcm"))[0, 0].tolist() == [254, 0, 0]
    assert read_picture(sample("examples_palette.dcm")).shape == (350, 800, 3)


def test_a_wrapped_pdf_is_drawn():
    pdf = saved(COLOUR, "PDF")
    assert np.array_equal(read_picture(wrapped_pdf(pdf)), read_picture(pdf))
    with pytest.raises(Unreadable, match="no PDF"):
        read_picture(wrapped_pdf(b"<ClinicalDocument/>"))


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (compressed(GREY, uid.HTJ2K, b"\xff\x4f"), "High-Throughput JPEG 2000"),
        (compressed(GREY, uid.MPEG2MPML, b"\x00\x00"), "MPEG2"),
        (sample("JPGExtended.dcm"), "JPEG Extended"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_syntax_without_decoder_is_named(data, name):
    with pytest.raises(Unreadable, match=name):
        read_picture(data)


def test_several_frames_need_a_choice():
    frames = np.stack([GREY, ~GREY, GREY // 2])
    for data in (written(picture_dataset(frames)), compressed(frames, uid.RLELossless)):
        with pytest.raises(Unjudgeable, match=r"3 frames.*`frame`"):
            read_picture(data)
        assert np.array_equal(read_picture(data, frame=2), ~GREY)
        assert np.array_equal(read_frames(open_dicom(data)), frames)


def test_each_frame_has_its_own_rescale():
    groups = [Dataset(), Dataset()]
    for slope, group in enumerate(groups, start=2):
        group.PixelValueTransformationSequence = [Dataset()]
        group.PixelValueTransformationSequence[0].RescaleSlope = slope
    dataset = picture_dataset(np.stack([WIDE, WIDE]), PerFrameFunctionalGroupsSequence=groups)
    assert np.array_equal(read_frames(open_dicom(written(dataset))), [WIDE * 2, WIDE * 3])


def test_a_report_has_no_picture():
    with pytest.raises(Unjudgeable, match="no picture"):
        read_picture(sample("reportsi.dcm"))


def test_limits_hold_before_decoding(monkeypatch):
    dataset = picture_dataset(GREY)
    dataset.NumberOfFrames = limits.VOXELS
    with pytest.raises(TooLarge, match="frame"):
        read_frames(open_dicom(written(dataset)))
    dataset.Rows = dataset.Columns = 60_000
    with pytest.raises(TooLarge, match="pixels"):
        read_picture(written(dataset), frame=1)
    monkeypatch.setattr(limits, "INFLATED_BYTES", GREY.size)
    with pytest.raises(TooLarge, match="inflates"):
        open_dicom(SAME["deflated"])


@pytest.mark.parametrize(("unit", "step"), [("uV", 2.5), ("mV", 0.005)])
def test_waveforms_come_in_millivolts(unit, step):
    signals = np.array([[0, 1, -0.5], [0.25, 0, 2]])
    group = waveform_group(signals, ["2:1", "2:2"], 500, unit=unit, step=step)
    group.MultiplexGroupTimeOffset = 2500
    group.ChannelDefinitionSequence[1].ChannelSensitivityCorrectionFactor = 2
    (waveform,) = read_waveforms(open_dicom(waveform_file(group)))
    assert (waveform.rate, waveform.start, waveform.original) == (500, 2.5, True)
    assert [(c.scheme, c.code) for c in waveform.channels] == [("MDC", "2:1"), ("MDC", "2:2")]
    assert np.allclose([c.millivolts for c in waveform.channels], signals * [[1], [2]])


def test_padding_is_no_signal():
    group = waveform_group(np.array([[1, -32.768]]), ["2:1"], 500, step=1)
    group.add_new("WaveformPaddingValue", "OW", b"\x00\x80")
    (waveform,) = read_waveforms(open_dicom(waveform_file(group)))
    assert np.array_equal(waveform.channels[0].millivolts, [1, np.nan], equal_nan=True)
