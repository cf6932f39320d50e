"""What the commands of the same names do."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Unpack

from numpy.typing import ArrayLike

from . import _native
from ._model import Model, ModelFile, StrPath
from ._options import Options, native_options
from ._tensors import to_tensors


def compile(model: Model, output: StrPath, **options: Unpack[Options]) -> None:
    """Write an NVDLA loadable; a folder for target="c" or with fallback="c"."""
    file = ModelFile(model)
    _native.compile(file.path, os.fsencode(output), native_options(options))


def calibrate(
    model: Model,
    data: StrPath | Iterable[Mapping[str, ArrayLike]],
    output: StrPath,
    *,
    method: str = "",
    percentile: float | None = None,
    mean: Sequence[float] = (),
    std: Sequence[float] = (),
    **options: Unpack[Options],
) -> None:
    """Write the table for the option `calibration`, from a folder of samples or from arrays by input name.

    It serves int8 and fp16.
    Samples are taken one at a time, so a generator need not hold them all. `mean` and `std` apply to image files.
    """
    file = ModelFile(model)
    settings = _native.CalibrationSettings(method, percentile, list(mean), list(std))
    source = os.fsencode(data) if isinstance(data, str | os.PathLike) else partial(next, map(to_tensors, data), None)
    _native.calibrate(file.path, source, os.fsencode(output), native_options(options), settings)


def verify(
    model: Model, inputs: Mapping[str, ArrayLike] | None = None, **options: Unpack[Options]
) -> _native.VerifyResult:
    """Hold the network and each layer to the reference. A fault is a result that has not `passed`, not an exception.

    Without inputs it takes the test data beside the model, or seeded random numbers.
    """
    file = ModelFile(model)
    return _native.verify(file.path, native_options(options), {} if inputs is None else to_tensors(inputs))
