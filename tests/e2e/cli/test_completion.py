import subprocess

import pytest
from small_models import PROJECT

SCRIPT = """
source "$1"; shift
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_dlac_programs "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
echo "${COMPREPLY[@]}"
"""


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("dlac ver", ["verify"]),
        ("dlac --ver", ["--version"]),
        ("dlac compile model.onnx --ta", ["--target"]),
        ("dlac run --precision ", ["fp16", "int8"]),
        ("dlac run -t n", ["nvdla"]),
        ("dlac run --fallback ", ["none", "c"]),
        ("dlac compile --config nv_me", ["nv_medium_1024_full", "nv_medium_512"]),
        ("dlac compile mod", []),
        ("nvdla-sim --str", ["--strict"]),
        ("onni --dry", ["--dry-run"]),
    ],
)
def test_completion_offers_commands_options_and_choices(request, line, expected):
    program, *words = line.split(" ")
    command = [PROJECT / "tools/completion.bash", request.config.getoption("programs") / program, *words]
    assert subprocess.check_output(["bash", "-c", SCRIPT, "bash", *command], text=True).split() == expected
