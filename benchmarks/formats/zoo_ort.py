#!/usr/bin/env python3
"""Save each model of the zoo as .ort, at the basic and the extended level, and hold it to the zoo's stored outputs.

Options that this script does not know go to dlac test.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from onnx_corpus import LEVELS, ROOT, open_session


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("zoo", type=Path)
    parser.add_argument("--dlac", type=Path, default=ROOT / "build/bin/dlac", help="default: build/bin/dlac")
    parser.add_argument("--target", default="c")
    parser.add_argument("--only", default="*", help="a pattern of model names")
    args, options = parser.parse_known_args()
    passes = []
    for model in sorted(args.zoo.resolve().glob(f"{args.only}/model.onnx")):
        for level in LEVELS:
            with tempfile.TemporaryDirectory() as scratch:
                case = Path(scratch, f"{model.parent.name}.{level}")
                case.mkdir()
                for entry in [*model.parent.glob("test_data_set_*"), *model.parent.glob("case.json")]:
                    (case / entry.name).symlink_to(entry)
                open_session(model, level, save_to=case / "model.ort")
                command = [args.dlac, "test", case, "--target", args.target, *options]
                run = subprocess.run(command, stdout=subprocess.PIPE, text=True)
                print(run.stdout.partition("\n")[0] if run.returncode == 0 else run.stdout, flush=True)
                passes.append(run.returncode == 0)
    print(f"{sum(passes)} of {len(passes)} agree")
    return int(not passes or not all(passes))


if __name__ == "__main__":
    sys.exit(main())
