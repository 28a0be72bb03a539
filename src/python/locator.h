// Finding the user's line and module from Python's stack.
#pragma once

#include <nanobind/nanobind.h>

#include <map>
#include <memory>
#include <unordered_map>

#include "support/diagnostic.h"

namespace onnxport::python {

class Locator {
 public:
  /// `root` is the frame that calls the model. `module_names` is keyed by each module's `id`.
  /// `meet` is called with each code object of the user's when it is first seen.
  Locator(nanobind::handle root, nanobind::dict module_names, nanobind::object meet);

  /// The innermost line outside PyTorch, or inside it for a model that has no other. Once the model
  /// has returned, its last line.
  std::shared_ptr<const Location> here();

 private:
  enum class Owner : uint8_t { Hidden, ModuleCall, Torch, User };
  struct Code {
    nanobind::object object;
    Owner owner = Owner::Hidden;
    std::string path, file;
  };

  const Code& code_of(PyFrameObject* frame);
  nanobind::handle module_name_of(PyFrameObject* frame) const;

  nanobind::handle root_;
  nanobind::dict module_names_;
  nanobind::object meet_;
  std::shared_ptr<const Location> last_ = std::make_shared<Location>();
  std::unordered_map<PyObject*, Code> codes_;
  std::map<std::tuple<const Code*, int, PyObject*>, std::shared_ptr<const Location>> locations_;
};

}  // namespace onnxport::python
