"""Builds and runs the folders of --runtime baremetal."""

import os
import subprocess

STRICT = "-std=c99 -pedantic -Wall -Wextra -Werror"


def build(folder, *settings, program="model_simulator"):
    command = ["make", "-s", "-f", "dlac.mk", program, f"CFLAGS={STRICT}", *settings]
    subprocess.run(command, cwd=folder, env=os.environ | {"NAME": "as-wsl-sets-it"}, check=True)
    return folder / program


def run(program, *arguments, status=0, **variables):
    """Runs it in the folder above its own, and returns what it printed."""
    result = subprocess.run(
        [program, *arguments], cwd=program.parents[1], env=os.environ | variables, capture_output=True, text=True
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr
