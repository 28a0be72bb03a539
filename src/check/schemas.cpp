// Holding each node against what ONNX says of its operator.
#include "check/checks.h"
#include "ops/schema.h"

namespace onnxport::check {
namespace {

using Arity = OpSchema::Arity;

std::string_view name_of(AttributeKind kind) {
  static constexpr std::string_view kNames[] = {"untyped",
                                                "a float",
                                                "an integer",
                                                "a string",
                                                "a tensor",
                                                "a graph",
                                                "a list of floats",
                                                "a list of integers",
                                                "a list of strings",
                                                "a list of tensors",
                                                "a list of graphs",
                                                "a sparse tensor",
                                                "a list of sparse tensors",
                                                "a type",
                                                "a list of types"};
  const auto number = static_cast<size_t>(kind);
  return kNames[number < std::size(kNames) ? number : 0];
}

class NodeCheck {
 public:
  NodeCheck(const Node& node, Findings& found) : node_(node), found_(found) {}

  void form(const Model& model, bool in_function) {
    if (node_.op_type().empty()) return fault("unknown-operator", "has no operator");
    if (node_.opset == 0)
      return fault("missing-opset", "is of the domain `{}`, which is not imported",
                   node_.domain.empty() ? "ai.onnx" : node_.domain);
    for (const auto& [name, value] : node_.attributes)
      if (!in_function && std::holds_alternative<AttributeReference>(value))
        fault("bad-attribute", "takes `{}` from a caller, but is in no function", name);
    const OpSchema* schema = find_schema(node_);
    if (schema == nullptr) return without_schema(model);
    if (schema->deprecated)
      return fault("unknown-operator", "was removed in opset {}", schema->since);
    counts("input", node_.inputs, schema->min_inputs, schema->max_inputs, schema->inputs);
    counts("result", node_.outputs, schema->min_outputs, schema->max_outputs, schema->outputs);
    attributes(*schema);
    if (node_.op == "Constant" && node_.attributes.size() > 1)
      fault("bad-attribute", "has more than one value");
    if (node_.op == "Constant" && node_.attributes.empty())
      fault("missing-attribute", "has no value that can be read");
    bodies();
  }

  void types() {
    const OpSchema* schema = find_schema(node_);
    if (schema == nullptr) return;
    for (size_t i = 0; i < node_.inputs.size(); ++i) type(node_.inputs[i], schema->input(i));
    // A result's type follows from the inputs', so it would only repeat their fault.
    for (size_t i = 0; i < node_.outputs.size() && faults_ == 0; ++i)
      type(node_.outputs[i], schema->output(i));
  }

 private:
  template <typename... Args>
  void fault(std::string_view code, fmt::format_string<Args...> format, Args&&... args) {
    ++faults_;
    found_.push_back(
        {Error(code, "{} {}", node_.label(), fmt::format(format, std::forward<Args>(args)...)),
         &node_});
  }

  void without_schema(const Model& model) {
    for (const Function& function : model.functions)
      if (function.op == node_.op && function.overload == node_.overload) {
        counts("input", node_.inputs, 0, std::ssize(function.graph.inputs), {});
        return counts("result", node_.outputs, 0, std::ssize(function.graph.outputs), {});
      }
    if (node_.opset > newest_opset(node_.domain)) return;
    const auto history = schema_history(node_.op);
    if (history.empty()) return fault("unknown-operator", "has an operator that ONNX lacks");
    fault("unknown-operator", "needs opset {}, but the file imports {}", history[0]->since,
          node_.opset);
  }

  void counts(std::string_view noun, const std::vector<Value*>& values, int64_t least, int64_t most,
              const std::vector<OpSchema::Parameter>& parameters) {
    const int64_t count = std::ssize(values);
    if (count < least || count > most)
      return fault("wrong-count", "has {} {}{}, and must have {} {}", count, noun,
                   count == 1 ? "" : "s",
                   least == most   ? "exactly"
                   : count < least ? "at least"
                                   : "at most",
                   count < least ? least : most);
    for (size_t i = 0; i < std::min(values.size(), parameters.size()); ++i)
      if (parameters[i].arity == Arity::Single && (values[i] == nullptr || values[i]->omitted))
        fault("wrong-count", "leaves out its {} `{}`", noun, parameters[i].name);
  }

  void attributes(const OpSchema& schema) {
    std::map<std::string, AttributeKind> given;
    for (const auto& [name, value] : node_.attributes) given[name] = kind_of(value);
    for (const auto& [name, body] : node_.bodies) given[name] = AttributeKind::Graph;
    for (const auto& [name, kind] : given) {
      const OpSchema::AttributeSpec* spec = schema.attribute(name);
      if (spec == nullptr) {
        // ONNX leaves names with two underscores to tools.
        if (!name.starts_with("__"))
          fault("bad-attribute", "has the attribute `{}`, which opset {} does not know", name,
                node_.opset);
      } else if (kind != spec->kind && (kind != AttributeKind::Undefined || !is_opaque(*spec))) {
        fault("bad-attribute", "has an attribute `{}` that is {}, and must be {}", name,
              name_of(kind), name_of(spec->kind));
      }
    }
    for (const OpSchema::AttributeSpec& spec : schema.attributes)
      if (spec.required && !given.contains(std::string(spec.name)))
        fault("missing-attribute", "lacks the attribute `{}`", spec.name);
  }

  static bool is_opaque(const OpSchema::AttributeSpec& spec) {
    return spec.kind == AttributeKind::Type || spec.kind == AttributeKind::Types;
  }

  void bodies() {
    const size_t inputs = node_.inputs.size(), results = node_.outputs.size();
    if (node_.op == "If") body("then_branch", 0, results), body("else_branch", 0, results);
    if (node_.op == "Loop") body("body", std::max<size_t>(inputs, 2), results + 1);
    // The first Scan has the lengths of its sequences as one more input.
    if (node_.op == "Scan" && inputs > 0) body("body", inputs - (node_.opset < 9 ? 1 : 0), results);
    if (node_.op == "SequenceMap") body("body", inputs, results);
  }

  void body(const std::string& name, size_t inputs, size_t outputs) {
    if (!node_.bodies.contains(name)) return;
    const Graph& graph = node_.bodies.at(name);
    if (graph.inputs.size() != inputs || graph.outputs.size() != outputs)
      fault("wrong-count", "needs {} inputs and {} outputs in `{}`, which has {} and {}", inputs,
            outputs, name, graph.inputs.size(), graph.outputs.size());
  }

  void type(const Value* value, const OpSchema::Parameter* parameter) {
    if (value == nullptr || value->omitted || parameter == nullptr) return;
    const DType dtype = value->type.dtype;
    if (dtype == DType::Unknown) {
      if (value->declared && !value->declared->other_type.empty() && parameter->other_types.empty())
        fault("wrong-type", "needs a tensor as `{}`, and `{}` is none", parameter->name,
              value->name);
      return;
    }
    if (!parameter->allows(dtype))
      return fault("wrong-type", "cannot have {} as `{}` in opset {}, and `{}` is that",
                   onnxport::name_of(dtype), parameter->name, node_.opset, value->name);
    if (!parameter->homogeneous) return;
    const Value* first = bound_.try_emplace(parameter->constraint, value).first->second;
    if (first->type.dtype != dtype)
      fault("wrong-type", "needs one type for `{}`, which is {}, and `{}`, which is {}",
            first->name, onnxport::name_of(first->type.dtype), value->name,
            onnxport::name_of(dtype));
  }

  const Node& node_;
  Findings& found_;
  size_t faults_ = 0;
  std::map<std::string_view, const Value*> bound_;  // the first value of each type constraint
};

}  // namespace

void check_form(const Node& node, const Model& model, bool in_function, Findings& found) {
  NodeCheck(node, found).form(model, in_function);
}

void check_types(const Node& node, Findings& found) { NodeCheck(node, found).types(); }

}  // namespace onnxport::check
