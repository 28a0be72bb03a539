// The options that describe a model's inputs, and an example made from them alone.
#pragma once

#include "trace/signature.h"

namespace onnxport {

class InputOptions {
 public:
  /// Each is as typed: "ids:B,S:int64", "S=1:512" and "S=7".
  InputOptions(const std::vector<std::string>& inputs, const std::vector<std::string>& ranges,
               const std::vector<std::string>& sizes);

  /// An input with no name stands for the parameter at its position.
  void name_by_position(const std::vector<std::string>& parameters);

  std::map<std::string, std::string> shapes() const;
  const Ranges& ranges() const { return ranges_; }
  void set_ranges(Ranges ranges) { ranges_ = std::move(ranges); }
  /// Whether a type or a size was given, which only `make_example` uses.
  bool describes_example() const;
  std::vector<NamedTensor> make_example() const;

 private:
  struct Input {
    std::string name;
    std::string text;
    Dims shape;
    std::optional<DType> dtype;
  };

  void add_input(const std::string& option);
  Point example_sizes() const;

  std::vector<Input> inputs_;
  Ranges ranges_;
  Ranges sizes_;
};

}  // namespace onnxport
