import csv
import io
import json
import signal
import subprocess
from functools import partial

import pytest

from clinfer.cli import main
from clinfer.tasks import TASK_NAMES, get_task
from tests.examples import send_example
from tests.processes import CLINFER, running


def predict(*arguments):
    return main(["predict", *map(str, arguments)])


def read_csv(path):
    return list(csv.DictReader(io.StringIO(path.read_text())))


@pytest.mark.parametrize("task", TASK_NAMES)
def test_it_gives_the_numbers_of_http_and_an_error_row_for_a_bad_file(serve, tmp_path, task):
    example, folder = get_task(task).example, tmp_path / "inputs"
    (folder / "deeper").mkdir(parents=True)
    (folder / "deeper" / example.file_name).write_bytes(example.content())
    (folder / ".DS_Store").write_bytes(b"\0")
    (folder / "deeper" / "loop").symlink_to(folder)
    flags = [f"--{name}={value}" for name, value in example.options.items()]
    expected = send_example(serve(task), task).json()["probabilities"]

    assert predict(task, folder, "--out", tmp_path / "good.jsonl", *flags) == 0
    answer = json.loads((tmp_path / "good.jsonl").read_text())
    assert answer["probabilities"] == pytest.approx(expected, abs=1e-6)

    (folder / "a-bad-file").write_bytes(b"\0 nonsense")
    assert predict(task, folder, tmp_path / "absent", "--out", tmp_path / "all.csv", *flags) == 1
    bad, good, absent = read_csv(tmp_path / "all.csv")
    assert [bool(row["error"]) for row in (bad, good, absent)] == [True, False, True]
    assert {name: float(good[name]) for name in expected} == pytest.approx(expected, abs=1e-6)
    assert good["file"] == str(folder / "deeper" / example.file_name)


def test_a_file_name_is_no_formula(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "=1+1").write_bytes(b"nonsense")
    predict("ecg", "=1+1", "--out", "out.csv")
    assert read_csv(tmp_path / "out.csv")[0]["file"] == "'=1+1"


def test_a_folder_can_be_one_person(tmp_path):
    (tmp_path / "person").mkdir()
    for name in "ab":
        (tmp_path / "person" / name).write_bytes(get_task("mri").example.content())
    assert predict("mri", tmp_path / "person", "--per-folder", "--out", tmp_path / "out.csv") == 0
    assert [row["file"] for row in read_csv(tmp_path / "out.csv")] == [str(tmp_path / "person")]


@pytest.mark.parametrize("flags", [["--tr=2"], ["--explain"], ["--per-folder"], ["--model=best"]])
def test_an_option_that_cannot_apply_is_refused(clinic, tmp_path, capsys, flags):
    assert predict("diabetes", clinic(tmp_path / "in.csv", 3), *flags) == 2
    assert not capsys.readouterr().out


def test_an_input_is_never_overwritten(clinic, tmp_path):
    table = clinic(tmp_path / "in.csv", 3)
    before = table.read_bytes()
    assert predict("diabetes", table, "--out", table) == 2
    assert predict("diabetes", tmp_path, "--out", table) == 2
    assert table.read_bytes() == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_the_earlier_result_and_nothing_else(tmp_path, stop):
    out = tmp_path / "out.csv"
    out.write_text("earlier")
    command = [CLINFER, "predict", "diabetes", "/dev/stdin", "--out", out]
    as_in_a_terminal = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with running(command, stdin=subprocess.PIPE, preexec_fn=as_in_a_terminal) as process:
        # The pipe holds little, so most of this has been scored when the write returns.
        process.stdin.write(b"age_years,sex,bmi\n" + b"50,male,30\n" * 300_000)
        process.stdin.flush()
        process.send_signal(stop)
        process.stdin.close()
        assert process.wait(60) != 0
    assert list(tmp_path.iterdir()) == [out]
    assert out.read_text() == "earlier"
