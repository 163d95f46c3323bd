"""Scans that overlap go to helper processes, and get the same answers."""

import os
import shutil

import pytest

from clinfer.api.query import QueryReader
from clinfer.api.spreading import LARGEST_COPY, Spreader
from clinfer.catalog import SHIPPED_MODELS, load_predictor
from clinfer.errors import Unreadable
from clinfer.helpers import HelperDied, Helpers
from clinfer.process import RemoteFault, describe_fault
from clinfer.tasks import get_task


@pytest.fixture(scope="module")
def spreader():
    return Spreader(helpers=1)


def overlapping(spreader, predictor, files, options):
    """The answer while another scan is being read, and whether this process gave it."""
    read_here = []

    class Watched(type(predictor)):
        def fields(self, files, options):
            if files == [b"first"]:
                return spreader.predict(self, second, options)
            read_here.append(True)
            return super().fields(files, options)

    second = files
    return spreader.predict(Watched(predictor.model), [b"first"], options), bool(read_here)


def example(task, query=""):
    task = get_task(task)
    return [task.example.content()], QueryReader(task.options).read(query.encode())


@pytest.mark.parametrize(
    ("task", "query"), [("ecg", "explain=1"), ("mri", "explain=1"), ("fmri", "tr=2&model=paper")]
)
def test_a_helper_gives_the_same_answer(spreader, catalog, task, query):
    files, options = example(task, query)
    predictor = catalog.get(task, options.model)
    expected = predictor.fields(files, options)
    assert overlapping(spreader, predictor, files, options) == (expected, False)


def test_a_helpers_refusal_arrives_whole(spreader, catalog):
    options = example("ecg")[1]
    with pytest.raises(Unreadable) as here:
        catalog.get("ecg").predict([b"no picture"], options)
    with pytest.raises(Unreadable) as there:
        overlapping(spreader, catalog.get("ecg"), [b"no picture"], options)
    assert vars(there.value) == vars(here.value)


def test_a_large_upload_is_not_copied(spreader, catalog):
    [picture], options = example("mri")
    assert overlapping(spreader, catalog.get("mri"), [picture + bytes(LARGEST_COPY)], options)[1]


def test_a_model_whose_folder_has_changed_still_answers(spreader, tmp_path):
    folder = shutil.copytree(SHIPPED_MODELS / "mri/default", tmp_path / "mri/default")
    predictor = load_predictor(folder)
    shutil.rmtree(folder)
    answer, read_here = overlapping(spreader, predictor, *example("mri"))
    assert (answer["model"]["version"], read_here) == (predictor.card.version, True)


def test_a_fault_in_a_helper_is_placed_without_its_message():
    helpers = Helpers()
    with pytest.raises(RemoteFault) as fault:
        helpers.call(int, "jane doe".title())
    assert describe_fault(fault.value).endswith("ValueError")
    assert "Jane Doe" not in describe_fault(fault.value)
    with pytest.raises(HelperDied):
        helpers.call(os.abort)
    assert helpers.call(abs, -1) == 1
