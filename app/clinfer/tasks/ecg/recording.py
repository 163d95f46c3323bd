"""From a file's bytes to checked leads: the part of a request that every ECG model shares."""

from dataclasses import dataclass

from clinfer.arrays import Array
from clinfer.formats.dicom import open_dicom
from clinfer.formats.dicom_waveform import has_waveform, read_waveforms
from clinfer.formats.guards import chosen_index
from clinfer.formats.picture import dicom_picture, read_picture
from clinfer.formats.sniff import sniff
from clinfer.runtime import Graph
from clinfer.tasks.ecg.checks import check_leads
from clinfer.tasks.ecg.digitise import Reading, digitise
from clinfer.tasks.ecg.features import Features, features_of
from clinfer.tasks.ecg.leads import Leads
from clinfer.tasks.ecg.schema import EcgOptions
from clinfer.tasks.ecg.waveform import leads_of


@dataclass(frozen=True)
class Recording:
    leads: Leads
    features: Features
    warnings: list[str]
    page: tuple[Array, Reading] | None  # the picture and how it was read; None for a waveform

    @property
    def layout(self) -> str:
        return self.page[1].layout if self.page else "waveform"


def read_recording(data: bytes, segmenter: Graph, options: EcgOptions) -> Recording:
    page, frame, scale = options.page, options.frame, (options.gain, options.speed)
    if sniff(data) != "dicom":
        return recording_of(read_picture(data, page, frame), segmenter, *scale)
    dataset = open_dicom(data)
    if not has_waveform(dataset):
        return recording_of(dicom_picture(dataset, page, frame), segmenter, *scale)
    chosen_index(page, 1, "page")
    chosen_index(frame, 1, "frame")
    return _checked(*leads_of(read_waveforms(dataset)), page=None)


def recording_of(
    picture: Array, segmenter: Graph, gain: float | None = None, speed: float | None = None
) -> Recording:
    reading = digitise(picture, segmenter, gain, speed)
    return _checked(reading.leads, reading.warnings, (picture, reading))


def _checked(leads: Leads, warnings: list[str], page: tuple[Array, Reading] | None) -> Recording:
    features = features_of(leads)
    return Recording(leads, features, [*warnings, *check_leads(features)], page)
