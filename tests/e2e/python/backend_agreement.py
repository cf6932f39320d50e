"""Runs ONNX's node tests through onnx.backend.test and through `dlac test`, and lists where they disagree."""

import argparse
import json
import subprocess
import sys
import tempfile
import unittest
import warnings
from collections import Counter
from pathlib import Path
from unittest import mock

import onnx.backend.test
from onnx.backend.test.loader import load_model_tests

import dlac.backend


def backend_outcome(case):
    try:
        case.debug()
    except dlac.Error:
        return "REFUSED"
    except AssertionError:
        return "FAIL"
    except unittest.SkipTest:
        return "SKIPPED"
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return "PASS"


def backend_outcomes(names, target):
    class Backend(dlac.backend.Backend):
        @classmethod
        def prepare(cls, model, device="CPU", **options):
            return super().prepare(model, device, target=target, **options)

    # The runner of onnx 1.12 uses an alias that NumPy 1.24 dropped.
    with warnings.catch_warnings(action="ignore"), mock.patch("numpy.object", object, create=True):
        # Only the node tests: another of the runner's classes downloads models.
        cases = onnx.backend.test.BackendTest(Backend).test_cases["OnnxBackendNodeModelTest"]
        return {name: backend_outcome(cases(f"{name}_cpu")) for name in names}


def command_outcomes(folders, target):
    with tempfile.TemporaryDirectory() as scratch:
        saved = Path(scratch) / "run.json"
        subprocess.run(["dlac", "test", *folders, "--target", target, "--save", saved], stdout=subprocess.DEVNULL)
        return {result["name"]: result["outcome"] for result in json.loads(saved.read_text())["results"]}


def node_tests():
    """Those that have folders. Newer releases of onnx make them in memory, where `dlac test` cannot reach."""
    return sorted((test for test in load_model_tests(kind="node") if test.model_dir), key=lambda test: test.name)


def outcomes(tests, target):
    """By the test's name, its outcome in ONNX's runner and in `dlac test`."""
    by_backend = backend_outcomes([test.name for test in tests], target)
    by_command = command_outcomes([test.model_dir for test in tests], target)
    return {name: (outcome, by_command[name]) for name, outcome in by_backend.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="reference")
    parser.add_argument("--stride", type=int, default=1, help="takes every Nth test")
    arguments = parser.parse_args()
    tests = node_tests()[:: arguments.stride]
    if not tests:
        parser.error(f"onnx {onnx.__version__} has no folders of node tests; install onnx==1.21.0")
    results = outcomes(tests, arguments.target)
    differing = {name: pair for name, pair in results.items() if pair[0] != pair[1]}
    for name, (by_backend, by_command) in differing.items():
        print(f"{name}: {by_backend} in ONNX's runner, {by_command} in dlac test")
    agreed = Counter(pair[0] for pair in results.values() if pair[0] == pair[1])
    print(f"onnx {onnx.__version__}: they agree on {agreed.total()} of {len(results)} tests: {dict(agreed)}")
    return bool(differing)


if __name__ == "__main__":
    sys.exit(main())
