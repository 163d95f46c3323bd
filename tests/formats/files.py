"""Builds the files that the format tests read."""

import io
from pathlib import Path

import numpy as np
import pydicom
from PIL import Image
from pydicom import Dataset, uid
from pydicom.data import get_testdata_file
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate

PATIENT = "Quince^Rosalind"
GREY = np.add.outer(np.arange(48) * 2, np.arange(64) * 2).astype(np.uint8)
GREY[4:12, 8:40] = 255
COLOUR = np.dstack([GREY, GREY[::-1], 255 - GREY])


def saved(pixels, kind, mode=None, **options):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    buffer = io.BytesIO()
    (image.convert(mode) if mode else image).save(buffer, kind, **options)
    return buffer.getvalue()


def sample(name):
    """One of pydicom's own sample files."""
    return Path(get_testdata_file(name, download=False)).read_bytes()


def new_dataset(sop_class=uid.SecondaryCaptureImageStorage, **fields):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.SOPClassUID = sop_class
    dataset.SOPInstanceUID = "1.2.3"
    dataset.PatientName = PATIENT
    dataset.update(fields)
    return dataset


def picture_dataset(pixels, photometric="MONOCHROME2", **fields):
    dataset = new_dataset(**fields)
    dataset.set_pixel_data(pixels, photometric, 8 * pixels.itemsize, generate_instance_uid=False)
    return dataset


def written(dataset, syntax=None):
    if syntax:
        dataset.file_meta.TransferSyntaxUID = syntax
    buffer = io.BytesIO()
    pydicom.dcmwrite(buffer, dataset, enforce_file_format=True)
    return buffer.getvalue()


def compressed(pixels, syntax, frame=None):
    """Encoded by pydicom, or else with `frame` as its one encoded frame."""
    dataset = picture_dataset(pixels)
    if frame is None:
        dataset.compress(syntax, generate_instance_uid=False)
    else:
        dataset.PixelData = encapsulate([frame])
        dataset["PixelData"].VR = "OB"
    return written(dataset, syntax)


def wrapped_pdf(pdf):
    return written(new_dataset(uid.EncapsulatedPDFStorage, EncapsulatedDocument=pdf))


def coded(scheme, value, meaning="any name"):
    item = Dataset()
    item.CodingSchemeDesignator, item.CodeValue, item.CodeMeaning = scheme, value, meaning
    return item


def waveform_group(millivolts, codes, rate, scheme="MDC", unit="uV", step=2.5, **fields):
    """A multiplex group of (channels, samples), in steps of `step` units."""
    group = Dataset()
    group.NumberOfWaveformChannels, group.NumberOfWaveformSamples = millivolts.shape
    group.SamplingFrequency = rate
    group.WaveformOriginality = "ORIGINAL"
    group.WaveformBitsAllocated, group.WaveformSampleInterpretation = 16, "SS"
    steps = millivolts.T * {"uV": 1000, "mV": 1}[unit] / step
    group.WaveformData = np.rint(steps).astype("<i2").tobytes()
    group.ChannelDefinitionSequence = []
    for code in codes:
        channel = Dataset()
        channel.ChannelSourceSequence = [coded(scheme, code)]
        channel.ChannelSensitivity = step
        channel.ChannelSensitivityUnitsSequence = [coded("UCUM", unit)]
        group.ChannelDefinitionSequence.append(channel)
    group.update(fields)
    return group


def waveform_file(*groups):
    return written(new_dataset(uid.TwelveLeadECGWaveformStorage, WaveformSequence=list(groups)))
