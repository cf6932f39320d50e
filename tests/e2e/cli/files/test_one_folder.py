"""Several compiles into one folder never leave a mix."""

import fcntl
import subprocess

import numpy as np
import pytest
from mixed_models import save_with_softmax
from onnx import helper
from small_models import DIGITS, contents, save_model

TWO_PARTS = ["compile", "model.onnx", "--fallback", "c", "--main"]
ONE_PART = ["compile", DIGITS / "model.onnx", "--fallback", "c"]
ONLY_C = ["compile", DIGITS / "model.onnx", "--target", "c"]


@pytest.fixture(autouse=True)
def model(tmp_path):
    save_with_softmax(tmp_path)


@pytest.fixture
def alone(dlac, tmp_path):
    def alone(command, folder):
        dlac(*command, "-o", folder)
        return contents(tmp_path / folder)

    return alone


@pytest.mark.parametrize("second", [ONE_PART, ONLY_C])
def test_a_compile_removes_what_the_last_one_left(alone, second):
    alone(TWO_PARTS, "out")
    assert alone(second, "out") == alone(second, "fresh")


def test_it_spares_changed_files_and_those_of_another_name(dlac, tmp_path):
    dlac(*TWO_PARTS, "-o", "out")
    dlac(*ONE_PART, "-o", "out", "--name", "other")
    (tmp_path / "out/model_main.c").write_text("// my own program")
    (tmp_path / "out/model_7.nvdla").write_text("my own loadable")
    before = {path.name for path in contents(tmp_path / "out")}
    dlac(*ONLY_C, "-o", "out")
    assert before - {path.name for path in contents(tmp_path / "out")} == {"model_0.nvdla", "model_1.nvdla"}


def test_racing_compiles_leave_one_of_them_whole(request, alone, tmp_path):
    commands = [TWO_PARTS, ONE_PART, ONLY_C]
    wholes = [alone(command, f"alone{index}") for index, command in enumerate(commands)]
    program = request.config.getoption("programs") / "dlac"
    for _ in range(10):
        racers = [subprocess.Popen([program, *command, "-o", "out"], cwd=tmp_path) for command in commands * 2]
        assert [racer.wait() for racer in racers] == [0] * len(racers)
        assert contents(tmp_path / "out") in wholes


def test_nothing_is_replaced_while_another_compile_commits(request, alone, tmp_path):
    before, after = alone(ONLY_C, "out"), alone(TWO_PARTS, "fresh")
    with open(tmp_path / "out/.dlac-lock.tmp", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        (tmp_path / lock.name).chmod(0o600)
        process = subprocess.Popen(
            [request.config.getoption("programs") / "dlac", *TWO_PARTS, "-o", "out"], cwd=tmp_path
        )
        # It opens the lock for all to write just before it waits.
        while process.poll() is None and (tmp_path / lock.name).stat().st_mode & 0o777 == 0o600:
            pass
        assert contents(tmp_path / "out").items() >= before.items()
    assert process.wait() == 0
    assert contents(tmp_path / "out") == after


def test_a_run_leaves_no_output_of_another_model(dlac, tmp_path):
    np.save(tmp_path / "one.npy", np.ones(2))
    for names in "abc", "a":
        nodes = [helper.make_node("Relu", ["x"], [name]) for name in names]
        save_model(tmp_path / "net.onnx", nodes, {"x": [2]}, dict.fromkeys(names, [2]))
        dlac("run", "net.onnx", "--target", "reference", "--input", "one.npy", "-o", "out")
        assert len(contents(tmp_path / "out")) == len(names)
