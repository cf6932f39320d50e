import importlib.util
import os
import re
import shutil
import subprocess
import sys

import pytest
from small_models import DIGITS, PROJECT

BLOCKS = re.findall(r"^```(\w*)\n(.*?)^```", (PROJECT / "docs/guide.md").read_text(), re.MULTILINE | re.DOTALL)
INTERPRETERS = {"python": [sys.executable, "-c"], "sh": ["bash", "-euc"]}


@pytest.fixture(scope="module")
def run_block(request, tmp_path_factory):
    """Runs a block of the guide in the folder where the earlier ones ran, and returns what it printed."""
    folder = tmp_path_factory.mktemp("guide")
    path = f"{request.config.getoption('programs').resolve()}{os.pathsep}{os.environ['PATH']}"

    def run(language, code):
        if "import torch" in code:
            if not importlib.util.find_spec("torch"):
                # PyTorch exported this one, and it has the same input.
                shutil.copy(DIGITS / "model.onnx", folder)
                return ""
            code = f"import torch; torch.manual_seed(0)\n{code}"
        command = [*INTERPRETERS[language], code]
        result = subprocess.run(command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True)
        assert result.returncode == 0, code + result.stdout + result.stderr
        return result.stdout

    return run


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
