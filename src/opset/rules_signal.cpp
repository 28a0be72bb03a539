// Windows and Fourier transforms.
#include <numbers>

#include "opset/rules.h"

namespace onnxport::opset {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
/// The coefficients of HammingWindow before opset 29.
constexpr double kOldAlpha = 25.0 / 46, kOldBeta = 21.0 / 46;

Vals newer_hamming(Rewrite& n) {
  n.node.attributes["alpha"] = kOldAlpha;
  n.node.attributes["beta"] = kOldBeta;
  return {};
}

Vals older_hamming(Rewrite& n) {
  for (const auto& [key, old] : {std::pair("alpha", kOldAlpha), {"beta", kOldBeta}}) {
    need(static_cast<float>(n.number(key)) == static_cast<float>(old),
         "its coefficients are newer");
    n.node.attributes.erase(key);
  }
  return {};
}

Vals window(Rewrite& n) {
  const Dim size = n.sizes_in(n.input(0)).at(0);
  const Val angle =
      cast(arange(size), DType::Float64) * kTurn / (n.integer("periodic") != 0 ? size : size - 1);
  const auto wave = [&](double weight, int turns) { return op("Cos", {angle * turns}) * weight; };
  const bool is_new = n.node.opset >= 29;
  const Val y = n.node.op == "HannWindow"       ? 0.5 - wave(0.5, 1)
                : n.node.op == "BlackmanWindow" ? 0.42 - wave(0.5, 1) + wave(0.08, 2)
                : is_new                        ? n.number("alpha") - wave(n.number("beta"), 1)
                                                : kOldAlpha - wave(kOldBeta, 1);
  return {cast(y, static_cast<DType>(n.integer("output_datatype")))};
}

/// The transform of `length` samples along the last axis but one, as products with a matrix.
Val fourier(Val x, Dim length, bool inverse, bool one_sided) {
  need(x.dim(-1).is_constant(), "it is not known whether its input is complex");
  const Dim half = floor_div(length, 2) + 1;
  const Dim samples = min(x.dim(-2), inverse && one_sided ? half : length);
  const Val time = unsqueeze(arange(samples), 1),
            frequency = arange(one_sided && !inverse ? half : length);
  const Val phase = cast(elementwise("Mod", {time * frequency, length}), DType::Float64);
  const Val angle = phase * (inverse ? kTurn : -kTurn) / length;
  Val weight = inverse ? scalar(true_div(1, length), DType::Float64) : scalar(1, DType::Float64);
  // Each frequency but the lowest and the highest stands for its mirror image too.
  if (inverse && one_sided) weight = where((time > 0) & (time * 2 < length), weight * 2, weight);
  const auto times = [&](int64_t part, const char* wave) {
    return op("MatMul", {pick(slice(x, -2, 0, samples), -1, part),
                         cast(op(wave, {angle}) * weight, x.dtype())});
  };
  const bool is_complex = x.dim(-1) == 2;
  const Val real = unsqueeze(is_complex ? times(0, "Cos") - times(1, "Sin") : times(0, "Cos"), -1);
  if (inverse && one_sided) return real;
  return concat(
      {real, unsqueeze(is_complex ? times(0, "Sin") + times(1, "Cos") : times(0, "Sin"), -1)}, -1);
}

int64_t axis_of_transform(Rewrite& n) {
  if (n.node.opset < 20) return n.integer("axis");
  need(!n.operand(2) || n.integers(2), "its input `axis` is not constant");
  return n.integers(2).value_or(Ints{-2}).at(0);
}

Vals older_transform(Rewrite& n) {
  return n.with_inputs({n.operand(0), n.operand(1), scalar(axis_of_transform(n), DType::Int64)});
}

Vals transform(Rewrite& n) {
  const int64_t axis = axis_of_transform(n);
  const Val x = move_axis(full_precision(n.input(0)), axis, -2);
  const bool inverse = n.integer("inverse") != 0, one_sided = n.integer("onesided") != 0;
  const Dim usual = inverse && one_sided ? 2 * (x.dim(-2) - 1) : x.dim(-2);
  const Val y = fourier(x, n.operand(1) ? n.sizes_in(n.input(1)).at(0) : usual, inverse, one_sided);
  return {cast(move_axis(y, -2, axis), n.input(0).dtype())};
}

Vals short_time_transform(Rewrite& n) {
  const Val x = full_precision(n.input(0));
  const Dim step = n.sizes_in(n.input(1)).at(0);
  const Dim length = n.operand(2)   ? n.input(2).dim(0)
                     : n.operand(3) ? n.sizes_in(n.input(3)).at(0)
                                    : x.dim(1);
  const Val starts = arange(floor_div(x.dim(1) - length, step) + 1) * step;
  Val frames = op("Gather", {x, unsqueeze(starts, 1) + arange(length)}, {{"axis", 1}});
  if (n.operand(2)) frames = frames * unsqueeze(full_precision(n.input(2)), 1);
  return {cast(fourier(frames, length, false, n.integer("onesided") != 0), n.input(0).dtype())};
}

}  // namespace

void add_signal_rules(Rules& rules) {
  rules.up({"HammingWindow"}, 29, newer_hamming);
  rules.down({"HammingWindow"}, 29, older_hamming);
  rules.formula({"BlackmanWindow", "HammingWindow", "HannWindow"}, window);
  rules.down({"DFT"}, 20, older_transform);
  rules.formula({"DFT"}, transform);
  rules.formula({"STFT"}, short_time_transform);
}

}  // namespace onnxport::opset
