"""Opens a DICOM file. Its pixels are read in `dicom_pixels`, its signals in `dicom_waveform`.

pydicom parses a field when it is first asked for, so read fields under `refusing_damage(KIND)`.
"""

import io
from typing import TYPE_CHECKING

from isal import isal_zlib

from clinfer import limits
from clinfer.errors import TooLarge, Unreadable
from clinfer.formats.guards import damaged, refusing_damage

if TYPE_CHECKING:
    from pydicom import Dataset

KIND = "DICOM file"
PREAMBLE_BYTES = 128
INFLATE_STEP = 16 * limits.MIB


def open_dicom(data: bytes) -> "Dataset":
    """The data set, with or without preamble and file meta, and always with a transfer syntax."""
    import pydicom
    from pydicom import uid

    if data.startswith(b"DICM") and data[PREAMBLE_BYTES:][:4] != b"DICM":
        data = bytes(PREAMBLE_BYTES) + data
    with refusing_damage(KIND):
        _check_inflated_size(data)
        dataset = pydicom.dcmread(io.BytesIO(data), force=True)
        if not len(dataset):
            raise damaged(KIND)
        if not dataset.file_meta.get("TransferSyntaxUID"):
            implicit, little_endian = dataset.original_encoding
            explicit = uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian
            dataset.file_meta.TransferSyntaxUID = (
                uid.ImplicitVRLittleEndian if implicit else explicit
            )
        return dataset


def encapsulated_pdf(dataset: "Dataset") -> bytes | None:
    """The PDF that the file wraps, if it wraps a document."""
    with refusing_damage(KIND):
        if "EncapsulatedDocument" not in dataset:
            return None
        document = bytes(dataset.EncapsulatedDocument)
    if b"%PDF-" not in document[:1024]:
        raise Unreadable(
            "unsupported-format", "The DICOM file wraps a document that is no PDF. Send a picture."
        )
    return document


def _check_inflated_size(data: bytes) -> None:
    """pydicom inflates a deflated data set whole, whatever its size."""
    from pydicom import filereader, uid

    stream = io.BytesIO(data)
    filereader.read_preamble(stream, force=True)
    meta = filereader.read_dataset(stream, False, True, stop_when=lambda tag, *_: tag >> 16 != 2)
    if meta.get("TransferSyntaxUID") != uid.DeflatedExplicitVRLittleEndian:
        return
    inflater = isal_zlib.decompressobj(wbits=-15)
    rest, size = stream.read(), 0
    while not inflater.eof and (step := len(inflater.decompress(rest, INFLATE_STEP))):
        rest, size = inflater.unconsumed_tail, size + step
        if size > limits.INFLATED_BYTES:
            raise TooLarge(
                "inflates-too-large",
                f"The DICOM file inflates to over {limits.INFLATED_BYTES // limits.MIB:,} MiB. "
                "Send a smaller one.",
            )
    if not inflater.eof:
        raise damaged(KIND)
