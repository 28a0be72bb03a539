// Convolutions and matrix products in their plainest forms, and attributes that must be stated.
#include "ops/schema.h"
#include "opset/for_runtimes.h"

namespace onnxport::opset {
namespace {

/// Some runtimes assume other defaults than ONNX, or none.
Vals with_defaults(Rewrite& n) {
  Attributes& attributes = n.node.attributes;
  const size_t before = attributes.size();
  const OpSchema& schema = *find_schema(n.node);
  const auto state = [&](const std::string& key, const Attribute& value) {
    if (schema.attribute(key) != nullptr) attributes.try_emplace(key, value);
  };
  for (const char* key : {"axis", "mode", "sampling_ratio", "upper"})
    if (const auto* spec = schema.attribute(key); spec != nullptr && spec->default_value)
      state(key, *spec->default_value);
  state("value", Tensor::of(DType::Float32, {1}, Ints{0}));
  if (n.node.op == "Transpose")
    state("perm", mapped(iota(1 - n.input(0).rank(), 1), std::negate()));
  if (schema.attribute("strides") != nullptr) {
    const int64_t rank = n.input(0).rank() - 2;
    state("strides", Ints(rank, 1));
    if (n.text("auto_pad") == "NOTSET") state("pads", Ints(2 * rank, 0));
    if (n.operand(1)) state("dilations", Ints(rank, 1));
    if (const Dims kernel = n.operand(1) ? part(n.input(1).shape(), 2) : Dims{};
        std::ranges::all_of(kernel, &Expr::is_constant))
      state("kernel_shape", mapped(kernel, &Expr::integer));
  }
  return attributes.size() == before ? Vals{} : n.again(n.operands());
}

/// Along a line, as over an image of width 1.
Vals conv_of_image(Rewrite& n) {
  const Val x = n.input(0);
  if (x.rank() != 3) return {};
  Attributes attributes = n.node.attributes;
  for (const char* key : {"dilations", "kernel_shape", "output_shape", "strides"})
    if (n.has(key)) attributes[key] = n.list(key) + Ints{1};
  if (n.has("output_padding")) attributes["output_padding"] = n.list("output_padding") + Ints{0};
  if (n.has("pads")) attributes["pads"] = Ints{n.list("pads").at(0), 0, n.list("pads").at(1), 0};
  Vals inputs = {unsqueeze(x, 3), unsqueeze(n.input(1), 3)};
  if (n.operand(2)) inputs.push_back(n.input(2));
  return {n.opaque("Squeeze", {n.opaque(n.node.op, inputs, attributes, x.dtype()), ints({3})}, {},
                   x.dtype())};
}

Vals bias_apart(Rewrite& n) {
  if (!n.operand(2)) return {};
  const Val x = n.input(0);
  return {n.opaque(n.node.op, {x, n.input(1)}, n.node.attributes, x.dtype()) +
          along(n.input(2), 1, x.rank())};
}

Vals plain_product(Rewrite& n) {
  const auto factor = [&](size_t i, const char* key) {
    need(n.input(i).rank() == 2, "its factors are not matrices");
    return n.integer(key) != 0 ? transpose(n.input(i), 0, 1) : n.input(i);
  };
  const auto scaled = [&](Val x, const char* key) {
    need(n.number(key) == 1 || is_float(x.dtype()), "it scales integers");
    return n.number(key) == 1 ? x : x * n.number(key);
  };
  const Val y = scaled(op("MatMul", {factor(0, "transA"), factor(1, "transB")}), "alpha");
  return {n.operand(2) && n.number("beta") != 0 ? y + scaled(n.input(2), "beta") : y};
}

/// Each factor gets one matrix for each of the result's.
Vals product_of_full_batch(Rewrite& n) {
  const Val a = n.input(0), b = n.input(1);
  if (a.rank() < 3 || b.rank() < 3) return {};
  if (part(a.shape(), 0, -2) == part(b.shape(), 0, -2)) return {};
  const Dims batch = part(op("MatMul", {a, b}).shape(), 0, -2);
  return n.again(mapped(Vals{a, b}, [&](Val x) { return expand(x, batch + part(x.shape(), -2)); }));
}

/// Term by term, for integers that a runtime would multiply as floats.
Vals product_by_sum(Rewrite& n) {
  const Val a = n.input(0), b = n.input(1);
  if (is_float(a.dtype()) || a.rank() < 2 || b.rank() < 2) return {};
  return {reduce("ReduceSum", unsqueeze(a, -1) * unsqueeze(b, -3), {-2}, false)};
}

}  // namespace

void add_layer_rules(Rules& rules) {
  rules.formula({"Conv", "ConvTranspose"}, for_runtimes<conv_of_image>);
  rules.formula({"AveragePool", "ConstantOfShape", "Conv", "ConvTranspose", "Gather", "LogSoftmax",
                 "MaxPool", "Pad", "Resize", "RoiAlign", "Softmax", "Split", "Transpose", "Trilu"},
                for_runtimes<with_defaults>);
  rules.formula({"Conv", "ConvTranspose"}, for_runtimes<bias_apart>);
  rules.formula({"Gemm"}, for_runtimes<plain_product>);
  rules.formula({"MatMul"}, for_runtimes<product_by_sum>);
  rules.formula({"MatMul"}, for_runtimes<product_of_full_batch>);
}

}  // namespace onnxport::opset
