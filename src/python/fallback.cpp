// Operators with no lowering: followed through a definition, or noted as lacking.
#include "python/numbers.h"
#include "python/operation.h"
#include "python/results.h"
#include "trace/aliasing.h"
#include "trace/strides.h"

namespace onnxport::python {
namespace nb = nanobind;

Error Operation::unsupported() const {
  if (schema_.is_random)
    return Error("random", "`{}` draws random numbers, so no file can be shown to match",
                 schema_.name)
        .help("draw them outside the model and pass them in");
  return Error("unsupported-operator", "the operator `{}` is not supported", schema_.name)
      .help("say how to export it with `onnxport.substitute`");
}

bool Operation::is_pytorchs() const {
  return schema_.name.starts_with("aten::") || schema_.name.starts_with("prims::");
}

bool Operation::is_substituted() const {
  const nb::set operators(session_.hooks().attr("substituted"));
  return !operators.empty() && operators.contains(op_);
}

nb::object Operation::go_on_without(const Error& refusal, const nb::object& result) {
  python::go_on_without(session_, refusal, operands_, tensors_in(result));
  return result;
}

nb::object Operation::left_unknown(const nb::object& result) {
  const PlacePtr place = memory_.fresh({});
  place->storage->unknown = std::make_shared<Error>(unsupported().at(*session_.recorder().where()));
  for (const nb::object& tensor : tensors_in(result)) {
    if (base_of(tensor) != nullptr) throw unsupported();
    tracker_.bind(tensor, place);
  }
  return result;
}

nb::object Operation::draw() {
  if (!schema_.written.empty()) throw unsupported();
  return left_unknown(run_kernel());
}

nb::object Operation::decompose() {
  if (schema_.is_random && !is_substituted()) return draw();
  const std::shared_ptr<const Location> where = session_.recorder().where();
  const nb::object result = run_definition();
  if (!result.is(nb::not_implemented())) return result;
  Error refusal = unsupported().at(*where);
  if (!has_fixed_operands() && nb::cast<bool>(session_.hooks().attr("is_composite")(op_)))
    refusal.note("PyTorch's own definition of it may export where its operands' sizes are fixed");
  return go_on_without(refusal, run_kernel());
}

bool Operation::has_fixed_operands() {
  bool is_fixed = true;
  for (const nb::object& arg : given_)
    for_each_leaf(arg, [&](nb::handle leaf) {
      is_fixed &= tracker_.is_tensor(leaf) ? has_fixed_layout(*tracker_.place_of(leaf))
                                           : !is_symbolic(leaf);
    });
  return is_fixed;
}

nb::object Operation::run_definition() {
  const bool is_fixed = has_fixed_operands();
  nb::list args;
  for (size_t i = 0; i < args_.size(); ++i) args.append(given_[i]);
  nb::dict kwargs;
  for (size_t i = args_.size(); i < given_.size(); ++i)
    if (kwargs_.contains(schema_.parameters[i])) kwargs[schema_.parameters[i]] = given_[i];
  const Setting<bool> watching(session_.busy, false);
  const Setting<NativeCall*> in_python(session_.calling, nullptr);
  // These name the user's operator, not a part of it.
  const char* replaced = is_pytorchs() ? "unsupported-operator" : "lost-tensor";
  try {
    return session_.hooks().attr("decompose")(op_, args, kwargs, is_fixed);
  } catch (const nb::python_error&) {
    if (is_substituted() || !session_.withdraw_refusal(replaced)) throw;
    return nb::not_implemented();
  }
}

}  // namespace onnxport::python
