"""Why a picture cannot be read as a 12-lead ECG."""

from clinfer.errors import Unjudgeable

WHOLE_PAGE = "Send a sharp, evenly lit picture of one whole 12-lead page."


def too_small(shortest: int) -> Unjudgeable:
    return Unjudgeable(
        "picture-too-small",
        f"The picture is too small to hold a legible ECG. Send one at least {shortest} pixels "
        "long: 100 dpi or more is best.",
    )


def no_traces() -> Unjudgeable:
    return Unjudgeable(
        "not-an-ecg", f"Expected a 12-lead ECG printout, but found no rows of traces. {WHOLE_PAGE}"
    )


def unknown_layout() -> Unjudgeable:
    return Unjudgeable(
        "unknown-layout",
        "Expected a 12-lead ECG printed as 3×4, 6×2 or 12×1, with or without rhythm strips, but "
        f"the traces fit none of these. {WHOLE_PAGE}",
    )


def limb_leads_disagree() -> Unjudgeable:
    return Unjudgeable(
        "limb-leads-disagree",
        "The traces do not add up as the limb leads of a 12-lead ECG must (I + III = II, and so "
        "on). The picture may be no ECG, or be mirrored, cut off or blurred, or have its leads in "
        f"an unusual order. {WHOLE_PAGE}",
    )


def mirrored() -> Unjudgeable:
    return Unjudgeable(
        "mirrored",
        "The calibration pulses or the letters point the wrong way, so the picture is a mirror "
        "image. Flip it, or take it with the rear camera.",
    )


def no_chest_leads() -> Unjudgeable:
    return Unjudgeable("chest-leads-missing", f"The page shows the limb leads alone. {WHOLE_PAGE}")


def no_scale() -> Unjudgeable:
    return Unjudgeable(
        "unknown-scale",
        "The scale of the traces cannot be told from the grid and the calibration pulses. Send "
        "the whole page, with both in sight.",
    )


def unknown_gain() -> Unjudgeable:
    return Unjudgeable(
        "unknown-gain",
        "The page shows neither a calibration pulse nor a legible gain, so its voltages are "
        "unknown. Send the whole page, or give `gain` in mm/mV; most recorders print at 10.",
    )


def unusual_gain() -> Unjudgeable:
    return Unjudgeable(
        "unknown-gain",
        "The page shows no calibration pulse, and its text seems to name another gain than 10 "
        "mm/mV. Send the page with its pulse, or give `gain` in mm/mV if all leads have the same.",
    )


def other_gain() -> Unjudgeable:
    return Unjudgeable(
        "other-gain", "The page's calibration pulse contradicts `gain`. Leave that option out."
    )


def unclear_speed() -> Unjudgeable:
    return Unjudgeable(
        "unknown-speed",
        "The page's text names no legible speed, and its traces could be a slow heart on slow "
        "paper or a faster one on faster paper. Send the whole page, or give `speed` in mm/s.",
    )


def unsupported_speed() -> Unjudgeable:
    return Unjudgeable(
        "unsupported-speed",
        "The page's text names another speed than 25 or 50 mm/s. Print it at 25 mm/s, or send the "
        "DICOM waveform.",
    )


def other_speed() -> Unjudgeable:
    return Unjudgeable("other-speed", "The page's text contradicts `speed`. Leave that option out.")


def leads_missing() -> Unjudgeable:
    return Unjudgeable(
        "leads-missing",
        "Several leads are flat, hidden or too faint to follow. Check the electrodes, and that "
        "nothing covers the page and no glare falls on it.",
    )


def strip_disagrees() -> Unjudgeable:
    return Unjudgeable(
        "strip-disagrees",
        "The rhythm strip resembles none of the twelve leads, so the page was misread or shows "
        f"more than one recording. {WHOLE_PAGE}",
    )
