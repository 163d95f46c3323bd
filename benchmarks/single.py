"""One piece of work at a time, by HTTP and by command line, against its yardstick."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from nilearn.maskers import NiftiLabelsMasker
from PIL import Image

from benchmarks import servers
from benchmarks.inputs import Inputs
from benchmarks.report import table, timed
from benchmarks.servers import Server
from clinfer.catalog import find_model
from clinfer.runtime import Graph
from clinfer.tasks.fmri import atlas
from clinfer_training.mri.squeezenet import INPUT_SIDE, ImageNetScores
from clinfer_training.networks import export_network

Work = Callable[[], object]


def tables(inputs: Inputs) -> Iterator[str]:
    survey, out = inputs.survey_table(250_000), inputs.folder / "out.csv"
    model = find_model("diabetes", None, None) / "model.onnx"
    script = [sys.executable, Path(__file__).parent / "peers/pandas_script.py", model, survey, out]
    with servers.clinfer() as server:
        works = {
            "pandas and ONNX Runtime script": lambda: subprocess.run(script, check=True),
            "HTTP, CSV answer": _post(server, "diabetes/batch", survey, "text/csv"),
            "HTTP, JSON answer": _post(server, "diabetes/batch", survey),
            "clinfer predict": _predict("diabetes", survey, out),
        }
        yield timed("250,000 rows", works, rounds=5)


def ecg(inputs: Inputs) -> Iterator[str]:
    with servers.clinfer() as server:
        works = {
            "Pillow decodes the page": lambda: Image.open(inputs.ecg_page).load(),
            "page": _post(server, "ecg", inputs.ecg_page),
            "page, explain=true": _post(server, "ecg?explain=true", inputs.ecg_page),
            "12-megapixel photo": _post(server, "ecg", inputs.ecg_photo),
        }
        yield timed("ECG by HTTP", works, rounds=11)


def mri(inputs: Inputs) -> Iterator[str]:
    picture = {"picture": np.zeros((1, INPUT_SIDE, INPUT_SIDE), np.float32)}
    squeezenet = Graph(export_network(ImageNetScores(), picture).onnx)
    with servers.clinfer() as server:
        works = {
            "one fp32 SqueezeNet pass": lambda: squeezenet(**picture),
            "slice": _post(server, "mri", inputs.mri_slice),
            "slice, explain=true": _post(server, "mri?explain=true", inputs.mri_slice),
        }
        if inputs.t1_volume:
            works["T1 volume"] = _post(server, "mri", inputs.t1_volume)
        yield timed("MRI by HTTP", works, rounds=11)


def fmri(inputs: Inputs) -> Iterator[str]:
    run = inputs.fmri_run(200)
    labels = Path(atlas.__file__).with_name("aal") / "aal.nii.gz"
    masker = partial(NiftiLabelsMasker, labels, standardize=None)
    with servers.clinfer() as server:
        works = {
            "nilearn's masker alone": lambda: masker().fit_transform(run),
            "200 frames at 3 mm": _post(server, "fmri", run),
            "200 frames, explain=true": _post(server, "fmri?explain=true", run),
        }
        yield timed("fMRI by HTTP", works, rounds=3)


def growth(inputs: Inputs) -> Iterator[str]:
    """`clinfer predict` on the usual size and far more: wall time, and peak memory."""
    out, slices = inputs.folder / "out.csv", inputs.folder / "slices"
    slices.mkdir()
    for number in range(1000):
        (slices / str(number)).write_bytes(inputs.mri_slice.read_bytes())
    jobs = {
        "250,000 rows": ("diabetes", inputs.survey_table(250_000)),
        "10 million rows": ("diabetes", inputs.survey_table(10_000_000)),
        "one MRI slice": ("mri", inputs.mri_slice),
        "1,000 MRI slices": ("mri", slices),
        "one ECG page": ("ecg", inputs.ecg_page),
        "fMRI, 200 frames": ("fmri", inputs.fmri_run(200)),
        "fMRI, 2,000 frames": ("fmri", inputs.fmri_run(2000)),
    }
    rows = []
    for name, (task, path) in jobs.items():
        started = time.perf_counter()
        megabytes = _predict(task, path, out)()
        rows.append((name, time.perf_counter() - started, megabytes))
    yield table("clinfer predict", ["input", "seconds", "peak MB"], rows)


def footprint(_: Inputs) -> Iterator[str]:
    starts = []
    for _round in range(5):
        with servers.clinfer() as server:
            starts.append(server.start_seconds)
            megabytes = server.megabytes()
    files = (file for file in servers.environment().glob("lib/**/*") if file.is_file())
    size = sum(file.stat().st_size for file in files) / 1e6
    header = ["start to ready, s", "memory at rest, MB", "installed, MB"]
    yield table("Footprint", header, [[median(starts), megabytes, size]])


def _post(server: Server, path: str, file: Path, accept: str = "application/json") -> Work:
    body = file.read_bytes()

    def post() -> None:
        status, answer = server.post(path, body, accept)
        if status != 200:
            raise RuntimeError(f"{path} refused {file.name}: {answer!r}")

    return post


def _predict(task: str, path: Path, out: Path) -> Callable[[], float]:
    """Runs the command, and gives its peak memory in MB as GNU time reports it."""
    command = [servers.environment() / "bin/clinfer", "predict", task, path, "--out", out]

    def predict() -> float:
        ran = subprocess.run(["time", "-f", "%M", *command], capture_output=True, check=True)
        return float(ran.stderr.splitlines()[-1]) * 1024 / 1e6

    return predict
