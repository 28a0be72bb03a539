// Rules that replace a node by a constant or by one of its inputs.
#include "ops/compute.h"
#include "ops/guard.h"
#include "passes/rules.h"

namespace onnxport::passes {
namespace {

/// A weight keeps its name, unless the result that it replaces has one.
Val named_after_input(Val constant, const Op& op) {
  if (op.result()->name.empty() && !constant->elements) constant->name = op[0]->name;
  return constant;
}

Val fold_constants(const Op& op) {
  const TensorType& type = op.result()->type;
  const auto bytes = bytes_of(type);
  if (!bytes || *bytes > rewriter().options().most_folded_bytes || op->outputs.size() != 1)
    return {};
  const Ints shape = mapped(type.shape, &Expr::integer);
  const auto is_constant = [](Val input) { return !input || input->constant; };
  const Node& node = *op.result()->producer;
  if (op[0] && std::ranges::all_of(op.inputs(), is_constant) &&
      is_foldable(node, rewriter().model()) && rewriter().is_worth_storing(node, *bytes))
    if (const auto tensor = compute(op.request(), type.dtype, shape))
      return named_after_input(rewriter().model().add_constant(*tensor), op);
  const auto& elements = op.result()->elements;
  if (!elements || !std::ranges::all_of(*elements, &Expr::is_constant)) return {};
  return rewriter().sizes(type.dtype, shape, *elements);
}

Val first_input(const Op& op) { return op[0]; }

Val by_shortcut(const Op& op) {
  if (!are_typed(op.inputs() + Vals{op.result()})) return {};
  return shortcut(op.request(), op.result()->type).value_or(Val());
}

Val drop_dropout(const Op& op) { return is_training(*op.result()->producer) ? Val() : op[0]; }
Val drop_whole_split(const Op& op) { return op->outputs.size() == 1 ? op[0] : Val(); }
Val drop_lone_operand(const Op& op) { return op.inputs().size() == 1 ? op[0] : Val(); }

/// `x`, unless broadcasting with the other input may give it another shape.
Val if_not_broadcast(Val x, const Op& op) {
  return are_typed({x, op.result()}) && x.shape() == op.result().shape() ? x : Val();
}

Val drop_first_power(const Op& op) {
  return number_in(op[1]) == 1 ? if_not_broadcast(op[0], op) : Val();
}

Val drop_neutral_flag(const Op& op) {
  const double neutral = op->op == "And" ? 1 : 0;
  return in_either_order(op, [&](Val x, Val flag) {
    return number_in(flag) == neutral ? if_not_broadcast(x, op) : Val();
  });
}

Val drop_repeat(const Op& op) { return made_by(op[0], op->op) ? op[0] : Val(); }

Val cancel_pair(const Op& op) {
  const Op inner = made_by(op[0], op->op);
  return inner ? inner[0] : Val();
}

Val swap_negated_choice(const Op& op) {
  if (is_guard_length(op.result()->producer)) return {};
  const Op negation = only_for(op[0], "Not");
  return negation ? op.with({negation[0], op[2], op[1]}) : Val();
}

/// ONNX Runtime turns `1 / x * y` into `y / x`, also for integers.
Val avoid_whole_reciprocal(const Op& op) {
  const DType dtype = op[0].dtype();
  if ((dtype != DType::Int32 && dtype != DType::Int64) || number_in(op[0]) != 1) return {};
  return -op.with({full(op[0].shape(), -1, dtype), op[1]});
}

Val drop_noop_cast(const Op& op) {
  const DType dtype = op[0].dtype();
  // Casting to a small float may clamp its infinities.
  return is_plain(dtype) && op.integer("to", 0) == static_cast<int64_t>(dtype) ? op[0] : Val();
}

Val cast_to_known_type(const Op& op) {
  return is_plain(op[0].dtype()) && is_plain(op[1].dtype()) ? cast(op[0], op[1].dtype()) : Val();
}

bool has_sign(DType dtype) { return dtype != DType::Bool && !name_of(dtype).starts_with("uint"); }

/// The digits of a type, in bits.
size_t precision_of(DType dtype) {
  switch (dtype) {
    case DType::Bool: return 1;
    case DType::BFloat16: return 8;
    case DType::Float16: return 11;
    case DType::Float32: return 24;
    case DType::Float64: return 53;
    default: return bits_of(dtype) - (has_sign(dtype) ? 1 : 0);
  }
}

bool holds_all_of(DType wide, DType narrow) {
  if (wide == narrow) return true;
  if (is_float(narrow)) return is_float(wide) && bits_of(wide) > bits_of(narrow);
  return precision_of(wide) >= precision_of(narrow) && (has_sign(wide) || !has_sign(narrow));
}

Val merge_casts(const Op& op) {
  const Op inner = made_by(op[0], "Cast");
  if (!inner) return {};
  const DType from = inner[0].dtype(), between = op[0].dtype(), to = op.result().dtype();
  if (!is_plain(from) || !is_plain(between) || !is_plain(to) || !holds_all_of(between, from))
    return {};
  // An integer wraps around in a narrower one, which a float need not do.
  if (is_float(between) && !is_float(from) && !is_float(to) && !holds_all_of(to, from)) return {};
  return op.with({inner[0]});
}

}  // namespace

Rules constant_rules() {
  return {
      {"drop-identity", {"Identity"}, first_input},
      {"fold-constants", {}, fold_constants},
      {"drop-dropout", {"Dropout"}, drop_dropout},
      {"drop-noop-layout", {"Concat", "Expand", "Pad", "Slice", "Tile"}, by_shortcut},
      {"merge-transposes", {"Transpose"}, by_shortcut},
      {"drop-neutral-operand", {"Add", "Sub", "Mul", "Div"}, by_shortcut},
      {"avoid-whole-reciprocal", {"Div"}, avoid_whole_reciprocal},
      {"decide-where", {"Where"}, by_shortcut},
      {"drop-whole-split", {"Split"}, drop_whole_split},
      {"drop-lone-operand", {"Concat", "Max", "Mean", "Min", "Sum"}, drop_lone_operand},
      {"drop-first-power", {"Pow"}, drop_first_power},
      {"drop-neutral-flag", {"And", "Or", "Xor"}, drop_neutral_flag},
      {"drop-repeat", {"Abs", "Ceil", "Floor", "Relu", "Round", "Sign"}, drop_repeat},
      {"cancel-pair", {"Neg", "Not"}, cancel_pair},
      {"swap-negated-choice", {"Where"}, swap_negated_choice},
      {"drop-noop-cast", {"Cast"}, drop_noop_cast},
      {"cast-to-known-type", {"CastLike"}, cast_to_known_type},
      {"merge-casts", {"Cast"}, merge_casts},
  };
}

}  // namespace onnxport::passes
