"""Pass tests: text goes through dlac-opt, and FileCheck reads what comes out. See docs/architecture.md."""

import os
import sys
from pathlib import Path
from typing import Any

import lit.formats

# lit defines these two before it runs this file.
config: Any = globals()["config"]
parameters: dict[str, str] = globals()["lit_config"].params

here = Path(__file__).parent
config.name = "dlac"
config.test_format = lit.formats.ShTest()
config.suffixes = [".test"]
config.test_source_root = str(here)
config.test_exec_root = parameters["scratch"]
# LLVM's `not` lies beside FileCheck.
folders = [parameters["programs"], str(Path(parameters["filecheck"]).resolve().parent), os.environ["PATH"]]
config.environment["PATH"] = os.pathsep.join(folders)
config.substitutions += [
    ("%opt", "dlac-opt %s --split-input-file"),
    # Every node of a graph and every layer of a network must be matched by a CHECK line.
    ("%check", "FileCheck %s --implicit-check-not='{{= [a-z_0-9]+[(]}}'"),
    ("%python", sys.executable),
    ("%root", str(here.parent.parent)),
]
