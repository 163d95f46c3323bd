"""Tell a file's format from its first bytes; its name and content type are never consulted."""

import re
import zlib
from typing import Literal

Format = Literal["dicom", "nifti", "pdf", "zip", "gzip", "raster", "other"]

_NIFTI_2_HEADER_BYTES = 540
_RASTER = re.compile(
    rb"\x89PNG|\xff\xd8\xff|II[*+]\x00|MM\x00[*+]|BM.{4}\x00{4}|GIF8[79]a|RIFF.{4}WEBP|.{4}ftyp",
    re.DOTALL,
)
# Without its preamble, a DICOM file starts on a low element of group 2 or 8, in either byte order.
_BARE_DICOM = re.compile(rb"DICM\x02\x00|[\x02\x08]\x00[\x00-\x20]\x00|\x00\x08\x00[\x00-\x20]")


def sniff(data: bytes) -> Format:
    """The format of `data`. A gzipped NIfTI is `nifti`; text is `other`."""
    if data[128:132] == b"DICM":  # first, because the preamble may hold a TIFF header
        return "dicom"
    if data.startswith(b"\x1f\x8b"):
        return "nifti" if _is_nifti(_inflated_start(data)) else "gzip"
    if _is_nifti(data):
        return "nifti"
    if data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "zip"
    if _RASTER.match(data):
        return "raster"
    if _BARE_DICOM.match(data):
        return "dicom"
    return "pdf" if b"%PDF-" in data[:1024] else "other"


def _is_nifti(data: bytes) -> bool:
    return data[344:348] == b"n+1\x00" or data[4:8] == b"n+2\x00"


def _inflated_start(data: bytes) -> bytes:
    inflater = zlib.decompressobj(wbits=31)
    try:
        return inflater.decompress(data[:65536], _NIFTI_2_HEADER_BYTES)
    except zlib.error:
        return b""
