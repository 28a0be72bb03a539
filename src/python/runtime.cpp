#include "python/runtime.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "python/errors.h"
#include "python/export.h"
#include "python/tensors.h"

namespace onnxport::python {
namespace nb = nanobind;
namespace {

template <typename... Args>
nb::object call_method(nb::handle object, const char* name, const Args&... args) {
  return calling_python([&] { return object.attr(name)(args...); });
}

Tensors each(const nb::handle list, Tensor (*convert)(nb::handle)) {
  Tensors tensors;
  for (const nb::handle item : list) tensors.push_back(convert(item));
  return tensors;
}

/// The inverse of `raw_tensor`. The element type may also be given by its number.
Tensor from_raw(nb::handle raw) {
  const std::string name = shown(raw[1]);
  const auto dtype = nb::isinstance<nb::int_>(raw[1])
                         ? static_cast<DType>(nb::cast<uint8_t>(raw[1]))
                         : dtype_named(name);
  if (!dtype) throw Error("unsupported-type", "ONNX has no tensors of type {}", name).usage();
  const auto shape = nb::cast<Ints>(raw[2]);
  if (dtype == DType::String)
    return Tensor::of_strings(shape, mapped(nb::cast<std::vector<nb::str>>(raw[0]), from_str));
  const nb::bytes given(raw[0]);
  const auto bytes = std::make_shared<const std::string>(given.c_str(), given.size());
  return Tensor::of_bytes(*dtype, shape, *bytes, bytes);
}

}  // namespace

void check_signals() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

std::string PythonRuntime::name() { return from_str(call_method(adapter_, "name")); }

std::unique_ptr<Runtime> PythonRuntime::other(const std::string& name) {
  const nb::object adapter = call_method(adapter_, "other", name);
  return adapter.is_none() ? nullptr : std::make_unique<PythonRuntime>(adapter);
}

void PythonRuntime::load(const std::filesystem::path& file) { call_method(adapter_, "load", file); }

void PythonRuntime::load_as_written(const std::filesystem::path& file) {
  call_method(adapter_, "load_as_written", file);
}

Tensors PythonRuntime::run(const Feed& inputs) {
  return mapped(run_nested(inputs), [](const Tensors& leaves) {
    if (leaves.size() != 1) throw Error("runtime-failed", "an output is not a tensor");
    return leaves[0];
  });
}

std::vector<Tensors> PythonRuntime::run_nested(const Feed& inputs) {
  std::vector<Tensors> outputs;
  const nb::object results = call_method(adapter_, "run", raw_tensors(inputs));
  for (const nb::handle leaves : results) outputs.push_back(each(leaves, from_raw));
  return outputs;
}

Tensors PythonSource::run(const Tensors& inputs) {
  return each(call_method(source_, "run", mapped(inputs, raw_tensor)), borrow_tensor);
}

Tensors PythonSource::run_with_noise(const Tensors& inputs, int seed) {
  return each(call_method(source_, "run_with_noise", mapped(inputs, raw_tensor), seed),
              borrow_tensor);
}

Feed feed_from(nb::handle raw) {
  Feed feed;
  for (const auto [name, tensor] : nb::cast<nb::dict>(raw))
    feed.push_back({from_str(name), from_raw(tensor)});
  return feed;
}

nb::tuple raw_tensor(const Tensor& tensor) {
  if (tensor.dtype() == DType::String)
    return nb::make_tuple(mapped(tensor.strings(), to_str), "string", tensor.shape());
  nb::bytearray bytes;
  bytes.resize(tensor.byte_size());
  char* end = static_cast<char*>(bytes.data());
  tensor.stream([&](std::string_view piece) { end = std::ranges::copy(piece, end).out; });
  return nb::make_tuple(bytes, name_of(tensor.dtype()), tensor.shape());
}

nb::dict raw_tensors(const std::vector<NamedTensor>& tensors) {
  nb::dict raw;
  for (const auto& [name, tensor] : tensors) raw[to_str(name)] = raw_tensor(tensor);
  return raw;
}

}  // namespace onnxport::python
