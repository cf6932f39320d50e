"""A session with the interface of ONNX Runtime's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Unpack

from . import _native
from ._model import Model, ModelFile
from ._native import Error, HostTensor, Port
from ._options import Options, native_options
from ._tensors import to_array, to_tensor

_NVDLA = "NVDLAExecutionProvider"
_CPU = "CPUExecutionProvider"
_TARGETS = {_NVDLA: "nvdla", _CPU: "c", "ReferenceExecutionProvider": "reference"}

Provider = str | tuple[str, Options]


def get_available_providers() -> list[str]:
    return list(_TARGETS)


@dataclass(slots=True)
class SessionOptions:
    """The part of ONNX Runtime's SessionOptions that means something here."""

    intra_op_num_threads: int = 0
    _dims: dict[str, int] = field(default_factory=dict, init=False)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._dims[name] = size


@dataclass(frozen=True)
class NodeArg:
    """An input or an output. An open size is its name, or None if it has none."""

    name: str
    type: str
    shape: list[int | str | None]
    labels: tuple[str, ...] = ()
    """Of a classifier's output: the strings that its elements index, or the keys of its columns."""


def _describe(port: Port) -> NodeArg:
    kind = f"tensor({'undefined' if port.element is None else port.element.name})"
    kind = f"seq({kind})" if port.is_sequence else kind
    shape = [
        axis.size if axis.size >= 0 else None if axis.name == f"{port.name}:{index}" else axis.name
        for index, axis in enumerate([] if port.is_sequence else port.shape or [])
    ]
    return NodeArg(port.name, f"optional({kind})" if port.is_optional else kind, shape, tuple(port.labels))


def _provider_options(providers: Sequence[Provider], settings: Sequence[Options] | None) -> Options:
    """The first provider that dlac has is the target. The CPU after NVDLA is its fallback."""
    if settings is not None and len(settings) != len(providers):
        raise ValueError("provider_options needs one entry for each provider")
    named = [(provider, Options()) if isinstance(provider, str) else provider for provider in providers]
    known = {name: settings[index] if settings else own for index, (name, own) in enumerate(named) if name in _TARGETS}
    if not known:
        raise Error(f"dlac has none of these providers; choose from {', '.join(_TARGETS)}")
    first = next(iter(known))
    options = Options(target=_TARGETS[first])
    if first == _NVDLA and _CPU in known:
        options["fallback"] = "c"
        options.update(known[_CPU])
    options.update(known[first])
    return options


def _parts(port: Port, value: Any) -> list[HostTensor]:
    if value is None and not port.is_optional:
        raise Error(f"input {port.name!r} is missing from the feed")
    parts = [] if value is None else value if port.is_sequence else [value]
    return [to_tensor(port.name, part, port.element) for part in parts]


def _value(port: Port, parts: list[HostTensor]) -> Any:
    arrays = [to_array(part) for part in parts]
    if port.is_optional and not arrays:
        return None
    return arrays if port.is_sequence or len(arrays) != 1 else arrays[0]


def _check_names(kind: str, names: Sequence[str], ports: list[Port]) -> None:
    known = [port.name for port in ports]
    for name in names:
        if name not in known:
            raise Error(f"the model has no {kind} {name!r}; it has {', '.join(map(repr, known))}")


class InferenceSession:
    """Runs a model on NumPy arrays. It compiles for each new set of input shapes and keeps the programs.

    As in ONNX Runtime the default is the CPU, which is the C target. Keyword options override the providers'.
    """

    def __init__(
        self,
        path_or_bytes: Model,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Options] | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._session_options = sess_options or SessionOptions()
        merged = Options(threads=self._session_options.intra_op_num_threads, dims=self._session_options._dims)
        merged.update(_provider_options(providers or [_CPU], provider_options))
        merged.update(options)
        self._options = native_options(merged)
        self._file = ModelFile(path_or_bytes)
        self._session = _native.Session(self._file.path, self._options)
        self._inputs, self._outputs = self._session.inputs(), self._session.outputs()

    def get_inputs(self) -> list[NodeArg]:
        return [_describe(port) for port in self._inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_describe(port) for port in self._outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """There are none: an input with an initializer is compiled in as a constant."""
        return []

    def get_providers(self) -> list[str]:
        targets = (self._options.target.lower(), self._options.fallback.lower())
        return [name for name, target in _TARGETS.items() if target in targets]

    def get_session_options(self) -> SessionOptions:
        return self._session_options

    def set_seed(self, seed: int) -> None:
        """Start the model's random numbers anew, as the option `seed` does."""
        self._session.set_seed(seed)

    @property
    def compilation_count(self) -> int:
        """How many times it has compiled the model."""
        return self._session.compilation_count()

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: None = None
    ) -> list[Any]:
        """Return the named outputs, or all. A sequence is a list of arrays, and an empty optional is None.

        On NVDLA it raises WrongResult if the outputs are too far from the float model's.
        """
        _check_names("input", list(input_feed), self._inputs)
        _check_names("output", output_names or [], self._outputs)
        results = self._session.run_lists([_parts(port, input_feed.get(port.name)) for port in self._inputs])
        values = {port.name: _value(port, parts) for port, parts in zip(self._outputs, results, strict=True)}
        return [values[name] for name in output_names or [port.name for port in self._outputs]]
