"""Short, seeded runs of schemathesis and a file mutator. FUZZ_SCALE=N makes them N times longer."""

import gzip
import io
import json
import os
import random
import zipfile

import nibabel
import numpy as np
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from pydicom.data import get_testdata_file
from schemathesis import GenerationMode
from schemathesis.specs.openapi import checks

from clinfer.tasks import get_task
from tests.processes import REPOSITORY

pytestmark = pytest.mark.filterwarnings("ignore")  # as in a serving process

SCALE = int(os.environ.get("FUZZ_SCALE", "1"))


CHECKS = [
    schemathesis.checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
PATHS = json.loads((REPOSITORY / "openapi/openapi.json").read_text())["paths"]


@pytest.fixture(scope="module")
def api(client):
    return schemathesis.openapi.from_asgi("/openapi.json", client.app)


@pytest.mark.parametrize("path", PATHS)
@settings(max_examples=20 * SCALE, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_every_response_is_as_the_schema_says(api, path, data):
    [operation] = api[path].values()
    takes_input = path.startswith("/predict")
    modes = list(GenerationMode) if takes_input else [GenerationMode.POSITIVE]
    cases = st.one_of([operation.as_strategy(generation_mode=mode) for mode in modes])
    data.draw(cases).call_and_validate(checks=CHECKS)


def example(task):
    return get_task(task).example.content()


def saved_as(task, kind):
    picture, buffer = Image.open(io.BytesIO(example(task))).convert("RGB"), io.BytesIO()
    picture.thumbnail((600, 600))
    picture.save(buffer, kind)
    return buffer.getvalue()


def dicom(name):
    with open(get_testdata_file(name, download=False), "rb") as file:  # noqa: PTH123
        return file.read()


def nifti(shape, millimetres):
    affine = np.diag([millimetres] * 3 + [1.0])
    affine[:3, 3] = [-90, -126, -72]
    image = nibabel.Nifti1Image(
        np.random.default_rng(0).integers(99, size=shape, dtype="u1"), affine
    )
    image.set_sform(affine, "mni")
    return image.to_bytes()


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("a"), content, zipfile.ZIP_DEFLATED)
        archive.writestr(zipfile.ZipInfo("b"), content)
    return buffer.getvalue()


TABLE = b'id;age_years;sex;bmi\r\n"a";50;male;30,5\r\nb;61;F;22\r\n'
SEEDS = {
    "record": ("diabetes", lambda: example("diabetes")),
    "names": ("symptoms", lambda: example("symptoms")),
    "table": ("diabetes/batch", lambda: TABLE),
    "gzipped table": ("diabetes/batch", lambda: gzip.compress(TABLE, mtime=0)),
    "symptom table": ("symptoms/batch", lambda: b'id,symptoms\n1,"cough, fever"\n2,itching\n'),
    "array": ("symptoms/batch", lambda: b"[%s, %s]" % (example("symptoms"), example("symptoms"))),
    **{kind: ("mri", lambda kind=kind: saved_as("mri", kind)) for kind in ("PNG", "TIFF", "WEBP")},
    **{kind: ("ecg", lambda kind=kind: saved_as("ecg", kind)) for kind in ("JPEG", "PDF", "BMP")},
    "waveform": ("ecg", lambda: dicom("waveform_ecg.dcm")),
    "dicom": ("mri", lambda: dicom("MR_small.dcm")),
    "dicom rle": ("mri", lambda: dicom("MR_small_RLE.dcm")),
    "zip": ("mri", lambda: zipped(dicom("MR_small.dcm"))),
    "volume": ("mri", lambda: nifti((24, 28, 24), 8)),
    "run": ("fmri?tr=2", lambda: nifti((24, 28, 24, 70), 8)),
    "gzipped run": ("fmri", lambda: gzip.compress(nifti((12, 14, 12, 70), 16), mtime=0)),
    "series": ("fmri?tr=2", lambda: example("fmri")),
}
SPLICES = [
    b"\0" * 4,
    b"\xff" * 4,
    b"\x7f\xff\xff\xff",
    b"1e999",
    b"NaN",
    b'"',
    b"[" * 40,
    b"\n",
    b"-",
]


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 8])):
        reach = chance.choice([400, 2000, len(data)])  # headers more often than the rest
        at, splice = chance.randrange(min(reach, len(data)) + 1), chance.choice(SPLICES)
        span, new = chance.choice(
            [(1, chance.randbytes(1))] * 4
            + [(len(splice), splice)] * 3
            + [(0, splice), (chance.randrange(20), b""), (len(data), b"")]
        )
        data[at : at + span] = new
    return bytes(data)


@pytest.mark.parametrize("name", SEEDS)
def test_a_mutated_file_is_answered_or_refused(client, name):
    path, seed = SEEDS[name]
    data, chance = seed(), random.Random(name)
    for number in range(20 * SCALE):
        response = client.post(f"/predict/{path}", content=mutated(data, chance))
        assert response.status_code in (200, 413, 415, 422), number
        if response.status_code == 200:
            for row in response.json().get("results", [response.json()]):
                assert "error" in row or sum(row["probabilities"].values()) == pytest.approx(1)
