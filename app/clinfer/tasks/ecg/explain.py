"""The evidence for an answer: the leads that were read, and where."""

import base64

import cv2
import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.ecg.digitise import Reading
from clinfer.tasks.ecg.leads import LEAD_NAMES, RATE_HZ
from clinfer.tasks.ecg.recording import Recording
from clinfer.tasks.ecg.schema import EcgExplanation, PageEvidence, PageTrace

PREVIEW_LONG_SIDE = 1200
PREVIEW_QUALITY = 70


def explain(recording: Recording) -> EcgExplanation:
    millivolts = recording.leads.millivolts.astype(np.float64).round(3).astype(object)
    millivolts[~recording.leads.shown] = None
    return EcgExplanation(
        sample_rate_hz=RATE_HZ,
        leads=dict(zip(LEAD_NAMES, millivolts.tolist(), strict=True)),
        page=_evidence(*recording.page) if recording.page else None,
    )


def _evidence(picture: Array, reading: Reading) -> PageEvidence:
    return PageEvidence(
        width=picture.shape[1],
        height=picture.shape[0],
        preview=_preview(picture),
        traces=[
            PageTrace(lead=trace.lead, points=trace.points.astype(np.float64).round(1).tolist())
            for trace in reading.traces
        ],
        speed_mm_s=reading.speed_mm_s,
        limb_gain_mm_mv=reading.limb_gain_mm_mv,
        chest_gain_mm_mv=reading.chest_gain_mm_mv,
        lead_order=reading.order,
    )


def _preview(picture: Array) -> str:
    scale = min(1, PREVIEW_LONG_SIDE / max(picture.shape))
    small = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    bgr = small if small.ndim == 2 else cv2.cvtColor(small, cv2.COLOR_RGB2BGR)
    jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, PREVIEW_QUALITY])[1]
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.tobytes()).decode()
