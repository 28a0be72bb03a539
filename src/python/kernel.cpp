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

/// The file gives NaN where these raise.
bool raises_on_values(const Schema& schema) {
  static const std::vector<std::string> stems = {
      "cholesky",         "inverse",      "linalg_cholesky",  "linalg_inv",
      "linalg_lu_factor", "linalg_solve", "linalg_tensorinv", "linalg_tensorsolve"};
  return contains(stems, schema.stem);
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

void add_kind(const Arg& arg, std::string& kinds) {
  if (const Val* tensor = arg.get<Val>())
    kinds += fmt::format("{}{}", name_of(tensor->dtype()), tensor->rank() == 0 ? "" : "[]");
  if (const Expr* number = arg.get<Expr>())
    kinds += number->sort() == Sort::Bool  ? number->str()
             : number->sort() == Sort::Int ? "int"
                                           : "float";
  if (const DType* dtype = arg.get<DType>()) kinds += name_of(*dtype);
  if (const std::string* text = arg.get<std::string>()) kinds += *text;
  if (const auto* items = arg.get<std::vector<Arg>>())
    for (const Arg& item : *items) add_kind(item, kinds);
  kinds += ',';
}

/// All that decides the element type of a result, and whether it is a view.
std::string kinds_in(const Call& call) {
  std::string kinds = call.op;
  for (const Arg& arg : call.args) add_kind(arg, kinds);
  return kinds;
}

/// Empty if the kernel must run.
nb::object without_kernel(Session& session, nb::handle op, Call call, const Objects& operands) {
  const Schema& schema = Schema::of(op);
  if (session.recorder().epoch() == 0 || schema.changes_view ||
      (schema.may_alias && !call.in_place))
    return {};
  const Point& point = session.facts().point();
  int64_t elements = 0;
  for (const nb::object& operand : operands)
    elements += point.integer(session.tracker().read(operand).numel());
  if (elements <= kMostComputedElements) return {};
  const auto known = session.result_types.find(kinds_in(call));
  if (known == session.result_types.end()) return {};
  call.dtype = known->second;
  Vals values;
  if (try_to_lower(call, values) != Lowered::Yes) return {};
  session.recorder().keep_to_legal_sizes();
  if (!session.facts().point_is_legal()) return {};
  return stand_in_results(session, op, values, operands[0]);
}

void remember_type(Session& session, const Call& call, const Objects& operands, nb::handle result) {
  const nb::object first =
      is_sequence(result) && nb::len(result) > 0 ? nb::object(result[0]) : nb::borrow(result);
  if (!session.tracker().is_tensor(first)) return;
  std::string kinds = kinds_in(call);
  const auto is_viewed = [&](nb::handle operand) { return share_memory(operand, first); };
  if (!session.result_types.contains(kinds) &&
      (call.in_place || std::ranges::none_of(operands, is_viewed)))
    session.result_types.emplace(std::move(kinds), dtype_from(first.attr("dtype")));
}

}  // namespace

nb::object run_at_legal_sizes(Session& session, nb::handle op, Call call, const Objects& operands,
                              const std::function<nb::object()>& kernel) {
  Recorder& recorder = session.recorder();
  for (const nb::object& operand : operands)
    if (session.tracker().count_use(operand) == kMostUnrolledUses + 1)
      session.hooks().attr("before_reuse")();
  if (raises_on_values(Schema::of(op)) && nb::cast<bool>(session.hooks().attr("may_catch")()))
    throw Error("caught-exception", "the model may catch an error that depends on this matrix")
        .help("use the function's `_ex` form, and test its `info` with `if`");
  session.kernel_ran = false;
  if (nb::object result = without_kernel(session, op, call, operands)) return result;
  for (;;) {
    try {
      nb::object result = kernel();
      if (!Schema::of(op).may_alias || call.in_place)
        remember_type(session, call, operands, result);
      session.kernel_ran = true;
      return result;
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
