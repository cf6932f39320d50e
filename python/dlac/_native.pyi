from collections.abc import Callable
from typing import ClassVar

class Error(RuntimeError): ...
class WrongResult(Error): ...

class ElementType:
    __members__: ClassVar[dict[str, ElementType]]
    @property
    def name(self) -> str: ...

class HostTensor:
    def __init__(self, element: ElementType, shape: list[int], /) -> None: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...
    @property
    def element(self) -> ElementType: ...
    @property
    def shape(self) -> list[int]: ...

class SizeRange:
    def __init__(self, least: int, most: int, /) -> None: ...

class ModelOptions:
    target: str
    fallback: str
    config: str
    precision: str
    calibration: str
    caffemodel: str
    io_layout: str
    input_shapes: dict[str, list[int]]
    dims: dict[str, SizeRange]
    max_data_dim: int
    constants: dict[str, HostTensor]
    target_options: dict[str, str]
    threads: int
    seed: int
    runner: list[str]
    tolerance: float | None

class Axis:
    size: int
    name: str

class Port:
    name: str
    element: ElementType | None
    shape: list[Axis] | None
    labels: list[str]
    is_sequence: bool
    is_optional: bool

class Session:
    def __init__(self, model_path: bytes, options: ModelOptions, /) -> None: ...
    def inputs(self) -> list[Port]: ...
    def outputs(self) -> list[Port]: ...
    def run_lists(self, inputs: list[list[HostTensor]], /) -> list[list[HostTensor]]: ...
    def set_seed(self, seed: int) -> None: ...
    def compilation_count(self) -> int: ...

class LayerCheck:
    layer: str
    value: str
    error: float
    tolerance: float
    total_error: float

class VerifyResult:
    passed: bool
    layers: list[LayerCheck]
    report: str

class CalibrationSettings:
    def __init__(self, method: str, percentile: float | None, mean: list[float], deviation: list[float], /) -> None: ...

def calibrate(
    model_path: bytes,
    data: bytes | Callable[[], dict[str, HostTensor] | None],
    table_path: bytes,
    options: ModelOptions,
    settings: CalibrationSettings,
    /,
) -> None: ...
def version() -> str: ...
def compile(model_path: bytes, output_path: bytes, options: ModelOptions, /) -> None: ...
def verify(model_path: bytes, options: ModelOptions, inputs: dict[str, HostTensor], /) -> VerifyResult: ...
