"""The model folders that earlier releases wrote still answer. They come from git's history."""

import io
import subprocess
import tarfile

import pytest

from clinfer.catalog import find_models
from tests.examples import send_example
from tests.processes import REPOSITORY

RELEASES = {"format 1": "b5321d7"}


@pytest.mark.parametrize("commit", RELEASES.values(), ids=RELEASES)
def test_every_released_model_opens_and_answers(commit, serve, tmp_path):
    command = ["git", "-C", REPOSITORY, "archive", f"{commit}:models/clinfer_models"]
    archive = subprocess.run(command, capture_output=True)
    if archive.returncode:
        pytest.skip("needs a clone with its history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as folders:
        folders.extractall(tmp_path, filter="data")
    models = find_models(tmp_path)
    assert len(models) == 11
    for task, name in models:
        answer = send_example(serve(task, tmp_path), task, model=name).json()
        assert answer["model"]["name"] == name
        assert sum(answer["probabilities"].values()) == pytest.approx(1)
