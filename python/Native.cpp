// dlac._native: the C++ library as it is. Tensors cross as plain buffers, so one build serves every
// version of NumPy.
#include "dlac/Compiler.h"
#include "dlac/Session.h"

#include <pybind11/functional.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace dlac {
namespace {

namespace py = pybind11;
using WithoutGil = py::call_guard<py::gil_scoped_release>;

/// The members have ONNX's names.
void bindElementType(py::module_ &native) {
  py::enum_<ElementType>(native, "ElementType")
      .value("float", ElementType::F32)
      .value("double", ElementType::F64)
      .value("float16", ElementType::F16)
      .value("bfloat16", ElementType::BF16)
      .value("float8e4m3fn", ElementType::F8E4M3FN)
      .value("float8e4m3fnuz", ElementType::F8E4M3FNUZ)
      .value("float8e5m2", ElementType::F8E5M2)
      .value("float8e5m2fnuz", ElementType::F8E5M2FNUZ)
      .value("float8e8m0", ElementType::F8E8M0)
      .value("float4e2m1", ElementType::F4E2M1)
      .value("int64", ElementType::I64)
      .value("int32", ElementType::I32)
      .value("int16", ElementType::I16)
      .value("int8", ElementType::I8)
      .value("int4", ElementType::I4)
      .value("int2", ElementType::I2)
      .value("uint64", ElementType::U64)
      .value("uint32", ElementType::U32)
      .value("uint16", ElementType::U16)
      .value("uint8", ElementType::U8)
      .value("uint4", ElementType::U4)
      .value("uint2", ElementType::U2)
      .value("bool", ElementType::Bool);
}

void bindTensor(py::module_ &native) {
  py::class_<HostTensor>(native, "HostTensor", py::buffer_protocol())
      .def(py::init<ElementType, std::vector<int64_t>>())
      .def_property_readonly("element", &HostTensor::element)
      .def_property_readonly("shape", &HostTensor::shape)
      .def_buffer([](HostTensor &tensor) {
        return py::buffer_info(reinterpret_cast<uint8_t *>(tensor.bytes().data()),
                               py::ssize_t(tensor.bytes().size()));
      });
}

void bindOptions(py::module_ &native) {
  py::class_<SizeRange>(native, "SizeRange").def(py::init<int64_t, int64_t>());
  py::class_<ModelOptions>(native, "ModelOptions")
      .def(py::init())
      .def_readwrite("target", &ModelOptions::target)
      .def_readwrite("fallback", &ModelOptions::fallback)
      .def_readwrite("config", &ModelOptions::config)
      .def_readwrite("precision", &ModelOptions::precision)
      .def_readwrite("calibration", &ModelOptions::calibration)
      .def_readwrite("io_layout", &ModelOptions::ioLayout)
      .def_readwrite("input_shapes", &ModelOptions::inputShapes)
      .def_readwrite("dims", &ModelOptions::dims)
      .def_readwrite("caffemodel", &ModelOptions::caffemodel)
      .def_readwrite("max_data_dim", &ModelOptions::maxDataDim)
      .def_readwrite("constants", &ModelOptions::constants)
      .def_readwrite("target_options", &ModelOptions::targetOptions)
      .def_readwrite("threads", &ModelOptions::threads)
      .def_readwrite("seed", &ModelOptions::seed)
      .def_readwrite("runner", &ModelOptions::runner)
      .def_readwrite("tolerance", &ModelOptions::tolerance);
}

void bindSession(py::module_ &native) {
  py::class_<Port::Axis>(native, "Axis")
      .def_readonly("size", &Port::Axis::size)
      .def_readonly("name", &Port::Axis::name);
  py::class_<Port>(native, "Port")
      .def_readonly("name", &Port::name)
      .def_readonly("element", &Port::element)
      .def_readonly("shape", &Port::shape)
      .def_readonly("labels", &Port::labels)
      .def_readonly("is_sequence", &Port::isSequence)
      .def_readonly("is_optional", &Port::isOptional);
  py::class_<Session>(native, "Session")
      .def(py::init([](const std::string &modelPath, const ModelOptions &options) {
        const py::gil_scoped_release unlocked;
        return Session(modelPath, options);
      }))
      .def("inputs", &Session::inputs)
      .def("outputs", &Session::outputs)
      .def("run_lists", &Session::runLists, WithoutGil())
      .def("set_seed", &Session::setSeed, WithoutGil())
      .def("compilation_count", &Session::compilationCount, WithoutGil());
}

void bindCompiler(py::module_ &native) {
  py::class_<LayerCheck>(native, "LayerCheck")
      .def_readonly("layer", &LayerCheck::layer)
      .def_readonly("value", &LayerCheck::value)
      .def_readonly("error", &LayerCheck::error)
      .def_readonly("tolerance", &LayerCheck::tolerance)
      .def_readonly("total_error", &LayerCheck::totalError);
  py::class_<VerifyResult>(native, "VerifyResult")
      .def_readonly("passed", &VerifyResult::passed)
      .def_readonly("layers", &VerifyResult::layers)
      .def_readonly("report", &VerifyResult::report);
  native.def("version", &version);
  native.def("compile", &compile, WithoutGil());
  native.def("verify", &verify, WithoutGil());
}

void bindCalibration(py::module_ &native) {
  py::class_<CalibrationSettings>(native, "CalibrationSettings")
      .def(
          py::init<std::string, std::optional<double>, std::vector<double>, std::vector<double>>());
  using Path = const std::string &;
  using Samples = const std::function<std::optional<NamedTensors>()> &;
  using Options = const ModelOptions &;
  using Settings = const CalibrationSettings &;
  native.def("calibrate", py::overload_cast<Path, Path, Path, Options, Settings>(&calibrate),
             WithoutGil());
  native.def("calibrate", py::overload_cast<Path, Samples, Path, Options, Settings>(&calibrate),
             WithoutGil());
}

/// A message may quote bytes of a damaged file, which pybind11's own translation cannot decode.
void bindError(py::module_ &native) {
  static const py::handle type =
      py::exception<Error>(native, "Error", PyExc_RuntimeError).release();
  static const py::handle wrongResult =
      py::exception<WrongResult>(native, "WrongResult", type.ptr()).release();
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const Error &error) {
      PyErr_SetObject((dynamic_cast<const WrongResult *>(&error) ? wrongResult : type).ptr(),
                      py::bytes(error.what()).attr("decode")("utf-8", "backslashreplace").ptr());
    }
  });
}

} // namespace
} // namespace dlac

PYBIND11_MODULE(_native, native) {
  dlac::bindError(native);
  dlac::bindElementType(native);
  dlac::bindTensor(native);
  dlac::bindOptions(native);
  dlac::bindSession(native);
  dlac::bindCompiler(native);
  dlac::bindCalibration(native);
}
