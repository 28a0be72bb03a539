// What PyTorch declares about an operator.
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <vector>

namespace onnxport::python {

struct Schema {
  /// Reads it once for each `torch.ops` overload.
  static const Schema& of(nanobind::handle op);

  /// Every argument in order, with the defaults filled in.
  std::vector<nanobind::object> bind(const nanobind::tuple& args,
                                     const nanobind::dict& kwargs) const;

  std::string name;        // "aten::add_.Tensor"
  std::string stem;        // "add_"
  std::string functional;  // "aten::add.Tensor"
  std::vector<nanobind::str> parameters;
  std::vector<nanobind::object> defaults;
  std::vector<size_t> written;
  bool may_alias = false;     // a result may be a view of the first argument
  bool changes_view = false;  // as `unsqueeze_` does
  bool is_pointwise = false;
  bool is_random = false;
  bool gives_tensors = false;
  bool gives_nothing = false;
};

}  // namespace onnxport::python
