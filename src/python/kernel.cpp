#include "python/kernel.h"

#include <nanobind/stl/vector.h>

#include "python/arguments.h"
#include "python/errors.h"
#include "python/tensors.h"

namespace onnxport::python {
namespace nb = nanobind;
namespace {

/// A weight that is used more often than this may be in a loop that should not be unrolled.
constexpr size_t kMostUnrolledUses = 32;

enum class Lowered : uint8_t { Yes, No, Rejected };

Lowered try_to_lower(const Call& call, Vals& values) {
  try {
    values = lower(call);
    return Lowered::Yes;
  } catch (const Error& error) {
    return error.diagnostic.code == Recorder::kRejected ? Lowered::Rejected : Lowered::No;
  } catch (const std::logic_error&) {  // lowerings count on arguments that PyTorch accepts
    return Lowered::No;
  }
}

bool holds_indices(nb::handle tensor) { return !is_float(dtype_from(tensor.attr("dtype"))); }

/// What a kernel would have given, for one that rejected made-up values.
nb::object stand_in_results(Session& session, nb::handle op, const Vals& values,
                            nb::handle operand) {
  if (!Schema::of(op).written.empty()) return concrete(session, operand);
  nb::list results;
  for (const Val value : values)
    results.append(value ? stand_in_for(value->type, session.facts().point(), operand)
                         : operand.attr("new_zeros")(0));
  if (values.size() == 1) return results[0];
  return nb::list(op.attr("_schema").attr("returns")).size() == 1 ? nb::object(results)
                                                                  : nb::tuple(results);
}

}  // namespace

nb::object run_operator(Session& session, nb::handle op, nb::handle args, nb::handle kwargs) {
  const Schema& schema = Schema::of(op);
  int64_t elements = 0;
  for_each_leaf(args, [&](nb::handle leaf) {
    if (session.recorder().epoch() != 0 && session.tracker().is_tensor(leaf))
      elements += nb::cast<int64_t>(leaf.attr("numel")());
  });
  if (elements > kMostComputedElements && !schema.may_alias && !schema.changes_view) {
    nb::object result = session.hooks().attr("uncomputed")(op, args, kwargs);
    if (!result.is_none()) return result;
  }
  return op(*args, **kwargs);
}

nb::object run_at_legal_sizes(Session& session, nb::handle op, Call call, const Objects& operands,
                              const std::function<nb::object()>& kernel) {
  Recorder& recorder = session.recorder();
  for (const nb::object& operand : operands)
    if (session.tracker().count_use(operand) == kMostUnrolledUses + 1)
      session.hooks().attr("before_reuse")();
  for (;;) {
    try {
      return kernel();
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_Exception)) throw;
      if (!operands.empty()) call.dtype = dtype_from(operands[0].attr("dtype"));
      Vals values;
      const Lowered lowered = try_to_lower(call, values);
      if (lowered == Lowered::Rejected) throw;  // under a recorded condition
      if (recorder.epoch() != 0 && lowered == Lowered::Yes) {
        if (!session.facts().point_is_legal()) {
          if (recorder.move_to_legal_sizes()) continue;
        } else if (!operands.empty() && !Schema::of(op).may_alias &&
                   (recorder.has_readings() || std::ranges::any_of(operands, holds_indices))) {
          return stand_in_results(session, op, values, operands[0]);
        } else {
          throw recorder.untraced(shown(error.value()));
        }
      }
      recorder.refuse_unless_raising(
          Error("caught-exception", "the model catches an error that other inputs may not raise")
              .at(*recorder.where())
              .note(shown(error.value()))
              .help("test the sizes with `if` instead"));
      throw;
    }
  }
}

void check_results(Session& session, const Schema& schema, const Vals& values,
                   const Objects& results) {
  Facts& facts = session.facts();
  std::vector<TensorType> ours, theirs;
  for (size_t i = 0; i < results.size(); ++i) {
    if (i < values.size() && !values[i]) continue;
    const Ints shape = shape_of(results[i]);
    theirs.push_back({dtype_from(results[i].attr("dtype")), {shape.begin(), shape.end()}});
  }
  for (const Val value : values)
    if (value) ours.push_back(value->type);
  Cond same = Expr::boolean(true);
  for (size_t i = 0; i < std::min(ours.size(), theirs.size()); ++i)
    for (size_t axis = 0; axis < std::min(ours[i].shape.size(), theirs[i].shape.size()); ++axis) {
      Dim& size = ours[i].shape[axis];
      const Dim real = theirs[i].shape[axis];
      if (size.kind() == Kind::Symbol && !facts.point().has(size)) facts.assign(size, real);
      if (is_anonymous(size)) same = same & eq(size, real);
      size = is_anonymous(size) ? real : facts.point().value(size);
    }
  if (ours != theirs)
    throw Error("internal", "onnxport's `{}` gives {}, but PyTorch's gives {}", schema.name,
                join(mapped(ours, &TensorType::str)), join(mapped(theirs, &TensorType::str)))
        .help("please report this");
  session.recorder().observe(same);
}

}  // namespace onnxport::python
