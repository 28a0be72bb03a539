// The program that `torch.export.save` writes, as data.
#pragma once

#include "aten/call.h"
#include "onnx/writer.h"
#include "saved/archive.h"

namespace onnxport::saved {

struct Body;

/// One of: the name of a tensor or a number, a list, a body, a complex number or a constant.
struct Argument {
  std::string name;
  std::optional<std::vector<Argument>> items;
  std::shared_ptr<const Body> body;
  Arg constant;
  std::optional<std::pair<double, double>> complex;
};

/// `arguments` with each list replaced by its items.
std::vector<Argument> flattened(const std::vector<Argument>& arguments);

struct Step {
  /// "aten::add.Tensor", "higher_order::cond", or a Python function such as "_operator.mul".
  std::string op;
  std::vector<std::string> keywords;  // one for each input
  std::vector<Argument> inputs;
  std::vector<Argument> outputs;  // flattened
  std::shared_ptr<const Location> where;

  /// Null if it is left out.
  const Argument* input(std::string_view keyword) const;
};

struct Size {
  /// As SymPy's `srepr` prints it; empty for a fixed size.
  std::string formula;
  /// What it was in PyTorch's example; empty if it depends on values.
  std::optional<int64_t> hint;
};

/// What PyTorch noted about a tensor.
struct Meta {
  DType dtype = DType::Unknown;
  std::vector<Size> shape;
  /// In PyTorch's example; empty if they depend on values.
  std::optional<Ints> strides;
};

struct Body {
  std::vector<Argument> inputs;
  std::vector<Step> steps;
  std::vector<Argument> outputs;
  std::unordered_map<std::string, Meta> metas;

  const Meta& meta_of(const std::string& name) const;
};

/// An argument or a result of `forward`.
struct Leaf {
  std::string path;  // "past.0.1"
  Argument value;
};

/// A parameter, a buffer or a constant.
struct Weight {
  std::string path;  // "encoder.0.bias"
  std::string name;  // in the body
  Tensor tensor;
  /// The entry of the archive. Weights that have the same one may overlap.
  std::string storage;
  /// The name of its new contents, in a program that was made functional.
  std::string next;
};

struct Program {
  Body body;
  std::vector<Leaf> inputs;
  std::vector<Leaf> outputs;
  std::vector<Weight> weights;
  /// By symbol. An open end is INT64_MIN or INT64_MAX.
  Ranges ranges;
  /// Python expressions that the inputs must meet.
  std::vector<std::string> guards;
  /// The JSON that all this was read from.
  Bytes text;
};

/// The weights borrow their bytes from the mapped file.
Program read_program(const std::filesystem::path& path, const Interrupt& interrupt);

}  // namespace onnxport::saved
