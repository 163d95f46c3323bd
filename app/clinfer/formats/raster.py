"""Picture files: JPEG, PNG, WebP, BMP, GIF, TIFF, HEIC and AVIF."""

import io

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.ExifTags import Base as Tag

from clinfer import limits
from clinfer.arrays import Array
from clinfer.errors import TooLarge, Unreadable
from clinfer.formats.guards import check_pixels, chosen_index, refusing_damage
from clinfer.formats.isolation import run_isolated
from clinfer.formats.levels import to_8_bits

Image.MAX_IMAGE_PIXELS = None  # `check_pixels` holds our own limit

KIND = "picture"
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF")
ISOLATED_FORMATS = ("TIFF", "AVIF", "HEIF")
# In the other formats, further pictures are a camera's previews and depth maps.
PAGED_FORMATS = ("TIFF", "GIF", "PNG", "WEBP")
DEEP_MODES = ("I", "F", "I;16", "I;16B", "I;16L", "I;16N")
GREY_MODES = ("1", "L", "LA")
TIFF_THUMBNAIL_OR_MASK = 0b101
TIFF_WHITE_IS_ZERO = 0


def read_raster(data: bytes, page: int | None = None, background: int = 255) -> Array:
    """The upright picture in 8 bits, grey or RGB, laid over a grey level where transparent."""
    if data.startswith((b"II", b"MM")) or data[4:8] == b"ftyp":
        return run_isolated(KIND, _decode_isolated, data, page, background)
    with refusing_damage(KIND):
        return _decode(data, FORMATS, page, background)


def _decode_isolated(data: bytes, page: int | None, background: int) -> Array:
    import pi_heif

    pi_heif.register_heif_opener(thumbnails=False, depth_images=False, decode_threads=1)
    return _decode(data, ISOLATED_FORMATS, page, background)


def _decode(data: bytes, formats: tuple[str, ...], page: int | None, background: int) -> Array:
    try:
        image = Image.open(io.BytesIO(data), formats=formats)
    except UnidentifiedImageError:
        raise Unreadable(
            "damaged-file",
            "The file starts like a picture, but is damaged or of a kind that is not read. "
            "Save it as PNG or JPEG and send it again.",
        ) from None
    check_pixels(*image.size)
    pages = _pages(image)
    image.seek(pages[chosen_index(page, len(pages), "page")])
    check_pixels(*image.size)
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode in DEEP_MODES:
        levels = to_8_bits(np.asarray(image))
        # Pillow turns such a TIFF's values over only up to 8 bits.
        inverted = image.getexif().get(Tag.PhotometricInterpretation) == TIFF_WHITE_IS_ZERO
        return ~levels if inverted and image.format == "TIFF" else levels
    mode = "L" if image.mode in GREY_MODES else "RGB"
    if image.has_transparency_data:
        sheet = Image.new("L", image.size, background).convert(mode)
        layer = image.convert(f"{mode}A")
        sheet.paste(layer.convert(mode), mask=layer.getchannel("A"))
        return np.asarray(sheet)
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _pages(image: Image.Image) -> list[int]:
    """Which of the file's pictures are pages."""
    count = getattr(image, "n_frames", 1) if image.format in PAGED_FORMATS else 1
    if count == 1:
        return [image.tell()]
    if count > limits.FILES:
        raise TooLarge("too-many-pages", f"The file has over {limits.FILES:,} pages. Send one.")
    if image.format != "TIFF":
        if count * image.width * image.height > limits.VOXELS:  # each builds on the one before
            raise TooLarge("too-many-pages", "The animation is too long. Send one picture.")
        return list(range(count))
    pages = []
    for index in range(count):
        image.seek(index)
        if not image.getexif().get(Tag.NewSubfileType, 0) & TIFF_THUMBNAIL_OR_MASK:
            pages.append(index)
    return pages
