"""Raster files and PDFs: every way of saving a picture gives that picture."""

import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from clinfer import limits
from clinfer.errors import TooLarge, Unjudgeable, Unreadable
from clinfer.formats.picture import read_picture
from tests.formats.files import COLOUR, GREY, saved

WIDE = GREY.astype(np.uint16)


def gap(picture, expected):
    assert picture.dtype == np.uint8
    assert picture.shape == expected.shape
    return np.abs(picture.astype(int) - expected).mean()


def drawn_pdf(content, size="72 36"):
    return (
        "%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n"
        "2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        f"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 {size}]/Contents 4 0 R>>endobj\n"
        f"4 0 obj<</Length {len(content)}>>stream\n{content}\nendstream endobj\n"
        "trailer<</Root 1 0 R>>\n%%EOF"
    ).encode()


@pytest.mark.parametrize(
    ("kind", "options", "allowed"),
    [
        ("PNG", {}, 0),
        ("BMP", {}, 0),
        ("WEBP", {"lossless": True}, 0),
        ("TIFF", {"compression": "tiff_lzw"}, 0),
        ("TIFF", {"mode": "CMYK"}, 0),
        ("JPEG", {"quality": 95, "subsampling": 0}, 2),
        ("JPEG", {"quality": 95, "mode": "CMYK"}, 2),
        ("AVIF", {"quality": 95, "subsampling": "4:4:4"}, 2),
        ("GIF", {}, 5),
        ("PDF", {"quality": 95, "subsampling": 0}, 2),
        ("PDF", {"quality": 95, "subsampling": 0, "resolution": 300}, 2),
    ],
)
def test_formats_give_the_same_picture(kind, options, allowed):
    assert gap(read_picture(saved(COLOUR, kind, **options)), COLOUR) <= allowed


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize("deep", [WIDE * 257, WIDE << 8, WIDE << 4, WIDE])
def test_16_bits(kind, deep):
    assert gap(read_picture(saved(deep, kind)), GREY) == 0


def test_heic_is_read_upright():
    """The file is `COLOUR`, stored on its side; pi-heif cannot write one."""
    data = Path(__file__).with_name("turned.heic").read_bytes()
    assert gap(read_picture(data), COLOUR) < 2


def test_a_dark_16_bit_picture_stays_dark():
    assert gap(read_picture(saved(WIDE // 4 * 257, "PNG")), GREY // 4) == 0


@pytest.mark.parametrize("top", [1, 255])
def test_float_tiff(top):
    assert gap(read_picture(saved((GREY / 255 * top).astype(np.float32), "TIFF")), GREY) == 0


def test_16_bit_tiff_in_which_zero_is_white():
    black_is_zero = struct.pack("<HHIH", 262, 3, 1, 1)
    data = saved(~(WIDE * 257), "TIFF").replace(black_is_zero, black_is_zero[:-2] + bytes(2))
    assert gap(read_picture(data), GREY) == 0


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "JPEG", "WEBP"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_rotation(kind, orientation, turns):
    exif = Image.Exif()
    exif[274] = orientation
    data = saved(np.rot90(GREY, turns), kind, "RGB", exif=exif)
    assert gap(read_picture(data)[..., 0], GREY) < 2


@pytest.mark.parametrize("background", [0, 255])
def test_transparency_shows_the_background(background):
    hole = GREY == 255
    expected = np.where(hole, background, GREY)
    with_alpha = np.dstack([np.where(hole, 77, GREY), ~hole * 255]).astype(np.uint8)
    palette = saved(GREY, "PNG", "P", transparency=255)
    for data in (saved(with_alpha, "PNG"), saved(with_alpha, "PNG", "RGBA"), palette):
        picture = read_picture(data, background=background)
        assert gap(np.atleast_3d(picture)[..., 0], expected) == 0


@pytest.mark.parametrize("kind", ["TIFF", "PDF", "PNG"])
def test_several_pages_need_a_choice(kind):
    data = saved(COLOUR, kind, save_all=True, append_images=[Image.fromarray(~COLOUR)])
    with pytest.raises(Unjudgeable, match=r"2 pages.*`page`"):
        read_picture(data)
    assert gap(read_picture(data, page=1), COLOUR) < 6
    assert gap(read_picture(data, page=2), ~COLOUR) < 6
    with pytest.raises(Unjudgeable, match="from 1 to 2"):
        read_picture(data, page=3)


def test_previews_are_no_pages():
    preview = Image.fromarray(COLOUR[::4, ::4])
    photo = saved(COLOUR, "MPO", save_all=True, append_images=[preview])
    preview = preview.copy()
    preview.encoderinfo = {"tiffinfo": {254: 1}}
    scan = saved(COLOUR, "TIFF", save_all=True, append_images=[preview])
    assert read_picture(photo).shape == read_picture(scan).shape == COLOUR.shape


def test_a_drawn_pdf_comes_at_200_dpi_in_rgb():
    picture = read_picture(drawn_pdf("1 0 0 rg 0 0 36 36 re f"))
    assert picture.shape == (100, 200, 3)
    assert picture[50, [50, 150]].tolist() == [[255, 0, 0], [255, 255, 255]]


def test_a_poster_is_drawn_smaller():
    assert read_picture(drawn_pdf("0 0 9 9 re f", "14400 720")).shape == (200, 4000, 3)


def test_pdfs_from_several_threads():
    shades = range(0, 240, 20)
    files = [drawn_pdf(f"{shade / 255} g 0 0 72 36 re f") for shade in shades]
    with ThreadPoolExecutor(3) as pool:
        assert [picture[9, 9, 0] for picture in pool.map(read_picture, files)] == list(shades)


def test_too_many_pixels_are_refused_from_the_header():
    data = saved(GREY, "PNG")
    header = b"IHDR" + struct.pack(">II", limits.PIXELS // 1000 + 1, 1000) + data[24:29]
    with pytest.raises(TooLarge, match="pixels"):
        read_picture(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])


def test_a_huge_picture_inside_a_pdf_is_refused():
    data = saved(GREY, "PDF").replace(b"/Width 64\n/Height 48", b"/Width 30000/Height 30000")
    with pytest.raises(TooLarge, match="pixels"):
        read_picture(data)


@pytest.mark.parametrize("data", [b"", b"a,b\n1,2\n", b"PK\x03\x04"])
def test_other_files_are_told_what_is_read(data):
    with pytest.raises(Unreadable, match="JPEG, PNG"):
        read_picture(data)
