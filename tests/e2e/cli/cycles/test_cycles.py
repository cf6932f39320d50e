"""Holds the simulator's estimate to counts from NVIDIA's RTL, and the compiler's estimate to the simulator's.

benchmarks/rtl_cycles.py --record wrote the data. The loadables are kept with their counts, so these stay true when
the compiler's output changes.
"""

import json
import re
import sys
import tarfile
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parents[3] / "benchmarks"))

from rtl_models import LATENCIES, SYSTEM, calibrate, draw  # noqa: E402


def simulators_estimate(dlac, loadable, *system):
    timing = loadable.with_suffix(".json")
    dlac(loadable, *system, "--timing-json", timing, program="nvdla-sim")
    return json.loads(timing.read_text())["cycles"]


def require_near(errors):
    assert sum(abs(error) <= 0.15 for error in errors.values()) >= 0.9 * len(errors), errors
    networks = {name: error for name, error in errors.items() if name.startswith("net")}
    assert max(map(abs, networks.values())) <= 0.05, networks


@pytest.mark.parametrize("latency", LATENCIES)
@pytest.mark.parametrize("config", ["nv_small", "nv_small_256", "nv_large"])
def test_the_simulators_estimate_is_near_the_rtl(dlac, tmp_path, config, latency):
    errors = {}
    with tarfile.open(HERE / f"{config}.tar.xz") as archive:
        for name, count in json.loads((HERE / f"{config}.json").read_text()).items():
            if name.endswith(f"@{latency}"):
                loadable = tmp_path / f"{name}.nvdla"
                loadable.write_bytes(archive.extractfile(loadable.name).read())
                system = ["--config", config, "--memory-latency", latency, *SYSTEM]
                errors[name] = simulators_estimate(dlac, loadable, *system) / count - 1
    require_near(errors)


@pytest.mark.parametrize("latency", LATENCIES)
def test_the_compilers_estimate_is_near_the_simulators(dlac, tmp_path, latency):
    errors = {}
    system = ["--config", "nv_small", "--memory-latency", latency, *SYSTEM]
    for name, model, options in draw(0, 17):
        arguments = [*calibrate(dlac, model, tmp_path), *options, *system]
        dlac("compile", *arguments, "-o", "model.nvdla")
        total = int(re.search(r"(\d+) .* total\n", dlac("bench", *arguments))[1])
        errors[name] = total / simulators_estimate(dlac, tmp_path / "model.nvdla", *system) - 1
    require_near(errors)


@pytest.mark.parametrize("latency", ["0", "-3", "2.5", "100001", "soon"])
def test_the_compiler_refuses_a_latency_that_is_no_count(dlac, latency):
    model = HERE.parents[3] / "examples/digits/model.onnx"
    assert "whole number of cycles in 1..100000" in dlac("bench", model, f"--memory-latency={latency}", status=2)
