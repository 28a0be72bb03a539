// A call of a PyTorch operator, and the way from it to ONNX nodes.
#pragma once

#include "ops/builder.h"

namespace onnxport {

/// One argument. Numbers and bools, symbolic or not, are Expr. Devices, layouts and memory formats
/// are their Python names as strings.
struct Arg {
  std::variant<std::monostate, Expr, Val, std::string, DType, std::vector<Arg>> value;

  bool is_none() const { return value.index() == 0; }
  template <typename T>
  const T* get() const {
    return std::get_if<T>(&value);
  }
};

struct Call {
  /// "aten::add.Tensor", or "aten::relu" for the default overload. An in-place operator arrives
  /// under the name of its functional twin.
  std::string op;
  /// Every argument in the schema's order, keyword-only ones and defaults included.
  std::vector<Arg> args;
  /// The element type of PyTorch's first result, or of the first tensor argument if it failed.
  DType dtype = DType::Float32;
  bool in_place = false;
};

bool has_lowering(const std::string& op);

/// The results, with lists flattened. Throws Error for arguments that it cannot handle.
Vals lower(const Call& call);

/// For an operator whose result `index` is a view of its first argument: that argument after
/// `written`, which has the view's type, is stored through the view.
Val write_through(const Call& view, size_t index, Val written);

/// The operators that have a lowering, sorted.
std::vector<std::string> lowered_operators();

}  // namespace onnxport
