#include "python/export.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "driver/export.h"
#include "python/capture.h"
#include "python/errors.h"
#include "python/tensors.h"

namespace onnxport::python {
namespace nb = nanobind;
namespace {

void check_signals() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

template <typename... Args>
nb::object call_method(nb::handle object, const char* name, const Args&... args) {
  return calling_python([&] { return object.attr(name)(args...); });
}

Tensors borrow_all(const nb::object& list) {
  Tensors tensors;
  for (const nb::handle tensor : list) tensors.push_back(borrow_tensor(tensor));
  return tensors;
}

/// Stands for an `onnxport._source.Source`.
class TorchModel : public Exportable {
 public:
  explicit TorchModel(nb::handle source) : source_(source) {}

  std::vector<std::string> parameters() override { return texts("parameters"); }

  std::vector<std::vector<NamedTensor>> examples() override {
    std::vector<std::vector<NamedTensor>> examples;
    for (const nb::handle example : source_.attr("examples")) {
      auto& inputs = examples.emplace_back();
      for (const nb::handle input : example)
        inputs.push_back({from_str(input[0]), borrow_tensor(input[1])});
    }
    return examples;
  }

  Capture capture(const Signature& signature) override {
    Capture captured = python::capture(source_.attr("model"), source_.attr("call"),
                                       source_.attr("inputs"), signature);
    captured.notes = texts("notes") + captured.notes;
    return captured;
  }

  Tensors run(const Tensors& inputs) override {
    return borrow_all(call_method(source_, "run", mapped(inputs, raw_tensor)));
  }

  Tensors run_with_noise(const Tensors& inputs, int seed) override {
    return borrow_all(call_method(source_, "run_with_noise", mapped(inputs, raw_tensor), seed));
  }

 private:
  std::vector<std::string> texts(const char* attribute) const {
    return mapped(nb::cast<std::vector<nb::str>>(source_.attr(attribute)), from_str);
  }

  nb::handle source_;
};

/// Stands for an `onnxport._runtime.OnnxRuntime`.
class PythonRuntime : public Runtime {
 public:
  explicit PythonRuntime(nb::handle adapter) : adapter_(adapter) {}

  std::string name() override { return from_str(call_method(adapter_, "name")); }
  void load(const std::filesystem::path& file) override { call_method(adapter_, "load", file); }
  Tensors run(const std::vector<NamedTensor>& inputs) override {
    return borrow_all(call_method(adapter_, "run", raw_tensors(inputs)));
  }

 private:
  nb::handle adapter_;
};

Report export_source(nb::handle source, nb::handle adapter, const ExportOptions& options) {
  TorchModel model(source);
  PythonRuntime runtime(adapter);
  try {
    return export_model(model, runtime, options, check_signals);
  } catch (const Error&) {
    throw;
  } catch (const nb::python_error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw Error("out-of-memory", "the export ran out of memory").help("try a smaller example");
  } catch (const std::exception& error) {
    throw Error("internal", "onnxport failed: {}", error.what()).help("please report this");
  }
}

}  // namespace

nb::tuple raw_tensor(const Tensor& tensor) {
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

void bind_export(nb::module_& module) { module.def("export", export_source); }

}  // namespace onnxport::python
