"""The shipped models, over HTTP."""

import base64

import numpy as np
import pytest
from PIL import Image

from clinfer.catalog import SHIPPED_MODELS
from clinfer.formats.picture import read_picture
from clinfer.runtime import read_card
from clinfer.tasks.ecg.classes import CLASSES, FINDINGS, PAPER_CLASSES, STANDARDS
from clinfer.tasks.ecg.leads import LEAD_NAMES
from clinfer_training.ecg.figures import snr_db
from clinfer_training.ecg.render import Style, render_page
from tests.ecg.made_up import at_rate, ecg, page, waveform
from tests.formats.files import picture_dataset, sample, saved, wrapped_pdf, written

MODELS = ["default", "paper"]
PAGE = page(ecg())
PNG = saved(PAGE, "PNG")
GREY = np.asarray(Image.fromarray(PAGE).convert("L"))


@pytest.fixture(scope="module")
def ask(serve):
    client = serve("ecg")

    def post(data, status=200, **options):
        response = client.post("/predict/ecg", content=data, params=options)
        assert response.status_code == status, response.text
        return response.json()

    return post


def turned_by_exif():
    exif = Image.Exif()
    exif[274] = 6
    return saved(np.rot90(PAGE), "JPEG", exif=exif, quality=90)


def test_a_normal_page(ask):
    answer = ask(PNG)
    assert (answer["label"], answer["layout"]) == ("normal", "3x4+1")
    assert list(answer["probabilities"]) == CLASSES
    assert list(answer["findings"]) == FINDINGS
    assert {name: list(own) for name, own in answer["standards"].items()} == STANDARDS
    assert all(own["normal"] > 0.5 for own in answer["standards"].values())
    assert answer["heart_rate_bpm"] == pytest.approx(72, abs=2)
    assert not answer["screening"]["positive"]
    assert "explanation" not in answer


def test_the_paper_model_has_four_classes_and_says_where_it_holds(ask):
    answer = ask(PNG, model="paper")
    assert list(answer["probabilities"]) == PAPER_CLASSES
    assert not {"findings", "standards"} & set(answer)
    assert "one hospital" in answer["warnings"][-1]


SAME = {
    "JPEG": turned_by_exif,
    "16-bit TIFF": lambda: saved(GREY.astype(np.uint16) * 257, "TIFF"),
    "PDF": lambda: saved(PAGE, "PDF", resolution=127),
    "wrapped PDF": lambda: wrapped_pdf(saved(PAGE, "PDF")),
    "secondary capture": lambda: written(picture_dataset(~GREY, "MONOCHROME1")),
    "100 dpi": lambda: saved(page(ecg(), px_per_mm=3.94), "PNG"),
    "300 dpi": lambda: saved(page(ecg(), px_per_mm=11.8), "BMP"),
    "printed diagnosis": lambda: saved(page(ecg(), header=("*** ACUTE MI ***", "HR 140")), "PNG"),
    "6x2": lambda: saved(page(ecg(), layout="6x2"), "PNG"),
    "waveform": lambda: waveform(at_rate(ecg(), 500), rate=500),
}


@pytest.mark.parametrize("form", SAME)
def test_the_same_ecg_gives_the_same_answer(ask, form):
    expected, answer = ask(PNG), ask(SAME[form]())
    assert answer["probabilities"] == pytest.approx(expected["probabilities"], abs=0.05)
    assert answer["heart_rate_bpm"] == pytest.approx(expected["heart_rate_bpm"], abs=1)


def test_a_fast_heart_is_an_abnormal_heartbeat(ask):
    assert ask(waveform(ecg(rate=135)))["label"] == "abnormal_heartbeat"


def test_a_devices_waveform(ask):
    answer = ask(sample("waveform_ecg.dcm"), explain=True)
    assert answer["layout"] == "waveform"
    assert answer["heart_rate_bpm"] == pytest.approx(61, abs=2)  # the file's own annotation
    assert "page" not in answer["explanation"]


def test_the_explanation_holds_the_leads_and_their_places(ask):
    explanation = ask(PNG, explain=True)["explanation"]
    assert tuple(explanation["leads"]) == LEAD_NAMES
    read = np.array(list(explanation["leads"].values()), float)
    assert np.isnan(read[0, 260:]).all()
    assert snr_db(read, ecg()) > 12

    shown = explanation["page"]
    assert (shown["height"], shown["width"]) == GREY.shape
    assert {trace["lead"] for trace in shown["traces"]} == set(LEAD_NAMES)
    x, y = np.rint(np.concatenate([t["points"] for t in shown["traces"]])).astype(int).T
    assert (GREY[y, x] < 160).mean() > 0.85
    preview = read_picture(base64.b64decode(shown["preview"].split(",")[1]))
    assert preview.shape[1] / preview.shape[0] == pytest.approx(
        shown["width"] / shown["height"], 0.01
    )


def test_a_page_is_chosen(ask):
    pdf = saved(
        np.full_like(PAGE, 255), "PDF", save_all=True, append_images=[Image.fromarray(PAGE)]
    )
    assert "`page`" in ask(pdf, 422)["detail"]
    assert ask(pdf, page=2)["label"] == "normal"


NO_ECG = {
    "blank": lambda: saved(np.full_like(PAGE, 255), "PNG"),
    "noise": lambda: saved(np.random.default_rng(0).integers(0, 256, (700, 900), np.uint8), "BMP"),
    "flat lines": lambda: saved(page(0 * ecg()), "PNG"),
    "CT": lambda: sample("693_J2KI.dcm"),
    "ultrasound": lambda: sample("examples_jpeg2k.dcm"),
    "report": lambda: sample("reportsi.dcm"),
    "noise waveform": lambda: waveform(np.random.default_rng(0).normal(0, 0.3, (12, 1000))),
    "one lead": lambda: waveform(ecg()[1:2], ["2:2"]),
}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("name", NO_ECG)
def test_what_is_no_ecg_is_refused(ask, name, model):
    assert ask(NO_ECG[name](), 422, model=model)["detail"]


def test_an_unknown_format_is_refused(ask):
    assert "JPEG" in ask(b"lead,value\nI,0.1\n", 415)["detail"]


def test_both_published_forms_of_a_page_agree(ask, shared_data):
    root = shared_data / "ecg" / "mendeley"
    jpegs = sorted((root / "jpeg_examples").iterdir())
    assert jpegs
    for jpeg in jpegs:
        lossless = root / jpeg.stem.rpartition("_")[0] / f"{jpeg.stem}.webp"
        first, second = (ask(path.read_bytes())["probabilities"] for path in (jpeg, lossless))
        assert first == pytest.approx(second, abs=0.08)


def test_the_cards_meet_their_floors():
    paper, default = (read_card(SHIPPED_MODELS / "ecg" / name) for name in ("paper", "default"))
    assert paper.measured.figures["log_loss"].value < paper.baseline["log_loss"]

    def figure(measurement, name):
        return default.further[measurement].figures[name].value

    assert figure("Mendeley, 3×4 pages", "accuracy_of_four_classes") >= 0.78
    assert figure("Acute infarctions of both sets", "called_normal") <= 0.05
    assert figure("PTB-XL fold 10, clean pages", "superclass_auroc") >= 0.88
    assert figure("PTB-XL fold 10, simulated photos", "superclass_auroc_loss") <= 0.04
    assert figure("PTB-XL fold 10, clean pages", "heart_rate_within_5_bpm") >= 0.95
    assert figure("PTB-XL fold 10, clean pages", "median_snr_db") >= 12


def test_half_gain_with_no_pulse_is_refused_until_the_gain_is_given(ask):
    halved = saved(render_page(ecg(), Style(gain=5, pulse="none")).rgb, "PNG")
    assert ask(halved, 422)["type"].endswith("unknown-gain")
    assert ask(halved, gain=5)["probabilities"] == pytest.approx(ask(PNG)["probabilities"], abs=0.1)
    assert ask(PNG, 422, gain=5)["type"].endswith("other-gain")


def test_fast_paper_with_no_text_is_refused_until_the_speed_is_given(ask):
    cropped = saved(render_page(ecg(), Style(speed=50, seconds=5)).rgb[:-60], "PNG")
    assert ask(cropped, 422)["type"].endswith("unknown-speed")
    assert ask(cropped, speed=50)["heart_rate_bpm"] == pytest.approx(72, abs=3)
    assert ask(cropped, 422, speed=30)["errors"][0]["pointer"] == "/speed"
    assert ask(PNG, 422, speed=50)["type"].endswith("other-speed")
