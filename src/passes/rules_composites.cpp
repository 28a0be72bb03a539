// Rules that recognise an operator that is spelled out: norms, GELU and attention.
#include <cmath>
#include <numbers>

#include "passes/rules.h"

namespace onnxport::passes {
namespace {

constexpr int kMostProductDepth = 4;
constexpr double kGeluCubic = 0.044715;

/// Runtimes have these operators for fewer types than ONNX allows.
bool can_use(std::string_view op, Val x) {
  return are_typed({x}) && (x.dtype() == DType::Float32 || x.dtype() == DType::Float16) &&
         is_available(op, x.dtype());
}

/// Whether `number` is `exact`, as well as a file of this type can say so.
bool is_about(std::optional<double> number, double exact, DType dtype) {
  return number && std::abs(*number / exact - 1) < (dtype == DType::Float16 ? 2e-3 : 1e-6);
}

/// A constant that is one number, and adds no axis to `x` by broadcasting.
std::optional<double> scalar_beside(Val constant, Val x) {
  return x->type.ranked && constant.rank() <= x.rank() ? number_in(constant) : std::nullopt;
}

/// A product, however its multiplications, divisions by numbers and small powers are arranged.
struct Product {
  double coefficient = 1;
  Vals factors;

  explicit Product(Val x) { multiply(x, 0); }

  /// Whether it is `scale * x^power`.
  bool is(double scale, Val x, size_t power) const {
    return is_about(coefficient, scale, x.dtype()) && factors.size() == power &&
           std::ranges::all_of(factors, [&](Val factor) { return factor.is(x); });
  }

 private:
  void multiply(Val x, int depth) {
    // The node that a rule looks at is in no graph yet, and may have any number of readers.
    const auto source = [&](const char* op) {
      return rewriter().is_root(x) ? made_by(x, op) : only_for(x, op);
    };
    if (depth < kMostProductDepth) {
      if (const Op mul = source("Mul")) {
        for (const size_t i : {0, 1}) {
          const auto number = scalar_beside(mul[i], mul[1 - i]);
          if (number) {
            coefficient *= *number;
          } else {
            multiply(mul[i], depth + 1);
          }
        }
        return;
      }
      if (const Op div = source("Div"); div && scalar_beside(div[1], div[0])) {
        coefficient /= number_in(div[1]).value();
        return multiply(div[0], depth + 1);
      }
      if (const Op pow = source("Pow")) {
        const double exponent = scalar_beside(pow[1], pow[0]).value_or(0);
        if (exponent == 2 || exponent == 3)
          return void(factors.insert(factors.end(), static_cast<size_t>(exponent), pow[0]));
      }
    }
    factors.push_back(x);
  }
};

/// The `x` of `x + number`, and the number.
std::optional<std::pair<Val, double>> as_offset(Val sum) {
  const Op add = only_for(sum, "Add");
  if (!add) return std::nullopt;
  return in_either_order(add, [](Val x, Val constant) -> std::optional<std::pair<Val, double>> {
    const auto number = scalar_beside(constant, x);
    return number ? std::optional(std::pair(x, *number)) : std::nullopt;
  });
}

Val without_one(Val sum) {
  const auto offset = as_offset(sum);
  return offset && offset->second == 1 ? offset->first : Val();
}

/// Whether `y` is sqrt(2/pi) * (x + 0.044715 * x^3), with or without x taken out of the sum.
bool is_gelu_cubic(Val y, Val x) {
  const Product outer(y);
  if (!is_about(outer.coefficient, std::sqrt(2 / std::numbers::pi), x.dtype())) return false;
  if (outer.factors.size() == 1) {
    const Op add = only_for(outer.factors[0], "Add");
    return add && in_either_order(add, [&](Val a, Val b) {
             return a.is(x) && Product(b).is(kGeluCubic, x, 3);
           });
  }
  if (outer.factors.size() != 2) return false;
  const size_t plain = outer.factors[0].is(x) ? 0 : 1;
  const Val square = without_one(outer.factors[1 - plain]);
  return outer.factors[plain].is(x) && square && Product(square).is(kGeluCubic, x, 2);
}

Val recognise_gelu(const Op& op) {
  if (!can_use("Gelu", op.result())) return {};
  const Product whole(op.result());
  if (whole.coefficient != 0.5 || whole.factors.size() != 2) return {};
  for (const size_t i : {0, 1}) {
    const Val x = whole.factors[i], curve = without_one(whole.factors[1 - i]);
    if (const Op erf = only_for(curve, "Erf");
        erf && Product(erf[0]).is(1 / std::numbers::sqrt2, x, 1))
      return onnxport::op("Gelu", {x});
    if (const Op tanh = only_for(curve, "Tanh"); tanh && is_gelu_cubic(tanh[0], x))
      return onnxport::op("Gelu", {x}, {{"approximate", "tanh"}});
  }
  return {};
}

/// The first of the axes of a ReduceMean, if it keeps them and they are the last ones.
std::optional<int64_t> first_averaged_axis(const Op& mean) {
  if (!mean || mean.integer("keepdims", 1) == 0 || !are_typed({mean[0]}) || !integers_in(mean[1]))
    return std::nullopt;
  Ints axes = axes_of(mean.request(), 1);
  std::ranges::sort(axes);
  return !axes.empty() && axes == iota(axes[0], mean[0].rank()) ? std::optional(axes[0])
                                                                : std::nullopt;
}

/// `x / sqrt(mean(x * x) + epsilon)`, as a norm that scales by 1.
Val as_norm(Val x, Val deviation) {
  const Op root = only_for(deviation, "Sqrt");
  const auto offset = root ? as_offset(root[0]) : std::nullopt;
  const Op mean_square = offset ? only_for(offset->first, "ReduceMean") : Op();
  const auto axis = first_averaged_axis(mean_square);
  if (!axis || !Product(mean_square[0]).is(1, x, 2)) return {};
  const auto shape = fixed(part(x.shape(), *axis));
  const auto bytes = bytes_of({x.dtype(), part(x.shape(), *axis)});
  if (!shape || contains(*shape, 0) ||
      !rewriter().is_worth_storing(*deviation->producer, bytes.value()))
    return {};
  const Op centre = made_by(x, "Sub"), mean = centre ? made_by(centre[1], "ReduceMean") : Op();
  const bool is_centred = first_averaged_axis(mean) == axis && mean[0].is(centre[0]);
  const std::string name = is_centred ? "LayerNormalization" : "RMSNormalization";
  if (!can_use(name, x)) return {};
  const Ints ones(product(part(x.shape(), *axis)).integer(), 1);
  return op(name,
            {is_centred ? centre[0] : x, rewriter().constant(Tensor::of(x.dtype(), *shape, ones))},
            {{"axis", *axis - x.rank()}, {"epsilon", offset->second}});
}

Val recognise_norm(const Op& op) {
  if (op->op == "Div") return as_norm(op[0], op[1]);
  return in_either_order(op, [](Val x, Val inverse) -> Val {
    if (const Op reciprocal = only_for(inverse, "Reciprocal")) return as_norm(x, reciprocal[0]);
    const Op div = only_for(inverse, "Div");
    return div && scalar_beside(div[0], div[1]) == 1 ? as_norm(x, div[1]) : Val();
  });
}

bool is_all_ones(Val x) {
  return x->constant &&
         std::ranges::all_of(x->constant->numbers(), [](double n) { return n == 1; });
}

/// `operand` in the shape of the scale of `norm`, if it differs only by leading axes of size 1.
Val as_parameter(Val operand, const Op& norm) {
  if (!are_typed({operand, norm[0], norm[1]}) || operand.dtype() != norm[1].dtype() ||
      operand.dtype() != norm[0].dtype())
    return {};
  const int64_t extra = operand.rank() - norm[1].rank();
  if (extra < 0 || operand.rank() > norm[0].rank() ||
      operand.shape() != Dims(extra, 1) + norm[1].shape())
    return {};
  if (extra == 0) return operand;
  return operand->constant ? op("Squeeze", {operand, ints(iota(0, extra))}) : Val();
}

Val affine_into_norm(const Op& op) {
  return in_either_order(op, [&](Val x, Val operand) -> Val {
    const Op layer = only_for(x, "LayerNormalization"),
             norm = layer ? layer : only_for(x, "RMSNormalization");
    if (!norm || norm[2] || (op->op == "Add" ? !layer : !is_all_ones(norm[1]))) return {};
    const Val parameter = as_parameter(operand, norm);
    if (!parameter) return {};
    return op->op == "Add" ? norm.with({norm[0], norm[1], parameter})
                           : norm.with({norm[0], parameter});
  });
}

/// The `x` of `number * x`; the number goes into `scale`.
Val unscaled(Val x, double& scale) {
  const Product product(x);
  if (product.factors.size() != 1) return x;
  scale *= product.coefficient;
  return product.factors[0];
}

/// ONNX Runtime broadcasts a mask only along the batch and the heads.
bool fits_as_mask(Val mask, Val scores) {
  if (!are_typed({mask}) || mask.rank() < 2 || mask.rank() > 4) return false;
  return std::ranges::all_of(iota(-mask.rank(), 0), [&](int64_t axis) {
    return (axis < -2 && mask.dim(axis) == 1) || facts().equal(mask.dim(axis), scores.dim(axis));
  });
}

/// Whether `size` is 1 or more when no input is empty. ONNX Runtime's Attention refuses empty
/// tensors.
bool is_filled(Dim size) {
  return std::ranges::all_of(rewriter().broadcast_from(size), [](Dim each) {
    Cond filled = ge(each, 1);
    for (const Dim symbol : each.symbols())
      if (rewriter().declared().ranges().contains(symbol.name())) filled = filled | eq(symbol, 0);
    return prove(filled);
  });
}

/// ONNX Runtime gives zeros for a row that is all the lowest float, where Softmax gives the mean.
Val above_lowest(Val mask) {
  constexpr float kLowest = std::numeric_limits<float>::lowest();
  if (mask->constant && !contains(mask->constant->numbers(), kLowest)) return mask;
  return where(equal(mask, kLowest), std::nextafter(kLowest, 0.0F), mask);
}

Val as_attention(Val scores, Val mask, Val v) {
  double scale = 1;
  const Op product = only_for(unscaled(scores, scale), "MatMul");
  if (!product) return {};
  const Val q = unscaled(product[0], scale), keys = unscaled(product[1], scale);
  const auto fits = [&](Val x) {
    return are_typed({x}) && x.rank() == 4 && std::ranges::all_of(x.shape(), is_filled) &&
           facts().equal(part(x.shape(), 0, 2), part(q.shape(), 0, 2));
  };
  if (!fits(q) || !fits(keys) || !fits(v) || !std::isnormal(static_cast<float>(scale)) || scale < 0)
    return {};
  if (mask && !fits_as_mask(mask, product.result())) return {};
  const Vals inputs = {q, transpose(keys, 2, 3), v};
  return op("Attention", mask ? inputs + Vals{above_lowest(mask)} : inputs, {{"scale", scale}});
}

Val recognise_attention(const Op& op) {
  const Op softmax = only_for(op[0], "Softmax");
  if (!softmax || !can_use("Attention", op[0]) || op[0].dtype() != DType::Float32 ||
      op[0].rank() != 4 || wrap_axis(softmax.integer("axis", -1), 4) != 3)
    return {};
  const Op masked = only_for(softmax[0], "Add");
  if (!masked) return as_attention(softmax[0], {}, op[1]);
  return in_either_order(masked,
                         [&](Val scores, Val mask) { return as_attention(scores, mask, op[1]); });
}

}  // namespace

Rules composite_rules() {
  return {
      {"recognise-gelu", {"Mul", "Div"}, recognise_gelu},
      {"recognise-norm", {"Mul", "Div"}, recognise_norm},
      {"affine-into-norm", {"Mul", "Add"}, affine_into_norm},
      {"recognise-attention", {"MatMul"}, recognise_attention},
  };
}

}  // namespace onnxport::passes
