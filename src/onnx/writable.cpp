#include "onnx/writable.h"

#include "ops/schema.h"
#include "support/names.h"

namespace onnxport {
namespace {

using Values = std::vector<Value*>;

// The IR versions that brought something in.
constexpr int64_t kUnlistedInitializers = 4, kSparseTensors = 6, kFunctions = 8;
constexpr int64_t kFunctionDefaults = 9, kOverloads = 10;

int64_t first_ir_with(DType dtype) {
  constexpr std::pair<DType, int64_t> kNewestFirst[] = {
      {DType::Float6E2M3, 14}, {DType::UInt2, 13}, {DType::Float8E8M0, 12},
      {DType::Float4E2M1, 11}, {DType::UInt4, 10}, {DType::Float8E4M3FN, 9}};
  for (const auto& [first, version] : kNewestFirst)
    if (dtype >= first) return version;
  return 0;
}

Values without_repeats(Values values) {
  std::unordered_set<const Value*> seen;
  std::erase_if(values, [&](const Value* value) { return !seen.insert(value).second; });
  return values;
}

class OutputFitter {
 public:
  explicit OutputFitter(Model& model)
      : model_(model), kept_(model.kept.begin(), model.kept.end()) {}

  void fit(Graph& graph, Opsets& opsets) {
    if (graph.ports.empty())
      graph.ports =
          mapped(graph.outputs, [](const Value* v) { return OutputPort{v->name, v->declared}; });
    const std::unordered_set<const Node*> own(graph.nodes.begin(), graph.nodes.end());
    const std::unordered_set<const Value*> inputs(graph.inputs.begin(), graph.inputs.end());
    const auto may_be_output = [&](const Value* value) {
      return own.contains(value->producer) || (value->constant && &graph == &model_.graph);
    };
    // A value that bears the name of one of its ports stays with that one.
    std::unordered_set<const Value*> claimed;
    std::vector<bool> settled(graph.outputs.size());
    for (size_t i = 0; i < settled.size(); ++i) {
      const Value* value = graph.outputs[i];
      settled[i] = !value->name.empty() && value->name == graph.ports[i].name &&
                   (may_be_output(value) || inputs.contains(value));
      if (settled[i]) claimed.insert(value);
    }
    for (size_t i = 0; i < settled.size(); ++i) {
      Value*& value = graph.outputs[i];
      if (!settled[i] &&
          !(may_be_output(value) && !kept_.contains(value) && claimed.insert(value).second))
        value = copy_of(value, graph, opsets);
      value->name = graph.ports[i].name;
      if (graph.ports[i].declared != nullptr && !inputs.contains(value))
        value->declared = graph.ports[i].declared;
    }
  }

 private:
  Value* copy_of(Value* value, Graph& graph, Opsets& opsets) {
    Node* node = model_.add_node("Identity", {value}, {}, {value->type},
                                 value->producer != nullptr ? value->producer->where : nullptr);
    node->opset = opsets.try_emplace("", opset_to_import()).first->second;
    return graph.nodes.emplace_back(node)->outputs[0];
  }

  /// Where none is imported yet: the model's, or the first whose Identity takes every type.
  int opset_to_import() const { return model_.opsets.contains("") ? model_.opsets.at("") : 16; }

  Model& model_;
  std::unordered_set<const Value*> kept_;
};

class Namer {
 public:
  explicit Namer(const Model& model) : named_(model.value_count()) {}

  /// `stored` are named here too, and their names stay taken afterwards. Bodies side by side may
  /// share names.
  void name(Graph& graph, const Values& stored = {}) {
    Values own = graph.inputs + graph.outputs;
    Names node_names;
    for (Node* node : graph.nodes) {
      if (!node->name.empty()) node->name = node_names.take(node->name);
      for (Value* result : node->outputs)
        if (!result->omitted) own.push_back(result);
    }
    Values all = own + stored;
    std::erase_if(all, [&](const Value* value) { return named_[value->id]; });
    for (Value* value : all)
      if (!named_[value->id] && !value->name.empty())
        named_[value->id] = names_.take_if_free(value->name);
    for (Value* value : all) {
      if (!named_[value->id]) value->name = names_.take(stem_of(*value));
      named_[value->id] = true;
    }
    for (Node* node : graph.nodes)
      for (auto& [key, body] : node->bodies) name(body);
    for (const Value* value : own)
      if (!value->constant) names_.give_back(value->name);
  }

 private:
  static std::string stem_of(const Value& value) {
    if (!value.name.empty()) return value.name;
    if (value.producer != nullptr) return fmt::format("{}_result", value.producer->op_type());
    return value.constant ? "const" : "input";
  }

  Names names_;
  std::vector<bool> named_;
};

}  // namespace

std::vector<Value*> stored_values(const Graph& graph) {
  Values values;
  const auto add = [&](const Values& used) {
    for (Value* value : used)
      if (value != nullptr && (value->constant || value->sparse)) values.push_back(value);
  };
  for_each_node(graph, [&](const Node& node) { add(node.inputs); });
  add(graph.outputs);
  return without_repeats(std::move(values));
}

std::vector<Value*> initializers(const Model& model) {
  Values values = stored_values(model.graph) + model.kept;
  for (Value* input : model.graph.inputs)
    if (input->fallback || input->sparse) values.push_back(input);
  return without_repeats(std::move(values));
}

int64_t lowest_ir_version(const Model& model) {
  int64_t lowest = kUnlistedInitializers;
  const auto need = [&](int64_t version) { lowest = std::max(lowest, version); };
  if (model.opsets.contains("")) need(ir_version_of(model.opsets.at("")));
  for (const Value* value : initializers(model) + model.graph.inputs + model.graph.outputs)
    need(std::max(first_ir_with(value->type.dtype), value->sparse ? kSparseTensors : 0));
  for (const Function& function : model.functions) {
    need(function.defaults.empty() ? kFunctions : kFunctionDefaults);
    if (!function.overload.empty()) need(kOverloads);
  }
  return lowest;
}

void make_writable(Model& model) {
  OutputFitter fitter(model);
  for_each_graph(model.graph, [&](Graph& graph) { fitter.fit(graph, model.opsets); });
  for (Function& function : model.functions)
    for_each_graph(function.graph, [&](Graph& graph) { fitter.fit(graph, function.opsets); });

  Namer namer(model);
  const Values stored = initializers(model);
  namer.name(model.graph, stored);
  for (Function& function : model.functions)
    namer.name(function.graph, stored_values(function.graph));
  if (std::ranges::any_of(stored, [](const Value* value) { return value->constant.has_value(); }))
    model.ir_version = std::max(model.ir_version, kUnlistedInitializers);
}

}  // namespace onnxport
