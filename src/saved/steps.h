// Running the steps of a saved program on a Recorder.
#pragma once

#include "saved/program.h"
#include "trace/recorder.h"

namespace onnxport::saved {

/// What a name stands for: a tensor, or else a number or None.
struct Held {
  PlacePtr place;
  Arg plain;

  Arg read() const { return place ? Arg{Memory::read(*place)} : plain; }
};

using Names = std::unordered_map<std::string, Held>;

const Held& held_in(const Names& names, const std::string& name);

/// Throws one error that lists all the operators in `body` that cannot be run.
void check_operators(const Body& body);

class Interpreter {
 public:
  using Args = std::vector<Arg>;

  /// If `is_at_hints`, each result is held against the shape that PyTorch found for it.
  Interpreter(Recorder& recorder, bool is_at_hints, const Interrupt& interrupt)
      : recorder_(recorder), is_at_hints_(is_at_hints), interrupt_(interrupt) {}

  /// Adds what the steps make to `names`, which has the inputs.
  Names run(const Body& body, Names names);

  /// Runs `work` once for each way through the conditions that it meets, and joins the results.
  /// A way on which it gives nothing is ruled out, by a requirement on the inputs.
  Args each_way(const std::function<std::optional<Args>()>& work);

 private:
  struct Frame;

  std::vector<Held> enter(const Body& body, const std::vector<Held>& inputs);
  std::vector<Held> perform(const Step& step, const Frame& frame);
  std::vector<Held> apply(const Step& step, const Frame& frame);
  Vals lower_checked(const Call& call, const Step& step, const Body& body);
  Held place_result(const Step& step, const Frame& frame, const Call& call, size_t index,
                    Val value);
  Args branch(const Step& step, const Arg& test, const std::vector<Held>& operands);
  Args loop(const Step& step, const Args& first, const std::vector<Held>& others);
  Held hold(const Arg& arg);

  Recorder& recorder_;
  bool is_at_hints_;
  const Interrupt& interrupt_;
};

}  // namespace onnxport::saved
