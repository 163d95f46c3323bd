"""Model folders: what is verified, and what is never overwritten."""

import hashlib
import json
import shutil

import numpy as np
import pytest
import torch

from clinfer.catalog import SHIPPED_MODELS, Catalog
from clinfer.cli import main
from clinfer.errors import SetupError
from clinfer.runtime import Model, read_card
from clinfer_training.networks import export_network


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SHIPPED_MODELS / "diabetes/paper", tmp_path / "diabetes/paper")


@pytest.mark.parametrize("name", ["model.onnx", "reference.npz", "card.json"])
@pytest.mark.parametrize("damage", ["cut", "gone"])
def test_a_damaged_or_missing_file_is_named(folder, name, damage):
    path = folder / name
    path.write_bytes(path.read_bytes()[:-9]) if damage == "cut" else path.unlink()
    with pytest.raises(SetupError, match=str(path)):
        Catalog.load(folder.parents[1])


@pytest.mark.parametrize(
    "edit",
    [{"format_version": 2}, {"classes": ["diabetes", "no_diabetes"]}, {"files": {"../x.npz": ""}}],
)
def test_a_card_that_was_altered_or_is_from_a_later_release_is_refused(folder, edit):
    path = folder / "card.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | edit))
    with pytest.raises(SetupError, match=r"card\.json"):
        Model.load(folder)


def test_a_graph_that_misses_its_reference_output_is_refused(folder):
    path, card = folder / "reference.npz", read_card(folder)
    reference = {k: v + 0.01 * (".output." in k) for k, v in np.load(path).items()}
    np.savez(path, **{k: v.astype(np.float32) for k, v in reference.items()})
    files = card.files | {path.name: hashlib.sha256(path.read_bytes()).hexdigest()}
    resealed = card.model_copy(update={"files": files}).sealed()
    (folder / "card.json").write_text(resealed.model_dump_json())
    with pytest.raises(SetupError, match="reference output"):
        Model.load(folder)


def test_own_models_join_the_shipped_ones(folder):
    card = read_card(folder).model_copy(update={"name": "ours"})
    (folder / "card.json").write_text(card.model_dump_json())
    folder.rename(folder.with_name("ours"))
    catalog = Catalog.load(SHIPPED_MODELS, folder.parents[1])
    assert catalog.get("diabetes", "ours").card.name == "ours"
    assert catalog.get("diabetes").card.name == "default"


def test_training_does_not_overwrite_a_model_unasked(folder, tmp_path, capsys):
    arguments = ["train", "diabetes", "--recipe=paper", f"--data={tmp_path}", f"--out={tmp_path}"]
    assert main(arguments) == 2
    assert "--replace" in capsys.readouterr().err


def test_an_export_that_differs_from_the_network_is_refused():
    class Branching(torch.nn.Module):
        def forward(self, values):
            return values + 1 if values.sum() > 0 else values - 1  # a trace keeps one branch

    ones = np.ones((1, 2), np.float32)
    with pytest.raises(RuntimeError, match="from PyTorch"):
        export_network(Branching(), {"values": ones}, check_on={"values": -ones})
