"""Generated inputs. Real files can take the place of the ECG page and the MRI slice."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
from PIL import Image

from clinfer.tasks import get_task
from clinfer.tasks.diabetes.records import COLUMNS
from clinfer.tasks.fmri import atlas
from clinfer.tasks.fmri.example import generated_signals
from clinfer.tasks.symptoms.vocabulary import vocabulary
from clinfer_training.diabetes.data import generated_records
from clinfer_training.ecg.render import Style, photograph, render_page, synthetic_ecg

DISTINCT_RECORDS = 64


@dataclass
class Inputs:
    folder: Path
    real_ecg: Path | None = None
    real_mri: Path | None = None
    t1_volume: Path | None = None
    trainings: Sequence[str] = ()  # the arguments of each `clinfer train` to time

    def __post_init__(self) -> None:
        self.random = np.random.default_rng(0)

    def survey(self, rows: int) -> pd.DataFrame:
        return pd.DataFrame(generated_records(count=rows).astype(int), columns=COLUMNS)

    def survey_table(self, rows: int) -> Path:
        """As the public file is written, with `1.0` for 1."""
        block = self.survey(min(rows, 250_000)).astype(float).to_csv(index=False).encode()
        header, _, lines = block.partition(b"\n")
        return self.file(f"{rows}.csv", header + b"\n" + lines * max(1, rows // 250_000))

    def records(self, task: str) -> list[Path]:
        if task == "diabetes":
            records = self.survey(DISTINCT_RECORDS).to_dict("records")
        else:
            names = [entry.name for entry in vocabulary().symptoms]
            picks = (self.random.choice(names, 3, replace=False) for _ in range(DISTINCT_RECORDS))
            records = [{"symptoms": pick.tolist()} for pick in picks]
        return [self.file(f"{task}-{n}", json.dumps(r).encode()) for n, r in enumerate(records)]

    @cached_property
    def ecg_page(self) -> Path:
        if self.real_ecg:
            return self.real_ecg
        drawn = Image.fromarray(render_page(synthetic_ecg(self.random), Style()).rgb)
        page = Image.new("RGB", (2213, 1572), "white")
        drawn.thumbnail(page.size)
        page.paste(drawn)
        page.save(self.folder / "page.jpg", quality=90)
        return self.folder / "page.jpg"

    @cached_property
    def ecg_photo(self) -> Path:
        page = photograph(render_page(synthetic_ecg(self.random), Style()), self.random)
        photo = Image.fromarray(page.rgb)
        scale = (12e6 / (photo.width * photo.height)) ** 0.5
        photo = photo.resize((round(photo.width * scale), round(photo.height * scale)))
        photo.save(self.folder / "photo.jpg", quality=90)
        return self.folder / "photo.jpg"

    @cached_property
    def mri_slice(self) -> Path:
        return self.real_mri or self.file("slice", get_task("mri").example.content())

    def fmri_run(self, frames: int, millimetres: int = 3) -> Path:
        """A gzipped float32 run in MNI space: a signal in each region, under voxel noise."""
        affine = np.diag([millimetres] * 3 + [1.0])
        affine[:3, 3] = [-90, -126, -72]
        i, j, k = (extent // millimetres + 1 for extent in (180, 216, 180))
        labels = atlas.labels_on_grid((i, j, k), affine)
        regions = generated_signals(self.random, frames)
        signals = np.column_stack([regions, regions.mean(axis=1)])  # the last is white matter
        run = np.zeros((frames, len(labels)), np.float32)
        inside = np.flatnonzero(labels)
        for frame, signal in zip(run, signals, strict=True):
            frame[inside] = signal[labels[inside] - 1] + self.random.normal(0, 5, len(inside))
        image = nibabel.Nifti1Image(run.reshape(frames, k, j, i).T, affine)
        image.set_sform(affine, "mni")
        image.header.set_zooms([millimetres] * 3 + [2])
        image.header.set_xyzt_units("mm", "sec")
        path = self.folder / f"run-{frames}.nii.gz"
        image.to_filename(path)
        return path

    def file(self, name: str, content: bytes) -> Path:
        (self.folder / name).write_bytes(content)
        return self.folder / name
