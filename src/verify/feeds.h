// Making up inputs for an ONNX file from what it declares and how it uses them.
#pragma once

#include "verify/files.h"
#include "verify/inputs.h"
#include "verify/roles.h"

namespace onnxport {

/// The sizes that one trial aims at, by the kind of axis.
struct Aim {
  std::string_view purpose;
  int64_t batch, length, side;
  bool positive_floats = false;
  /// Whether only sizes whose range has an upper end follow it, while the others stay low.
  bool needs_range = false;
};

/// What to put in integer inputs, from the most telling to the most often accepted.
enum class Integers { ByRole, Ones, Zeros };

/// The inputs that the caller must give.
std::vector<const Value*> required_inputs(const Graph& graph);

class FeedMaker {
 public:
  /// An axis is fixed if either graph fixes it. They may be the same graph.
  FeedMaker(const Graph& reference, const Graph& file, const TrialOptions& options);

  std::span<const Aim> aims() const;
  /// One more, if a range ends well above the sizes that those reach.
  std::optional<Aim> upper_aim() const;
  /// Sizes near the aim. A file does not say how its axes relate, so later ones assume more.
  std::vector<Point> sizes_for(const Aim& aim) const;
  /// The sizes that an example has. It is a usage error if it does not fit the inputs.
  Point sizes_in(const Feed& example) const;
  /// Every required input in the file's order; made up unless `given` has it.
  Feed feed(const Point& sizes, const Aim& aim, Integers integers, const Feed& given = {});

 private:
  enum class AxisKind { Batch, Channels, Side, Length };
  struct Size {
    std::string name;
    AxisKind kind;
    int64_t factor;  // of the first axis that has it
  };

  const Port& input_named(const std::string& name) const;
  void find_sizes();
  bool has_upper_end(const Size& size) const;
  int64_t sequence_length(const Point& sizes) const;
  Tensor made_up(const Port& input, const Point& sizes, const Aim& aim, Integers integers);

  std::vector<Port> inputs_;
  std::map<std::string, Role> roles_;
  std::vector<Size> sizes_;
  Ranges ranges_;
  Random random_;  // default seed: the same command tries the same inputs
};

}  // namespace onnxport
