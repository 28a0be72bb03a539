// For each ONNX operator: its shape rule and, where cheap, its evaluation.
#pragma once

#include "ops/builder.h"

namespace onnxport {

/// A node that has been asked for and not yet built.
struct Request {
  const std::string& op;
  const Vals& inputs;
  const Attributes& attributes;
  size_t results;

  /// Empty if left out.
  Val input(size_t i) const { return i < inputs.size() ? inputs[i] : Val(); }
  template <typename T>
  T attribute(const std::string& key, T otherwise) const {
    const auto found = attributes.find(key);
    return found == attributes.end() ? otherwise : std::get<T>(found->second);
  }
};

/// The result types. What the operator demands of its sizes goes to `Builder::require`.
std::vector<TensorType> infer(const Request& request);

/// A simpler way to the single result: an input, sizes, a constant, or fewer nodes.
std::optional<Val> fold(const Request& request, const TensorType& result);

/// NumPy's broadcasting, which ONNX and PyTorch share.
Dims broadcast(const Dims& a, const Dims& b);

/// The element type that holds expressions of `sort` exactly.
DType dtype_of(Sort sort);

}  // namespace onnxport
