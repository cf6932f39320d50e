"""dlac export: traces, and what it refuses."""

import re

import pytest
from small_models import DIGITS, contents

IMAGE = DIGITS / "test_data_set_0/input_0.pb"
TRACES = {"cfg": "out/model.cfg", "txn": "out/input.txn"}


@pytest.fixture(autouse=True)
def loadable(dlac):
    dlac("calibrate", DIGITS / "model.onnx", "--data", DIGITS, "-o", "table.json")
    small = ("--config", "nv_small", "--calibration", "table.json", "--engine-softmax", "off")
    dlac("run", DIGITS / "model.onnx", *small, "--input", IMAGE, "--output-dir", ".", "--keep", ".")


def play(dlac, kind, status=0):
    return dlac("--play", TRACES[kind], "--strict", program="nvdla-sim", status=status)


@pytest.mark.parametrize("kind", TRACES)
def test_a_trace_passes_until_a_weight_changes(dlac, tmp_path, kind):
    dlac("export", "model.nvdla", "--format", kind, "--input", "input_0.bin", "-o", "out")
    play(dlac, kind)
    # The last layer is a CPU task, so this also shows that its input is checked.
    weights = tmp_path / ("out/model_weights.dat" if kind == "cfg" else "out/weights.dat")
    weights.write_text(re.sub(r"(?<= )0x0[1-3](?= 0x)", "0x04", weights.read_text()))
    play(dlac, kind, status=1)


def test_both_kinds_share_a_folder_and_take_any_line_ends(dlac, tmp_path):
    for kind in TRACES:
        dlac("export", "model.nvdla", "--format", kind, "-o", "out")
    for file in (tmp_path / "out").iterdir():
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r"))
    for kind in TRACES:
        assert "warning" not in play(dlac, kind)


def test_a_trace_that_checks_no_result_says_so(dlac, tmp_path):
    dlac("export", "model.nvdla", "--format", "txn", "-o", "out")
    trace = tmp_path / TRACES["txn"]
    trace.write_text(trace.read_text().replace("dump_mem", "# dump_mem"))
    assert "no result in memory was checked" in play(dlac, "txn")


def test_a_txn_masks_the_interrupts_before_any_engine_starts(dlac, tmp_path):
    # The line of NVIDIA's player would otherwise be high already at the first wait.
    dlac("export", "model.nvdla", "--format", "txn", "-o", "out")
    first = re.search(r"^write_reg .*", (tmp_path / TRACES["txn"]).read_text(), re.MULTILINE)[0]
    assert first.startswith("write_reg 0xffff0401 0x003f03ff")


@pytest.mark.parametrize("kind", TRACES)
def test_without_inputs_a_trace_has_seeded_ones(dlac, tmp_path, kind):
    assert "random" in dlac("export", "model.nvdla", "--format", kind, "-o", "out")
    play(dlac, kind)
    dlac("export", "model.nvdla", "--format", kind, "-o", "again")
    assert contents(tmp_path / "out") == contents(tmp_path / "again")


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["model.nvdla", "--format", "baremetal", "--config", "nv_small_256"], "built for nv_small, not nv_small_256"),
        (["model.nvdla", "--format", "baremetal", "--descriptors", "2018"], "2019"),
        (["model.nvdla", "--format", "baremetal", "--name", "my-net"], "not a C identifier"),
        (["model.nvdla", "--format", "baremetal", "--name", "dlac_nvdla"], "the driver's own names"),
        (["model.nvdla", "--format", "txn", "--input", "table.json"], "model.nvdla: input 0 has"),
        (["model.nvdla", "--format", "cfg", "--input", "missing.bin"], "missing.bin"),
        (["table.json", "--format", "cfg"], "table.json"),
    ],
)
def test_a_refusal_leaves_the_earlier_output(dlac, tmp_path, arguments, words):
    for kind in "baremetal", "cfg", "txn":
        dlac("export", "model.nvdla", "--format", kind, "-o", "out")
    before = contents(tmp_path / "out")
    assert words in dlac("export", *arguments, "-o", "out", status=2)
    assert contents(tmp_path / "out") == before


def test_a_configuration_of_ones_own_must_be_given_again(dlac, tmp_path):
    (tmp_path / "mine.json").write_text('{"version": 1, "base": "nv_small", "bank_entries": 128}')
    dlac("compile", DIGITS / "model.onnx", "--config", "mine.json", "--calibration", "table.json", "-o", "mine.nvdla")
    assert "built for 'mine'" in dlac("export", "mine.nvdla", "--format", "cfg", "-o", "out", status=2)
    dlac("export", "mine.nvdla", "--format", "cfg", "--config", "mine.json", "-o", "out")
    dlac("--play", "out/model.cfg", "--config", "mine.json", "--strict", program="nvdla-sim")
    assert "written for 'mine'" in play(dlac, "cfg", status=2)

    (tmp_path / "mine.json").write_text('{"version": 1, "base": "nv_small_256"}')
    edited = ("mine.nvdla", "--config", "mine.json")
    assert "the file as it was" in dlac("export", *edited, "--format", "baremetal", "-o", "out", status=2)
    assert "the file as it was" in dlac(*edited, "--check", program="nvdla-sim", status=2)
