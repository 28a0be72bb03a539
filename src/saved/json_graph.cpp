// Arguments, steps and bodies.
#include <charconv>
#include <limits>

#include "saved/json.h"

namespace onnxport::saved {
namespace {

constexpr int kDeepestBody = 64;
constexpr int kStrided = 7;

Error unsupported_part(std::string_view what) {
  return Error("unsupported-program", "the saved program has {}, which onnxport cannot read", what)
      .help("export the model itself, with `onnxport export`");
}

DType dtype_from(int64_t code) {
  using enum DType;
  static const std::map<int64_t, DType> dtypes = {
      {1, UInt8},   {2, Int8},      {3, Int16},   {4, Int32},      {5, Int64},
      {6, Float16}, {7, Float32},   {8, Float64}, {10, Complex64}, {11, Complex128},
      {12, Bool},   {13, BFloat16}, {28, UInt16}, {34, UInt32},    {35, UInt64}};
  if (!dtypes.contains(code)) throw unsupported_part(fmt::format("the element type {}", code));
  return dtypes.at(code);
}

std::string memory_format_from(int64_t code) {
  static const std::map<int64_t, std::string> formats = {
      {1, "contiguous_format"}, {2, "channels_last"}, {3, "channels_last_3d"}};
  return "torch." + (formats.contains(code) ? formats.at(code) : "preserve_format");
}

double real_from(const Json& value) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (value == "Infinity") return infinity;
  if (value == "-Infinity") return -infinity;
  return value == "NaN" ? std::numeric_limits<double>::quiet_NaN() : value.get<double>();
}

Argument read_tagged(const std::string& tag, const Json& value, int depth) {
  if (depth > kDeepestBody) throw damaged("it is nested too deeply");
  static const std::map<std::string, std::string> lists = {{"as_nested_tensors", "as_tensors"},
                                                           {"as_int_lists", "as_ints"},
                                                           {"as_float_lists", "as_floats"}};
  if (tag.ends_with('s')) {
    const std::string each = lists.contains(tag) ? lists.at(tag) : tag.substr(0, tag.size() - 1);
    return {.items = mapped(items_of(value),
                            [&](const Json& item) { return read_tagged(each, item, depth + 1); })};
  }
  if (tag == "as_none") return {};
  if (tag == "as_tensor") return {.name = value.at("name")};
  if (tag == "as_name") return {.name = value};
  if (tag.starts_with("as_sym_") || tag == "as_optional_tensor")
    return read_argument(value, depth + 1);
  if (tag == "as_graph")
    return {.body = std::make_shared<Body>(read_body(value.at("graph"), depth + 1))};
  if (tag == "as_int") return {.constant = {Expr(value.get<int64_t>())}};
  if (tag == "as_float") return {.constant = {Expr::real(real_from(value))}};
  if (tag == "as_complex")
    return {.complex = std::pair(real_from(value.at("real")), real_from(value.at("imag")))};
  if (tag == "as_bool") return {.constant = {Expr::boolean(value)}};
  if (tag == "as_string" || tag == "as_operator") return {.constant = {value.get<std::string>()}};
  if (tag == "as_scalar_type") return {.constant = {dtype_from(value)}};
  if (tag == "as_memory_format") return {.constant = {memory_format_from(value)}};
  if (tag == "as_layout" && value == kStrided) return {.constant = {"torch.strided"}};
  if (tag == "as_device") return {.constant = {"cpu"}};
  throw unsupported_part(fmt::format("an argument of the kind `{}`", tag));
}

Size read_size(const Json& size) {
  const auto [tag, value] = alternative(size);
  if (tag == "as_int") return {.hint = value.get<int64_t>()};
  const Json& hint = value.at("hint");
  return {value.at("expr_str"),
          hint.is_null() ? std::nullopt : std::optional(hint.at("as_int").get<int64_t>())};
}

/// "torch.ops.aten.relu.default" is "aten::relu".
std::string op_from(std::string target) {
  constexpr std::string_view prefix = "torch.ops.", suffix = ".default";
  if (!target.starts_with(prefix)) return target;
  target.erase(0, prefix.size());
  if (target.ends_with(suffix)) target.resize(target.size() - suffix.size());
  if (const size_t dot = target.find('.'); dot != std::string::npos) target.replace(dot, 1, "::");
  return target;
}

std::string_view before(std::string_view text, std::string_view mark) {
  return text.substr(0, text.find(mark));
}

/// Empty if there is no `mark`.
std::string_view after(std::string_view text, std::string_view mark) {
  const size_t at = text.find(mark);
  return at == std::string_view::npos ? "" : text.substr(at + mark.size());
}

/// The innermost frame of a Python traceback that is not PyTorch's own.
Location location_from(const Json& metadata) {
  Location found;
  const std::string trace = metadata.value("stack_trace", "");
  for (std::string_view rest = trace; !(rest = after(rest, "File \"")).empty();) {
    const std::string_view path = before(rest, "\""), package = after(path, "-packages/");
    if (package.starts_with("torch/") && found.line > 0) continue;
    found.path = path;
    found.file = package.empty() ? path.substr(path.find_last_of("/\\") + 1) : package;
    const std::string_view line = after(rest, ", line ");
    std::from_chars(line.data(), line.data() + line.size(), found.line);
    found.text = before(after(rest, "\n    "), "\n");
  }
  // Each module on the way is "key,path,class".
  const std::string modules = metadata.value("nn_module_stack", "");
  found.module = before(after(std::string_view(modules).substr(modules.rfind(';') + 1), ","), ",");
  return found;
}

Step read_step(const Json& node, int depth) {
  Step step{.op = op_from(node.at("target")),
            .where = std::make_shared<Location>(location_from(node.at("metadata")))};
  try {
    for (const Json& input : items_of(node.at("inputs"))) {
      step.keywords.push_back(input.at("name"));
      step.inputs.push_back(read_argument(input.at("arg"), depth));
    }
    for (const Json& output : items_of(node.at("outputs")))
      step.outputs.push_back(read_argument(output, depth));
  } catch (Error& error) {
    throw error.at(*step.where);
  }
  step.outputs = flattened(step.outputs);
  return step;
}

}  // namespace

std::pair<std::string, const Json&> alternative(const Json& value) {
  if (!value.is_object() || value.size() != 1) throw damaged("a value has no single kind");
  return {value.begin().key(), value.front()};
}

const Json::array_t& items_of(const Json& list) { return list.get_ref<const Json::array_t&>(); }

Argument read_argument(const Json& argument, int depth) {
  const auto [tag, value] = alternative(argument);
  return read_tagged(tag, value, depth);
}

Meta read_meta(const Json& tensor) {
  if (tensor.at("layout") != kStrided) throw unsupported_part("a sparse tensor");
  Meta meta{dtype_from(tensor.at("dtype")), mapped(items_of(tensor.at("sizes")), read_size)};
  const auto strides = mapped(items_of(tensor.at("strides")), read_size);
  if (strides.size() != meta.shape.size()) throw damaged("a tensor lacks strides");
  if (std::ranges::all_of(strides + meta.shape, [](const Size& n) { return n.hint.has_value(); }))
    meta.strides = mapped(strides, [](const Size& n) { return n.hint.value_or(0); });
  return meta;
}

Body read_body(const Json& graph, int depth) {
  const auto argument = [&](const Json& item) { return read_argument(item, depth); };
  Body body{
      mapped(items_of(graph.at("inputs")), argument),
      mapped(items_of(graph.at("nodes")), [&](const Json& node) { return read_step(node, depth); }),
      flattened(mapped(items_of(graph.at("outputs")), argument))};
  for (const auto& [name, meta] : graph.at("tensor_values").items())
    body.metas.emplace(name, read_meta(meta));
  return body;
}

}  // namespace onnxport::saved
