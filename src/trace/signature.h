// The inputs of an export: their symbolic shapes, and how each named size is read off them.
#pragma once

#include "dims/point.h"
#include "ir/graph.h"

namespace onnxport {

struct NamedTensor {
  std::string name;  // the path from a parameter or from the result: "x", "past.0.1"
  Tensor tensor;
};

struct Port {
  std::string name;
  TensorType type;
};

/// Axis `axis` of input `input` is factor * symbol + rest. `rest` names only earlier symbols.
struct SizeOrigin {
  Dim symbol;
  size_t input = 0;
  size_t axis = 0;
  int64_t factor = 1;
  Dim rest;
};

struct Signature {
  std::vector<Port> inputs;
  std::vector<SizeOrigin> origins;  // one for each symbol
  Ranges ranges;                    // one for each symbol
  Point example;
};

/// Fits shape strings, keyed by parameter or path, to the example. `parameters` are those of
/// `forward`, for messages. Every mismatch is a usage error.
Signature make_signature(const std::vector<NamedTensor>& example,
                         const std::vector<std::string>& parameters,
                         const std::map<std::string, std::string>& shapes, const Ranges& ranges);

/// The sizes at which `inputs` has the signature's shapes; a usage error if there are none.
Point sizes_of(const Signature& signature, const std::vector<NamedTensor>& inputs);

}  // namespace onnxport
