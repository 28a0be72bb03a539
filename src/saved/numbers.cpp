#include "saved/numbers.h"

#include "aten/common.h"
#include "ops/open.h"
#include "saved/archive.h"
#include "trace/arithmetic.h"

namespace onnxport::saved {
namespace {

using Args = std::vector<Arg>;

Arg size(const Args& args) {
  const Val x = tensor_from(args.at(0));
  return {x.dim(axis_in(x, number_from(args.at(1)).integer()))};
}

Arg asserted(const Args& args) {
  require(truth(number_from(args.at(0))));
  return {};
}

/// What these found or told PyTorch's tracer is in the steps beside them.
Arg ignored(const Args& /*args*/) { return {}; }

const std::map<std::string, Arg (*)(const Args&)>& operators() {
  const auto item = +[](const Args& args) { return Arg{number_from(args.at(0))}; };
  static const std::map<std::string, Arg (*)(const Args&)> table = {
      {"aten::sym_size.int", size},
      {"aten::sym_numel", [](const Args& args) { return Arg{tensor_from(args.at(0)).numel()}; }},
      {"aten::item", item},
      {"aten::_local_scalar_dense", item},
      {"aten::is_nonzero", [](const Args& args) { return Arg{truth(number_from(args.at(0)))}; }},
      {"aten::_assert_scalar", asserted},
      {"aten::_assert_async", asserted},
      {"aten::_assert_async.msg", asserted},
      {"aten::_assert_tensor_metadata", ignored},
      {"aten::promote_types", ignored},
      {"aten::sym_constrain_range", ignored},
      {"aten::sym_constrain_range_for_size", ignored}};
  return table;
}

/// "add" for "_operator.add", and "max" for "torch.sym_max".
std::string python_name(const std::string& op) {
  for (const std::string_view prefix : {"_operator.", "math.", "torch.sym_", "torch._sym_"})
    if (op.starts_with(prefix)) return op.substr(prefix.size());
  return "";
}

std::optional<Expr> python_function(const std::string& name, const std::vector<Expr>& x) {
  const bool is_logic = std::ranges::all_of(x, [](Expr e) { return e.sort() == Sort::Bool; });
  if (name == "not") return !truth(x.at(0));
  if (name == "ite") return select(truth(x.at(0)), x.at(1), x.at(2));
  if (name == "and_" && is_logic) return all_of(x);
  if (name == "or_" && is_logic) return any_of(x);
  return python_arithmetic(name, x, Builder::current());
}

}  // namespace

Val tensor_from(const Arg& arg) {
  if (arg.get<Val>() == nullptr) throw damaged("a step lacks a tensor");
  return *arg.get<Val>();
}

Expr number_from(const Arg& arg) {
  if (const Expr* number = arg.get<Expr>()) return *number;
  return number_in(tensor_from(arg));
}

bool is_number_step(const std::string& op) {
  return operators().contains(op) || !python_name(op).empty();
}

Arg number_step(const std::string& op, const Args& args) {
  if (operators().contains(op)) return operators().at(op)(args);
  const std::vector<Expr> operands = mapped(args, number_from);
  if (const auto result = python_function(python_name(op), operands)) return {*result};
  throw unsupported(fmt::format("`{}` of {}", op, to_string(operands)),
                    "compute this with other operators");
}

}  // namespace onnxport::saved
