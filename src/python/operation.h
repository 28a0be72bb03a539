// One call of one of PyTorch's operators. Private to dispatch.cpp and fallback.cpp.
#pragma once

#include "python/arguments.h"

namespace onnxport::python {

class Operation {
 public:
  Operation(Session& session, nanobind::handle op, const nanobind::tuple& args,
            const nanobind::dict& kwargs)
      : session_(session),
        tracker_(session.tracker()),
        memory_(session.recorder().memory()),
        schema_(Schema::of(op)),
        op_(op),
        args_(args),
        kwargs_(kwargs),
        given_(schema_.bind(args, kwargs)) {}

  nanobind::object run();

 private:
  Objects tensors_in(nanobind::handle object) const;
  std::vector<PlacePtr> written_places();
  /// A tensor made from Python data.
  nanobind::object adopt(const nanobind::object& tensor);
  /// A constant may end up in a cache, where an inference tensor would break later training.
  nanobind::object run_kernel(bool is_lasting = false);
  /// Allowed only if it changes nothing, as when a mask is applied to a weight again.
  nanobind::object write_to_older(const Place& place, bool traced);
  /// A change of a tensor's own shape or memory cannot be undone for the other side of a branch.
  void prepare_new_view(Place& target);
  nanobind::object set_data();
  /// All operands are constants, so PyTorch's result is one.
  nanobind::object compute();
  /// The operand whose memory `result` shares.
  const nanobind::object* base_of(const nanobind::object& result) const;
  /// Leaving out a constant view's base saves copying bytes that may never be needed.
  Call call_without(size_t skipped);
  Call whole_call();
  nanobind::object record();
  /// Returns the object that the model gets.
  nanobind::object track(nanobind::object result, Val value, const Call& call, size_t index);
  /// `item` and its kin.
  nanobind::object read_value();

  // For an operator with no lowering.
  Error unsupported() const;
  bool is_pytorchs() const;
  bool is_substituted() const;
  nanobind::object go_on_without(const Error& refusal, const nanobind::object& result);
  /// A result that is refused only if it is used.
  nanobind::object left_unknown(const nanobind::object& result);
  /// Models draw numbers in eval mode too, and then leave them unused.
  nanobind::object draw();
  nanobind::object decompose();
  /// PyTorch's C++ reads plain sizes, so it will do only where no size varies.
  bool has_fixed_operands();
  nanobind::object run_definition();

  Session& session_;
  Tracker& tracker_;
  Memory& memory_;
  const Schema& schema_;
  nanobind::handle op_;
  const nanobind::tuple& args_;
  const nanobind::dict& kwargs_;
  Objects given_;
  Objects operands_, stand_ins_;  // the positional tensors, and those that the kernel got for them
};

}  // namespace onnxport::python
