import resource
import subprocess
from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--programs", type=lambda path: Path(path).resolve(), help="the folder that holds dlac")
    parser.addoption("--shared", default="", help="the folder of outside test data")


@pytest.fixture
def shared(request):
    if not request.config.getoption("shared"):
        pytest.skip("--shared is not given")
    return Path(request.config.getoption("shared"))


@pytest.fixture
def dlac(request, tmp_path):
    """Runs dlac in the test's folder, checks its exit status, and returns all that it printed."""

    def run(*arguments, status=0, program="dlac", file_bytes=None):
        def limit_files():
            if file_bytes:
                resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))

        command = [request.config.getoption("programs") / program, *map(str, arguments)]
        result = subprocess.run(
            command, cwd=tmp_path, capture_output=True, errors="backslashreplace", preexec_fn=limit_files
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout + result.stderr

    return run
