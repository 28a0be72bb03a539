// Python's side of running files and models.
#pragma once

#include <nanobind/nanobind.h>

#include "verify/files.h"

namespace onnxport::python {

/// An Interrupt that lets Python raise KeyboardInterrupt.
void check_signals();

/// Stands for an `onnxport._runtime.OnnxRuntime`.
class PythonRuntime : public Runtime {
 public:
  explicit PythonRuntime(nanobind::handle adapter) : adapter_(nanobind::borrow(adapter)) {}

  std::string name() override;
  std::unique_ptr<Runtime> other(const std::string& name) override;
  void load(const std::filesystem::path& file) override;
  void load_as_written(const std::filesystem::path& file) override;
  Tensors run(const Feed& inputs) override;
  std::vector<Tensors> run_nested(const Feed& inputs) override;

 private:
  nanobind::object adapter_;
};

/// Stands for an object with the methods of `Source`, which take and give lists of tensors.
class PythonSource : public Source {
 public:
  explicit PythonSource(nanobind::handle source) : source_(source) {}

  Tensors run(const Tensors& inputs) override;
  Tensors run_with_noise(const Tensors& inputs, int seed) override;

 private:
  nanobind::handle source_;
};

/// From a dict of what `raw_tensor` makes.
Feed feed_from(nanobind::handle raw);

}  // namespace onnxport::python
