"""The parts of a model with a fallback share one process's open files and one driver's pool."""

import re
import subprocess

from small_models import DIGITS, PROJECT

RUNTIME = PROJECT / "tests/e2e/cli/counting_runtime"


def test_parts_that_do_not_fit_together_are_unloaded_in_turn(dlac, tmp_path):
    dlac("compile", DIGITS / "model.onnx", "--fallback", "c", "-o", "out")
    sources = [RUNTIME / "main.cc", "out/dlac_device_nvidia.cc"]
    subprocess.run(["c++", "-std=c++11", "-Iout", f"-I{RUNTIME}", *sources, "-pthread"], cwd=tmp_path, check=True)

    def loads(files, mebibytes):
        return subprocess.check_output(["./a.out", str(files), str(mebibytes << 20)], cwd=tmp_path, text=True)

    assert loads(10, 256) == "++++"
    assert loads(250, 1) == loads(10, 300) == "+++-+-+-+"


def test_the_program_knows_what_each_part_takes(dlac, tmp_path):
    dlac("compile", DIGITS / "model.onnx", "--fallback", "c", "-o", "out")
    sizes = [int(size) for size in re.findall(r"^memory \d+: (\d+) bytes", dlac("inspect", "out/model_0.nvdla"), re.M)]
    pool_bytes = sum(max(4096, 1 << (size - 1).bit_length()) for size in sizes)
    assert f", {len(sizes) + 1}, {pool_bytes}}};" in (tmp_path / "out/model.c").read_text()
