"""Inputs past each limit: how long the refusal takes, and the server's peak memory by then."""

import gzip
import io
import json
import re
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path

import nibabel
from PIL import Image

from benchmarks import servers
from benchmarks.inputs import Inputs
from benchmarks.report import table
from clinfer import limits


def refusals(inputs: Inputs) -> Iterator[str]:
    rows = []
    with servers.clinfer() as server:
        status = Path(f"/proc/{server.family()[1].pid}/status")
        for name, path, body in _past_limits(inputs):
            status.with_name("clear_refs").write_text("5")  # resets the peak
            started = time.perf_counter()
            code, problem = server.post(path, body)
            seconds = time.perf_counter() - started
            peak = int(re.findall(r"VmHWM:\s*(\d+)", status.read_text())[0]) * 1024 / 1e6
            cause = json.loads(problem).get("type", "").rpartition(":")[2]
            rows.append((name, f"{code} {cause}", seconds, peak))
    yield table("Past a limit, upload included", ["input", "answer", "seconds", "peak MB"], rows)


def _past_limits(inputs: Inputs) -> Iterator[tuple[str, str, bytes]]:
    picture = io.BytesIO()
    Image.new("1", (20_000, 20_000)).save(picture, "PNG")
    yield "a body of 257 MiB", "ecg", bytes(limits.ECG_BYTES + limits.MIB)
    yield "a PNG of 400 million pixels", "ecg", picture.getvalue()
    yield "a zip that inflates to 1.1 GiB", "mri", _zip(11, 103 * limits.MIB)
    yield "a zip of 2,001 members", "mri", _zip(limits.FILES + 1, 1)
    yield "a volume of 1,000 cubed", "mri", _nifti_header((1000, 1000, 1000))
    yield "a run of 30,000 frames", "fmri", _nifti_header((91, 109, 91, 30_000))
    yield "JSON nested 10,000 deep", "diabetes", b"[" * 10_000 + b"]" * 10_000
    survey = inputs.survey_table(limits.ROWS).read_bytes()
    yield "1,000,001 CSV rows", "diabetes/batch", survey + survey.splitlines()[1]
    record = b'{"age_years":50,"sex":"male","bmi":30}'
    yield "1,000,001 JSON rows", "diabetes/batch", b"[%s]" % b",".join([record] * (limits.ROWS + 1))
    endless = gzip.compress(b"age_years,sex,bmi\n" + b"50,male,30\n" * 70_000_000, 1)
    yield "a gzipped table of 70 million rows", "diabetes/batch", endless


def _zip(members: int, size: int) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for number in range(members):
            archive.writestr(str(number), bytes(size))
    return buffer.getvalue()


def _nifti_header(shape: tuple[int, ...]) -> bytes:
    header = nibabel.Nifti1Header()
    header.set_data_shape(shape)
    header.set_data_offset(352)
    return gzip.compress(header.binaryblock + bytes(4096))
