import functools
import importlib.util
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from small_models import DIGITS, PROJECT, read_tensor

INTERPRETERS = {"python": [sys.executable, "-c"], "sh": ["bash", "-euc"]}


def blocks_of(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", (PROJECT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)


BLOCKS = blocks_of("guide.md")


def run_in(request, folder, language, code):
    """Runs a block of a page, and returns what it printed."""
    if language == "c":
        (folder / "board.c").write_text(code)
        return ""
    if "import torch" in code:
        if not importlib.util.find_spec("torch"):
            # PyTorch exported this one, and it has the same input.
            shutil.copy(DIGITS / "model.onnx", folder)
            return ""
        code = f"import torch; torch.manual_seed(0)\n{code}"
    path = f"{request.config.getoption('programs').resolve()}{os.pathsep}{os.environ['PATH']}"
    command = [*INTERPRETERS[language], code]
    result = subprocess.run(command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert result.returncode == 0, code + result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def run_block(request, tmp_path_factory):
    """Runs a block of the guide in the folder where the earlier ones ran."""
    return functools.partial(run_in, request, tmp_path_factory.mktemp("guide"))


def classes_in(printed):
    return re.findall(r"(?:top class|at index) (\d+)", printed)


@pytest.fixture(scope="module")
def host_classes(run_block):
    return classes_in("".join(run_block(language, code) for language, code in BLOCKS if "NVDLA_UMD" not in code))


def test_the_simulator_and_both_programs_of_the_guide_agree(host_classes):
    assert host_classes == [host_classes[0]] * 3


@pytest.mark.skipif("NVDLA_UMD" not in os.environ, reason="NVDLA_UMD does not name NVIDIA's runtime")
def test_the_board_agrees_with_them(run_block, host_classes):
    (block,) = [block for block in BLOCKS if "NVDLA_UMD" in block[1]]
    assert classes_in(run_block(*block)) == host_classes[:1]


@pytest.mark.skipif(not shutil.which("riscv64-unknown-elf-gcc"), reason="it needs riscv64-unknown-elf-gcc")
def test_the_bare_metal_page_ends_in_firmware(request, tmp_path):
    for language, code in blocks_of("bare-metal.md"):
        run_in(request, tmp_path, language, code)
    expected = read_tensor(tmp_path / "out/output_0.pb").ravel()
    np.testing.assert_allclose(np.fromfile(tmp_path / "scores0.bin", np.float32), expected, rtol=1e-6)
    assert (tmp_path / "board/model.weights").read_bytes() in (tmp_path / "firmware.elf").read_bytes()
