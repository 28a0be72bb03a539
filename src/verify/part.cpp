#include "verify/part.h"

#include <set>
#include <unordered_set>

#include "onnx/writable.h"

namespace onnxport {
namespace {

/// An Identity passes on whatever it gets.
const Value& behind_copies(const Value& value) {
  const Value* source = &value;
  while (source->producer != nullptr && source->producer->op == "Identity" &&
         source->producer->inputs.size() == 1 && source->producer->inputs[0] != nullptr)
    source = source->producer->inputs[0];
  return *source;
}

std::shared_ptr<const Declaration> bare(const std::shared_ptr<const Declaration>& declared) {
  if (declared == nullptr || declared->fields.empty()) return declared;
  Declaration copy = *declared;
  copy.fields.clear();
  return std::make_shared<const Declaration>(std::move(copy));
}

class PartCopier {
 public:
  PartCopier(const Model& whole, Part& part) : whole_(whole), part_(part) {}

  /// A value that no copied node defines is a constant, or becomes an input.
  Value* use(const Value* value) {
    if (value == nullptr) return nullptr;
    if (const auto found = copies_.find(value); found != copies_.end()) return found->second;
    Value* copy = define(value);
    if (!value->constant && !value->sparse) {
      part_.model->graph.inputs.push_back(copy);
      part_.inputs.push_back(value);
    }
    return copy;
  }

  Node* node(const Node& node) {
    const auto inputs = mapped(node.inputs, [&](const Value* input) { return use(input); });
    Node* copy = part_.model->add_node(node.op, inputs, node.attributes, {}, node.where);
    copy->name = node.name;
    copy->opset = node.opset;
    copy->domain = node.domain;
    copy->overload = node.overload;
    for (const auto& [key, body] : node.bodies) copy->bodies[key] = graph(body);
    for (const Value* output : node.outputs)
      copy->outputs.emplace_back(define(output))->producer = copy;
    for (const Function& function : whole_.functions)
      if (function.op == node.op && function.overload == node.overload) add(function);
    return copy;
  }

 private:
  Value* define(const Value* value) {
    Value* copy = copies_[value] = part_.model->add_value(value->type);
    copy->name = value->name;
    copy->constant = value->constant;
    copy->sparse = value->sparse;
    copy->declared = bare(value->declared);
    copy->omitted = value->omitted;
    return copy;
  }

  Graph graph(const Graph& graph) {
    Graph copy{.name = graph.name, .position = graph.position};
    copy.inputs = mapped(graph.inputs, [&](const Value* input) { return define(input); });
    copy.nodes = mapped(graph.nodes, [&](const Node* each) { return node(*each); });
    copy.outputs = mapped(graph.outputs, [&](const Value* output) { return use(output); });
    copy.ports = mapped(graph.ports, [](const OutputPort& port) {
      return OutputPort{port.name, bare(port.declared)};
    });
    return copy;
  }

  void add(const Function& function) {
    if (!functions_.insert(&function).second) return;
    Function copy = function;
    copy.graph = graph(function.graph);
    copy.extras = nullptr;
    part_.model->functions.push_back(std::move(copy));
  }

  const Model& whole_;
  Part& part_;
  std::unordered_map<const Value*, Value*> copies_;
  std::set<const Function*> functions_;
};

}  // namespace

ValueList values_read(const Node& node) {
  ValueList read;
  std::unordered_set<const Value*> met{nullptr};
  const auto add = [&](const auto& values) {
    for (const Value* value : values)
      if (met.insert(value).second) read.push_back(value);
  };
  add(node.inputs);
  for (const auto& [key, body] : node.bodies) {
    met.insert(body.inputs.begin(), body.inputs.end());
    for (const Node* inner : body.nodes) {
      add(values_read(*inner));
      met.insert(inner->outputs.begin(), inner->outputs.end());
    }
    add(body.outputs);
  }
  return read;
}

TensorType type_of(const Tensor& tensor) {
  return {tensor.dtype(), {tensor.shape().begin(), tensor.shape().end()}};
}

bool holds_sizes(const Tensor& tensor) {
  constexpr int64_t kMostSizes = 8;
  return tensor.dtype() == DType::Int64 && tensor.shape().size() <= 1 &&
         tensor.numel() <= kMostSizes;
}

bool reads_only_sizes(const Node* node) {
  return node != nullptr && (node->op == "Shape" || node->op == "Size");
}

bool is_tensor(const Value& value) {
  static const std::set<std::string> kContainers = {
      "Optional",       "SequenceConstruct", "SequenceEmpty",   "SequenceErase",
      "SequenceInsert", "SequenceMap",       "SplitToSequence", "ai.onnx.ml::ZipMap"};
  const Value& source = behind_copies(value);
  if (value.omitted || (source.declared && !source.declared->other_type.empty())) return false;
  const Node* node = source.producer;
  if (node == nullptr) return true;
  if (node->bodies.empty() || (node->op != "If" && node->op != "Loop"))
    return !kContainers.contains(node->op);
  const size_t position = std::ranges::find(node->outputs, &source) - node->outputs.begin() +
                          (node->op == "Loop" ? 1 : 0);
  const Graph& body = node->bodies.begin()->second;
  return position >= body.outputs.size() || is_tensor(*body.outputs[position]);
}

ValueList tensor_results(const Node& node) {
  ValueList results(node.outputs.begin(), node.outputs.end());
  std::erase_if(results, [](const Value* value) { return !is_tensor(*value); });
  return results;
}

NodeList nodes_for(const ValueList& wanted, const Known& known) {
  NodeList order;
  std::unordered_set<const Node*> met{nullptr};
  std::vector<std::pair<const Node*, ValueList>> open{{nullptr, {wanted.rbegin(), wanted.rend()}}};
  while (!open.empty()) {
    auto& [node, needs] = open.back();
    if (needs.empty()) {
      if (node != nullptr) order.push_back(node);
      open.pop_back();
      continue;
    }
    const Value* next = needs.back();
    needs.pop_back();
    if (!known.contains(next) && met.insert(next->producer).second)
      open.emplace_back(next->producer, values_read(*next->producer));
  }
  return order;
}

Known known_inputs(const Graph& graph, const Feed& feed) {
  Known known;
  for (const Value* input : graph.inputs) {
    const auto fed = std::ranges::find(feed, input->name, &NamedTensor::name);
    if (fed != feed.end() || input->fallback)
      known.emplace(input, fed != feed.end() ? fed->tensor : *input->fallback);
  }
  return known;
}

Part::Part(const Model& whole, const NodeList& nodes, const ValueList& outputs) {
  model->opsets = whole.opsets;
  model->ir_version = whole.ir_version;
  model->extras = std::make_shared<const Extras>();
  PartCopier copier(whole, *this);
  model->graph.nodes = mapped(nodes, [&](const Node* node) { return copier.node(*node); });
  model->graph.outputs = mapped(outputs, [&](const Value* output) { return copier.use(output); });
}

Part::Part(const Model& whole)
    : Part(whole, {whole.graph.nodes.begin(), whole.graph.nodes.end()},
           {whole.graph.outputs.begin(), whole.graph.outputs.end()}) {}

Feed Part::feed(const Known& known) {
  make_writable(*model);
  Feed feed;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!known.contains(inputs[i]))
      throw Error("cannot-verify", "there is no value for `{}`", inputs[i]->name);
    feed.push_back({model->graph.inputs[i]->name, known.at(inputs[i])});
  }
  return feed;
}

ScratchFile::ScratchFile(Model& model, const Interrupt& interrupt)
    : staging_(std::filesystem::temp_directory_path() / "onnxport-scratch.onnx") {
  make_writable(model);
  write_model(model, staging_, interrupt);
}

void Runner::load(const std::filesystem::path& file) const {
  interrupt();
  as_written ? runtime.load_as_written(file) : runtime.load(file);
}

Tensors Runner::run(Model& model, const Feed& feed) const {
  const ScratchFile file(model, interrupt);
  load(file.path());
  Tensors results = runtime.run(feed);
  if (results.size() != model.graph.outputs.size())
    throw Error("runtime-failed", "it gave {} of {} outputs", results.size(),
                model.graph.outputs.size());
  return results;
}

Tensors Runner::compute(const Model& model, const ValueList& wanted, const Known& known) const {
  Part part(model, nodes_for(wanted, known), wanted);
  const Feed feed = part.feed(known);
  // Given shapes, a runtime may reject a branch that is not taken. But it must know a list's
  // length.
  for (size_t i = 0; i < feed.size(); ++i) {
    const Tensor& tensor = feed[i].tensor;
    Value& input = *part.model->graph.inputs[i];
    input.type = holds_sizes(tensor) ? type_of(tensor) : TensorType::unknown(tensor.dtype());
    input.declared = nullptr;
  }
  return run(*part.model, feed);
}

}  // namespace onnxport
