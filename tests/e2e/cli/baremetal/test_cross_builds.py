"""examples/bare-metal, built without a C library for both of its CPUs."""

import shutil
import subprocess
from pathlib import Path

import pytest
from small_models import PROJECT

EXAMPLE = PROJECT / "examples/bare-metal"
CPUS = {
    "rv32": (
        "qemu-riscv32",
        "riscv64-unknown-elf-gcc",
        "-march=rv32imac",
        "-mabi=ilp32",
        "-mno-relax",
        "-Wl,--no-relax",
    ),
    "cortex-a53": ("qemu-aarch64", "aarch64-linux-gnu-gcc", "-fno-pie"),
}
TOOLS = [tool for words in CPUS.values() for tool in words[:2]]

pytestmark = pytest.mark.skipif(not all(map(shutil.which, TOOLS)), reason=f"it needs {', '.join(TOOLS)}")


@pytest.fixture(scope="module")
def built(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    subprocess.run([EXAMPLE / "build.sh", request.config.getoption("programs") / "dlac", folder], check=True)
    return folder


@pytest.mark.parametrize("cpu", CPUS)
def test_it_reads_the_seven(request, built, cpu):
    emulator, *compiler = CPUS[cpu]
    sources = [EXAMPLE / "main.c", Path(__file__).with_name("piped_board.c"), built / f"lib{cpu}.a"]
    flags = ["-Os", "-ffreestanding", "-nostdlib", "-static", f"-I{built}", f"-I{EXAMPLE}"]
    subprocess.run([*compiler, *flags, *sources, "-lgcc", "-o", built / cpu], check=True)
    serve = [request.config.getoption("programs") / "nvdla-sim", "--serve", "--config", "nv_small", "--strict"]
    with subprocess.Popen(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as device:
        result = subprocess.run(
            [emulator, built / cpu], stdin=device.stdout, stdout=device.stdin, stderr=subprocess.PIPE
        )
    assert (result.returncode, result.stderr, device.returncode) == (0, b"digit: 7\n", 0)


def test_the_driver_is_under_8_kb_of_rv32_code(built):
    sections = subprocess.check_output(["riscv64-unknown-elf-size", "-A", built / "librv32.a"], text=True).splitlines()
    code_bytes = sum(int(line.split()[1]) for line in sections if line.startswith(".text"))
    assert 2000 < code_bytes < 8000
