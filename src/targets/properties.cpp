#include "targets/properties.h"

#include <cmath>
#include <regex>
#include <unordered_set>

#include "dims/bounds.h"
#include "ops/builder.h"
#include "ops/schema.h"
#include "support/spelling.h"
#include "targets/layer_properties.h"
#include "targets/peculiarities.h"
#include "targets/provenance.h"

namespace onnxport::targets {
namespace {

Scalars truth(bool holds) { return {holds ? 1.0 : 0.0}; }

template <typename List>
Scalars numbers(const List& list) {
  return mapped(list, [](auto number) { return Scalar(static_cast<double>(number)); });
}

/// The labels whose conditions hold.
Scalars labels(std::initializer_list<std::pair<const char*, bool>> cases) {
  Scalars found;
  for (const auto& [label, holds] : cases)
    if (holds) found.emplace_back(label);
  return found;
}

Scalars attribute_values(const Node& node, const std::string& name) {
  const OpSchema* schema = find_schema(node);
  const OpSchema::AttributeSpec* spec = schema != nullptr ? schema->attribute(name) : nullptr;
  const bool is_stated = node.attributes.contains(name);
  if (!is_stated && (spec == nullptr || !spec->default_value)) return {};
  return std::visit(
      []<typename Held>(const Held& held) -> Scalars {
        if constexpr (std::is_arithmetic_v<Held>) return {static_cast<double>(held)};
        if constexpr (std::is_same_v<Held, std::string>) return {held};
        if constexpr (std::is_same_v<Held, Ints> || std::is_same_v<Held, std::vector<double>>)
          return numbers(held);
        if constexpr (std::is_same_v<Held, std::vector<std::string>>)
          return {held.begin(), held.end()};
        return {};
      },
      is_stated ? node.attributes.at(name) : spec->default_value.value());
}

/// Those that are there, and that `parameter` names.
Values values_at(const Node& node, const std::string& parameter) {
  const OpSchema* schema = find_schema(node);
  const auto is_named = [&](const OpSchema::Parameter* each) {
    return parameter == "*" || (each != nullptr && each->name == parameter);
  };
  Values found;
  for (size_t i = 0; schema != nullptr && i < node.inputs.size(); ++i)
    if (node.inputs[i] != nullptr && (is_named(schema->input(i)) || parameter == std::to_string(i)))
      found.push_back(node.inputs[i]);
  for (size_t i = 0; schema != nullptr && i < node.outputs.size(); ++i)
    if (!node.outputs[i]->omitted && is_named(schema->output(i))) found.push_back(node.outputs[i]);
  return found;
}

const Dims* shape_at(const std::vector<Value*>& values, size_t i) {
  return i < values.size() && values[i] != nullptr && values[i]->type.ranked
             ? &values[i]->type.shape
             : nullptr;
}

Scalars fixed_sizes(Dims sizes) {
  std::erase_if(sizes, std::not_fn(&Expr::is_constant));
  return numbers(mapped(sizes, &Expr::integer));
}

/// Weights are large, so only their ends are given, and those of narrow integers by their type.
Scalars elements(const Value& x) {
  if (!x.constant || !is_plain(x.type.dtype)) return {};
  if (x.constant->numel() <= kMostElements) return numbers(x.constant->numbers());
  if (size_of(x.type.dtype) == 1 && x.constant->numel() > 1 << 16) return numbers(Ints{-128, 255});
  const auto [least, most] = std::ranges::minmax(x.constant->numbers());
  return {least, most};
}

Scalars greatest_sizes(Dims sizes) {
  return mapped(sizes, [](Dim size) { return Scalar(universal_bounds(size).high); });
}

/// These may be given an axis.
const std::map<std::string, Scalars (*)(Dims)> kOfSizes = {{"size", fixed_sizes},
                                                           {"most", greatest_sizes}};

const std::map<std::string, Scalars (*)(const Value&)> kOfValues = {
    {"computed", [](const Value& x) { return truth(x.producer != nullptr); }},
    {"producer",
     [](const Value& x) { return x.producer != nullptr ? Scalars{x.producer->op} : Scalars{}; }},
    {"negative", [](const Value& x) { return truth(may_be_negative(x)); }},
    {"constant", [](const Value& x) { return truth(x.constant.has_value()); }},
    {"fixed", [](const Value& x) { return truth(is_fixed(x.type)); }},
    {"from_sizes", [](const Value& x) { return truth(is_from_sizes(x)); }},
    {"type",
     [](const Value& x) {
       return x.type.dtype == DType::Unknown ? Scalars{}
                                             : Scalars{std::string(name_of(x.type.dtype))};
     }},
    {"rank",
     [](const Value& x) {
       return x.type.ranked ? numbers(Ints{std::ssize(x.type.shape)}) : Scalars{};
     }},
    {"value", elements},
    {"integer", [](const Value& x) { return is_float(x.type.dtype) ? Scalars{} : elements(x); }},
};

Scalars listed_axes(const Node& node, const std::string& name, bool from_back) {
  Scalars given = attribute_values(node, name), axes;
  for (const Value* x : values_at(node, name)) given = given + elements(*x);
  const Dims* shape = shape_at(node.inputs, 0);
  for (const Scalar& each : given) {
    const double* axis = std::get_if<double>(&each);
    if (axis == nullptr) continue;
    if ((*axis < 0) == from_back) {
      axes.emplace_back(*axis);
    } else if (shape != nullptr) {
      axes.emplace_back(*axis + static_cast<double>(std::ssize(*shape) * (from_back ? -1 : 1)));
    }
  }
  return axes;
}

Scalars changed_axes(const Node& node) {
  const Dims *before = shape_at(node.inputs, 0), *after = shape_at(node.outputs, 0);
  if (before == nullptr || after == nullptr || before->size() != after->size()) return {};
  Ints axes = iota(-std::ssize(*before), 0);
  std::erase_if(axes, [&](int64_t axis) { return before->end()[axis] == after->end()[axis]; });
  return numbers(axes);
}

Scalars broadcasts(const Node& node) {
  return truth(std::ranges::any_of(node.inputs, [&](const Value* x) {
    return x != nullptr && node.inputs[0] != nullptr &&
           (!x->type.ranked || x->type.shape != node.inputs[0]->type.shape);
  }));
}

Scalars indexes_fixed_axes(const Node& node) {
  const Dims *shape = shape_at(node.inputs, 0), *indices = shape_at(node.inputs, 1);
  if (shape == nullptr) return truth(false);
  const bool by_tuples = node.op.ends_with("ND");
  const int64_t first = node.attribute<int64_t>(by_tuples ? "batch_dims" : "axis", 0);
  int64_t count = by_tuples ? std::ssize(*shape) : 1;
  if (by_tuples && indices != nullptr && !indices->empty() && indices->back().is_constant())
    count = indices->back().integer();
  return truth(std::ranges::all_of(part(part(*shape, first), 0, count), &Expr::is_constant));
}

/// Whether the size of a Resize's result may be other than that of its input times the scale.
Scalars rounds_sizes(const Node& node) {
  const Values scales = values_at(node, "scales");
  if (scales.empty()) return truth(false);
  const Dims* shape = shape_at(node.inputs, 0);
  if (!scales[0]->constant || shape == nullptr) return truth(true);
  const std::vector<double> factors = scales[0]->constant->numbers();
  const Ints axes = node.attribute("axes", iota(0, std::ssize(factors)));
  for (size_t i = 0; i < factors.size(); ++i) {
    const auto is_whole = [](double number) { return number == std::floor(number); };
    const Dims size = i < axes.size() ? part(part(*shape, axes[i]), 0, 1) : Dims{};
    if (size.empty() || factors[i] <= 0) return truth(true);
    const double scale = factors[i], step = 1 / scale;
    const bool is_exact =
        size[0].is_constant()
            ? is_whole(scale * size[0].number())
            : is_whole(scale) || (is_whole(step) && step < INT32_MAX &&
                                  floor_mod(size[0], static_cast<int64_t>(step)) == 0);
    if (!is_exact) return truth(true);
  }
  return truth(false);
}

Scalars shaped_with(const Node& node) {
  std::set<Scalar> found;
  for (const Value* x : sources_of(shaping_inputs(node))) {
    if (x->producer == nullptr) continue;
    found.emplace(x->producer->op);
    if (x->type.dtype != DType::Unknown) found.emplace(std::string(name_of(x->type.dtype)));
  }
  return {found.begin(), found.end()};
}

Scalars equation_labels(const Node& node) {
  std::string equation = node.attribute<std::string>("equation", "");
  std::erase(equation, ' ');
  const bool has_ellipsis = equation.find("...") != std::string::npos;
  bool is_diagonal = false, is_broadcast = false;
  std::map<char, Dim> sizes;
  std::string term;
  size_t input = 0;
  for (const char label : equation.substr(0, equation.find("->"))) {
    if (label == ',') term.clear(), ++input;
    if (label == ',' || label == '.') continue;
    is_diagonal |= contains(term, label);
    if (const Dims* shape = shape_at(node.inputs, input);
        !has_ellipsis && shape != nullptr && term.size() < shape->size()) {
      const Dim size = (*shape)[term.size()], first = sizes.emplace(label, size).first->second;
      is_broadcast |= size != first && (size == 1 || first == 1);
    }
    term += label;
  }
  return labels({{"ellipsis", has_ellipsis},
                 {"upper_case", equation != lower_case(equation)},
                 {"diagonal", is_diagonal},
                 {"broadcast", is_broadcast}});
}

template <typename Differ>
bool sides_differ(const Node& node, const Differ& differ) {
  if (!node.bodies.contains("then_branch") || !node.bodies.contains("else_branch")) return false;
  return !std::ranges::equal(
      node.bodies.at("then_branch").outputs, node.bodies.at("else_branch").outputs,
      [&](const Value* a, const Value* b) { return !differ(a->type, b->type); });
}

Scalars sides(const Node& node) {
  const auto may_differ = [](const TensorType& a, const TensorType& b) {
    return !a.ranked || a != b;
  };
  return labels({{"rank", sides_differ_in_rank(node)}, {"shape", sides_differ(node, may_differ)}});
}

Scalars carries(const Node& node) {
  if (!node.bodies.contains("body") || node.inputs.size() < 2) return {};
  const Graph& body = node.bodies.at("body");
  if (body.inputs.size() != node.inputs.size() || body.outputs.size() + 1 < body.inputs.size())
    return {};
  bool changes_shape = false;
  for (size_t i = 2; i < node.inputs.size(); ++i) {
    const TensorType& inner = body.inputs[i]->type;
    changes_shape |= !inner.ranked || inner != body.outputs[i - 1]->type;
  }
  const bool has_condition = may_stop_early(node);
  const bool has_count = node.inputs[0] != nullptr;
  const bool stacks = node.outputs.size() + 2 > node.inputs.size();
  return labels(
      {{"changing_shape", changes_shape},
       {"condition", has_condition},
       {"no_count", !has_count},
       {"unfed_input", !unfed_inputs(node).empty()},
       {"shapes_by_pass", has_shapes_by_pass(body)},
       {"short_stack", stacks && (has_condition || !has_count)},
       {"open_stack", stacks && (has_condition || !has_count || !node.inputs[0]->constant)}});
}

const std::map<std::string, Scalars (*)(const Node&)> kOfNodes = {
    {"inputs",
     [](const Node& node) {
       return numbers(Ints{std::ssize(node.inputs) - std::ranges::count(node.inputs, nullptr)});
     }},
    {"outputs",
     [](const Node& node) {
       return numbers(Ints{std::ranges::count(node.outputs, false, &Value::omitted)});
     }},
    {"changed_axes", changed_axes},
    {"broadcasts", broadcasts},
    {"fixed_axes", indexes_fixed_axes},
    {"rounds_sizes", rounds_sizes},
    {"shaped_with", shaped_with},
    {"has",
     [](const Node& node) {
       return mapped(peculiarities(node), [](const std::string& name) { return Scalar(name); });
     }},
    {"labels", equation_labels},
    {"sides", sides},
    {"carries", carries},
};

/// Throws unless some version of one of the operators has an attribute or a parameter `name`.
void check_name(const std::string& name, const std::optional<Operators>& operators, bool attributes,
                bool parameters) {
  if (parameters && (name == "*" || std::isdigit(static_cast<unsigned char>(name[0])) != 0)) return;
  std::vector<std::string> known;
  const auto add = [&](const auto& list) {
    for (const auto& each : list) known.emplace_back(each.name);
  };
  const auto add_all = [&](const auto& ops) {
    for (const auto& op : ops)
      for (const OpSchema* schema : schema_history(op)) {
        if (attributes) add(schema->attributes);
        if (parameters) add(schema->inputs), add(schema->outputs);
      }
  };
  operators ? add_all(*operators) : add_all(schema_ops());
  if (contains(known, name)) return;
  const auto meant = nearest_word(name, known);
  throw Error("bad-profile", "its operators have no {} `{}`",
              parameters ? "input or output" : "attribute", name)
      .help(meant ? fmt::format("did you mean `{}`?", *meant) : "");
}

/// Stops at the first value that is read, which for most is near.
bool reads_no_values(const Value& value, bool may_read_shapes) {
  Values open = {&value};
  std::unordered_set<const Node*> seen;
  while (!open.empty()) {
    const Value* x = open.back();
    open.pop_back();
    if (x == nullptr || x->constant) continue;
    const Node* node = x->producer;
    if (node == nullptr || node->op.starts_with("Random")) return false;
    if ((may_read_shapes && (node->op == "Shape" || node->op == "Size")) ||
        !seen.insert(node).second)
      continue;
    open.insert(open.end(), node->inputs.begin(), node->inputs.end());
    for (const auto& [name, body] : node->bodies)
      open.insert(open.end(), body.outputs.begin(), body.outputs.end());
  }
  return true;
}

}  // namespace

Property parse_property(const std::string& text, const std::optional<Operators>& operators) {
  if (kOfNodes.contains(text)) return kOfNodes.at(text);
  if (layer_properties().contains(text)) return layer_properties().at(text);
  static const std::regex kForm(R"(\s*(\w+)\s*(?:\(\s*(\w+|\*)\s*(?:,\s*(-?\d{1,4})\s*)?\)\s*)?)");
  constexpr size_t kLongest = 200;
  std::smatch parts;
  if (text.size() > kLongest || !std::regex_match(text, parts, kForm) ||
      (parts[3].matched && !kOfSizes.contains(parts[1])))
    throw Error("bad-profile", "`{}` is not a property", text);
  const std::string function = parts[1], name = parts[2];
  if (name.empty()) {
    check_name(function, operators, true, false);
    return [=](const Node& node) { return attribute_values(node, function); };
  }
  if (function == "stated") {
    check_name(name, operators, true, false);
    return [=](const Node& node) { return truth(node.attributes.contains(name)); };
  }
  const bool lists_axes = function == "from_back" || function == "from_front";
  check_name(name, operators, lists_axes, true);
  if (lists_axes)
    return [=](const Node& node) { return listed_axes(node, name, function == "from_back"); };
  if (function == "given")
    return [=](const Node& node) {
      return truth(std::ranges::any_of(values_at(node, name), [](const Value* x) {
        return !x->constant || x->constant->numel() > 0;
      }));
    };
  std::function<Scalars(const Value&)> of_value;
  if (kOfSizes.contains(function)) {
    const int64_t first = parts[3].matched ? std::stoi(parts[3]) : 0;
    const int64_t last = parts[3].matched && first != -1 ? first + 1 : INT64_MAX;
    of_value = [=, of_sizes = kOfSizes.at(function)](const Value& x) {
      return of_sizes(part(x.type.shape, first, last));
    };
  } else if (kOfValues.contains(function)) {
    of_value = kOfValues.at(function);
  } else {
    throw Error("bad-profile", "there is no property `{}`", function);
  }
  return [=](const Node& node) {
    Scalars all;
    for (const Value* x : values_at(node, name)) all = std::move(all) + of_value(*x);
    return all;
  };
}

bool is_from_sizes(const Value& value) { return reads_no_values(value, true); }
bool is_from_constants(const Value& value) { return reads_no_values(value, false); }

bool is_fixed(const TensorType& type) {
  return type.ranked && std::ranges::all_of(type.shape, &Expr::is_constant);
}

bool sides_differ_in_rank(const Node& node) {
  return sides_differ(node, [](const TensorType& a, const TensorType& b) {
    return a.ranked && b.ranked && a.shape.size() != b.shape.size();
  });
}

}  // namespace onnxport::targets
