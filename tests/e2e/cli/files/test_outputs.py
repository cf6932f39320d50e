"""Outputs appear whole or not at all, and trouble in writing them is never a signal."""

import os
import resource
import signal
import subprocess

import numpy as np
import pytest
from onnx import helper, numpy_helper
from small_models import DIGITS, contents, save_model

MODEL = DIGITS / "model.onnx"
SEVEN = DIGITS / "test_data_set_0/input_0.pb"

# Each writes below the folder "out", and at least one file of more than 16 bytes.
WRITERS = [
    ["dlac", "compile", MODEL, "-o", "out/net.nvdla"],
    ["dlac", "compile", MODEL, "--target", "c", "-o", "out"],
    ["dlac", "compile", MODEL, "--fallback", "c", "-o", "out"],
    ["dlac", "run", MODEL, "--input", SEVEN, "--output-dir", "out"],
    ["dlac", "run", MODEL, "--input", SEVEN, "--output-dir", "out", "--keep", "out"],
    ["dlac", "calibrate", MODEL, "--data", DIGITS, "-o", "out/table.json"],
    ["dlac", "report", MODEL, "-o", "out/page.html", "--json", "out/data.json"],
    ["dlac", "test", DIGITS, "--junit", "out/junit.xml", "--markdown", "out/table.md", "--save", "out/run.json"],
    ["dlac", "set-dims", MODEL, "--dim", "image:0=N", "-o", "out/open.onnx"],
    ["dlac-opt", MODEL, "-o", "out/net.dlac"],
    ["onnc", MODEL, "-o", "out/service.c"],
    ["onni", MODEL, SEVEN, "-o", "out/scores.pb"],
    ["pb2t", SEVEN, "out/net.input"],
]


def make_old(folder):
    for path in contents(folder):
        (folder / path).write_bytes(b"old")
    return contents(folder)


@pytest.fixture
def start(request, tmp_path):
    def start(*arguments, program="dlac", **options):
        return subprocess.Popen([request.config.getoption("programs") / program, *arguments], cwd=tmp_path, **options)

    return start


@pytest.mark.parametrize("command", WRITERS, ids=lambda command: " ".join(w for w in command if isinstance(w, str)))
def test_a_write_that_fails_leaves_what_was_there(dlac, tmp_path, command):
    program, *arguments = command
    assert "cannot be written" in dlac(*arguments, program=program, status=2, file_bytes=16)
    assert not list(tmp_path.iterdir())

    dlac(*arguments, program=program)
    largest = max(map(len, contents(tmp_path).values()))
    before = make_old(tmp_path)
    dlac(*arguments, program=program, status=2, file_bytes=largest * 9 // 10)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["model.weights", "model_0.nvdla"])
def test_a_full_disk_under_one_file_leaves_the_others(dlac, tmp_path, name):
    dlac("compile", MODEL, "--fallback", "c", "-o", "out")
    (tmp_path / "out" / name).unlink()
    (tmp_path / "out" / name).symlink_to("/dev/full")
    before = make_old(tmp_path)
    assert f"{name}: cannot be written" in dlac("compile", MODEL, "--fallback", "c", "-o", "out", status=2)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_kill_while_writing_leaves_the_earlier_output(dlac, start, tmp_path, number):
    weights = helper.make_node("Constant", [], ["w"], value=numpy_helper.from_array(np.ones([512, 512], np.float32)))
    nodes = [weights, helper.make_node("MatMul", ["x", "w"], ["y"])]
    save_model(tmp_path / "net.onnx", nodes, {"x": [1, 512]}, {"y": [1, 512]})
    command = ["compile", "net.onnx", "--target", "c", "-o", "out"]
    dlac(*command)
    (tmp_path / "out/model.weights").unlink()
    before = make_old(tmp_path / "out")

    # The weights are more than a pipe holds, so the writer stands still there.
    os.mkfifo(tmp_path / "out/model.weights")
    process = start(*command)
    with open(tmp_path / "out/model.weights", "rb") as pipe:
        pipe.read(1)
        process.send_signal(number)
        assert process.wait() == -number
    after = contents(tmp_path / "out")
    assert after == before if number == signal.SIGTERM else after.items() > before.items()


@pytest.mark.parametrize(
    ("path", "words"),
    [("", "is empty"), ("new/", "is a folder"), ("file/net", "is a file"), ("/proc/net.nvdla", "cannot be written")],
)
def test_a_path_that_cannot_be_written_is_named(dlac, tmp_path, path, words):
    (tmp_path / "file").touch()
    assert words in dlac("compile", MODEL, "-o", path, status=2)
    assert os.listdir(tmp_path) == ["file"]


@pytest.mark.parametrize(
    "command",
    [
        ["dlac", "compile", "net.onnx", "-o", "./net.onnx"],
        ["dlac", "calibrate", "net.onnx", "--data", DIGITS, "-o", "net.onnx"],
        ["dlac", "report", "net.onnx", "--json", "net.onnx"],
        ["dlac-opt", "net.onnx", "-o", "net.onnx"],
        ["onnc", "net.onnx", "-o", "net.onnx"],
        ["pb2t", SEVEN, "second.pb"],
    ],
)
def test_an_output_never_replaces_an_input(dlac, tmp_path, command):
    (tmp_path / "net.onnx").write_bytes(MODEL.read_bytes())
    (tmp_path / "second.pb").write_bytes(SEVEN.read_bytes())
    before = contents(tmp_path)
    assert "would replace" in dlac(*command[1:], program=command[0], status=2)
    assert contents(tmp_path) == before


def test_two_outputs_cannot_be_one_file(dlac, tmp_path):
    assert "the same file" in dlac("test", DIGITS, "--junit", "out/a", "--save", "out/./a", status=2)
    assert not list(tmp_path.iterdir())


def test_a_descriptors_name_is_written_through(dlac, start, tmp_path):
    with open(tmp_path / "printed", "wb") as file:
        assert start("compile", MODEL, "-o", "/dev/fd/1", stdout=file).wait() == 0
    dlac("compile", MODEL, "-o", "named")
    assert (tmp_path / "printed").read_bytes() == (tmp_path / "named").read_bytes()


@pytest.mark.parametrize("arguments", [["ops"], ["--help"], ["test", DIGITS]])
def test_a_closed_pipe_is_no_failure_and_a_full_one_is(start, arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed, open("/dev/full", "wb") as full:
        assert start(*arguments, stdout=closed, stderr=closed).wait() == 0
        assert start(*arguments, stdout=full, stderr=full).wait() == 2


def test_running_out_of_memory_is_a_refusal(start):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))

    if start("--version", preexec_fn=limit_memory).wait() != 0:
        pytest.skip("a program with sanitizers cannot start under this limit")
    process = start("compile", "/dev/zero", "-o", "out", preexec_fn=limit_memory, stderr=subprocess.PIPE)
    assert b"error: " in process.communicate()[1] and process.returncode == 2
