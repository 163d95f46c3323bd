"""The ECG endpoint's options and answer."""

from pydantic import BaseModel, Field

from clinfer.tasks.answers import Prediction, Screening
from clinfer.tasks.base import Options


class EcgOptions(Options):
    page: int | None = Field(default=None, ge=1, description="Of a PDF or TIFF, counted from 1.")
    frame: int | None = Field(default=None, ge=1, description="Of a DICOM file, counted from 1.")
    gain: float | None = Field(
        default=None, ge=2.5, le=20, description="In mm/mV, for a page with no calibration pulse."
    )
    speed: int | None = Field(
        default=None,
        ge=25,
        le=50,
        multiple_of=25,
        description="25 or 50 mm/s, for a page whose text does not say.",
    )


class Findings(BaseModel):
    """PTB-XL's diagnostic superclasses, and atrial fibrillation. Several can hold at once."""

    NORM: float = Field(description="The waves have a normal shape.")
    MI: float = Field(description="Myocardial infarction of any age.")
    STTC: float = Field(description="ST or T change.")
    CD: float = Field(description="Conduction disturbance, such as a bundle branch block.")
    HYP: float = Field(description="Hypertrophy.")
    AFIB: float = Field(description="Atrial fibrillation.")


class Standards(BaseModel):
    """The class probabilities by each training set's labels. `probabilities` joins the two."""

    mendeley: dict[str, float] = Field(
        description="As the paper's hospital labels: mostly by the ST segment, T wave and rate."
    )
    ptbxl: dict[str, float] = Field(
        description="As PTB-XL's cardiologists report, who also count old Q waves and blocks."
    )


class PageTrace(BaseModel):
    lead: str
    points: list[tuple[float, float]] = Field(description="x and y, in pixels from the top left.")


class PageEvidence(BaseModel):
    """Where on the picture the leads were read, and at what scale."""

    width: int = Field(description="In pixels, after any EXIF rotation, like `height`.")
    height: int
    preview: str = Field(description="The picture, reduced, as a JPEG data URL.")
    traces: list[PageTrace]
    speed_mm_s: float
    limb_gain_mm_mv: float
    chest_gain_mm_mv: float
    lead_order: str = Field(description="`standard` or `cabrera`.")


class EcgExplanation(BaseModel):
    sample_rate_hz: int
    leads: dict[str, list[float | None]] = Field(
        description="Ten seconds of each lead in millivolts; null where it is not shown."
    )
    page: PageEvidence | None = Field(default=None, description="Left out for a waveform file.")


class EcgPrediction(Prediction):
    screening: Screening = Field(description="For infarction, acute or old.")
    findings: Findings | None = Field(default=None, description="The `paper` model has none.")
    heart_rate_bpm: float = Field(description="The mean over the beats that are shown.")
    layout: str = Field(
        description="Rows × columns + rhythm strips: `3x4`, `3x4+1`, `3x4+3`, `6x2`, `6x2+1` or "
        "`12x1`. For a DICOM waveform, `waveform`."
    )
    standards: Standards | None = Field(default=None, description="The `paper` model has none.")
    explanation: EcgExplanation | None = None
