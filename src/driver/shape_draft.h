// The shapes of a model's inputs while they are being found.
#pragma once

#include "driver/axes.h"

namespace onnxport {

using Examples = std::vector<std::vector<NamedTensor>>;
using ShapeTexts = std::map<std::string, std::string>;

class ShapeDraft {
 public:
  /// A size that the search may tie to others, restrict or fix.
  struct Size {
    AxisRequest::Kind kind = AxisRequest::Kind::MayVary;
    std::string label;
    /// Where it first stands.
    size_t input = 0;
    size_t axis = 0;
    /// That axis in each example.
    Ints lengths;
    Range range{.low = 0};
    /// Whether the user allows 0, which the range has only where it is of use.
    bool may_be_empty = false;
    /// Whether the model is captured with the example's value for it.
    bool is_held = false;

    /// One that the user has named must go on meaning what it does.
    bool is_ours() const { return label.empty(); }
  };

  /// It starts with the shapes in `options`. `names` are those of the inputs in the file.
  ShapeDraft(const Examples& examples, std::vector<std::string> names,
             const std::vector<std::string>& parameters, const ExportOptions& options);

  /// Makes a size of each fixed axis of the first `inputs` in which the examples differ, or of
  /// `all`.
  void open_axes(size_t inputs, bool all);
  void open(const AxisRequests& axes);

  std::map<std::string, Size>& sizes() { return sizes_; }
  const std::map<std::string, Size>& sizes() const { return sizes_; }
  /// Those of `sizes`, in the order of their axes.
  Dims symbols() const;
  const Size& operator[](Dim symbol) const { return sizes_.at(symbol.name()); }
  Size& operator[](Dim symbol) { return sizes_.at(symbol.name()); }
  /// Whether nothing that the user gave tells the two apart.
  bool may_be_one(Dim a, Dim b) const;
  bool have_like_tensors(Dim a, Dim b) const;
  /// "axis 2 of `x`"
  std::string place_of(Dim symbol) const;

  /// What it is in the first example.
  int64_t value_of(Dim symbol) const;
  /// The size ends, unless `value` has it.
  void replace(Dim symbol, Dim value);
  /// Gives the sizes that are ours the usual names of their axes.
  void rename();
  /// Applies the user's ranges for names that the draft made up. False if there are none.
  bool restrict_to_given_ranges();

  ShapeTexts shapes() const;
  Ranges ranges() const;
  /// The arguments that give these shapes, in Python and on the command line.
  std::vector<std::string> to_keep() const;

 private:
  Ints lengths_of(size_t input, size_t axis) const;
  Dim add(const std::string& name, size_t input, size_t axis, Size size);
  void open(const AxisRequest& request, size_t input);
  std::string usual_name(const Size& size) const;

  const Examples* examples_;
  std::vector<std::string> names_;
  std::vector<Dims> shapes_;
  std::map<std::string, Size> sizes_;
  std::vector<std::string> retired_;  // names that refusals in the report speak of
  Ranges declared_;                   // for the sizes that the user's own shapes name
  Ranges pending_;                    // the user's other ranges
};

}  // namespace onnxport
