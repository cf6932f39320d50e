"""An interrupt leaves no temporary file and no process."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from small_models import DIGITS

MODEL = DIGITS / "model.onnx"
RUN = ["run", MODEL, "--input", DIGITS / "seven.png", "-o", "out"]

# It stands in for a compiler or a runner that is at work: it has a temporary file and a child.
BUSY = """#!/bin/sh
{first}
mktemp >/dev/null
sleep 600 &
echo $$ $! >"{folder}/started"
wait
"""


@pytest.fixture
def interrupt(request, tmp_path):
    """Starts dlac, and signals it alone once the script is running."""

    def interrupt(arguments, *numbers, first="", prefix=()):
        (temporary := tmp_path / "temporary").mkdir()
        os.mkfifo(tmp_path / "started")
        (script := tmp_path / "busy").write_text(BUSY.format(folder=tmp_path, first=first))
        script.chmod(0o755)
        process = subprocess.Popen(
            [*prefix, request.config.getoption("programs") / "dlac", *arguments],
            cwd=tmp_path,
            env={**os.environ, "TMPDIR": str(temporary), **({} if "--runner" in arguments else {"CC": str(script)})},
            preexec_fn=lambda: [signal.signal(number, signal.SIG_DFL) for number in numbers],
        )
        started = (tmp_path / "started").read_text().split()
        assert list(temporary.iterdir())
        for number in numbers:
            process.send_signal(number)
        assert process.wait() == -numbers[-1]
        assert not list(temporary.iterdir())
        assert not [pid for pid in started if Path("/proc", pid).exists()]
        assert not (tmp_path / "out").exists()

    return interrupt


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize(
    "arguments",
    [
        [*RUN, "--target", "c"],
        [*RUN, "--runner", "./busy"],
        [*RUN, "--fallback", "c"],
        ["verify", MODEL, "--target", "c"],
        ["bench", MODEL, "--target", "c"],
        ["report", MODEL, "--target", "c", "-o", "out/page.html"],
        ["test", DIGITS, "--target", "c"],
        ["test", DIGITS, "--runner", "./busy"],
    ],
    ids=lambda arguments: " ".join(word for word in arguments if isinstance(word, str)),
)
def test_nothing_is_left(interrupt, arguments, number):
    interrupt(arguments, number)


def test_nothing_is_left_of_a_program_that_waits_for_its_device(interrupt):
    interrupt([*RUN, "--fallback", "c", "--runner", "./busy"], signal.SIGTERM)


def test_a_child_that_will_not_stop_is_killed(interrupt):
    interrupt([*RUN, "--target", "c"], signal.SIGINT, first="trap '' TERM")


def test_nohup_is_obeyed(interrupt):
    interrupt([*RUN, "--target", "c"], signal.SIGHUP, signal.SIGTERM, prefix=["nohup"])


@pytest.mark.parametrize("options", [["--target", "c"], ["--fallback", "c"]])
def test_a_run_that_ends_by_itself_leaves_nothing_either(dlac, tmp_path, monkeypatch, options):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    dlac(*RUN, *options)
    assert not list(temporary.iterdir())
