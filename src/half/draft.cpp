#include "half/draft.h"

#include "onnx/writable.h"
#include "verify/seeds.h"

namespace onnxport::half {
namespace {

class Cloner {
 public:
  explicit Cloner(const Model& model) : values_(model.value_count()) {
    Model& to = *copy;
    to.graph = graph(model.graph);
    to.functions = model.functions;
    for (Function& function : to.functions) function.graph = graph(function.graph);
    to.kept = values(model.kept);
    to.opsets = model.opsets;
    to.ir_version = model.ir_version;
    to.metadata = model.metadata;
    to.extras = model.extras;
  }

  std::unique_ptr<Model> copy = std::make_unique<Model>();

 private:
  std::vector<Value*> values(const std::vector<Value*>& originals) {
    return mapped(originals, [&](const Value* original) -> Value* {
      if (original == nullptr) return nullptr;
      Value*& own = values_[original->id];
      if (own != nullptr) return own;
      own = copy->add_value({});
      const size_t id = own->id;
      *own = *original;
      own->id = id;
      own->producer = nullptr;
      return own;
    });
  }

  Node* node(const Node& original) {
    Node* own = copy->add_node("", {}, {}, {});
    const size_t id = own->id;
    *own = original;
    own->id = id;
    own->inputs = values(original.inputs);
    for (auto& [key, body] : own->bodies) body = graph(body);
    own->outputs = values(original.outputs);
    for (Value* result : own->outputs) result->producer = own;
    return own;
  }

  Graph graph(Graph own) {
    own.inputs = values(own.inputs);
    for (Node*& each : own.nodes) each = node(*each);
    own.outputs = values(own.outputs);
    return own;
  }

  std::vector<Value*> values_;
};

}  // namespace

std::unique_ptr<Model> copy_of(const Model& model) { return Cloner(model).copy; }

Value* append(Model& model, std::vector<Node*>& nodes, std::string op, std::vector<Value*> inputs,
              TensorType result, Attributes attributes) {
  Node* node =
      model.add_node(std::move(op), std::move(inputs), std::move(attributes), {std::move(result)});
  node->opset = model.opsets.at("");
  return nodes.emplace_back(node)->outputs[0];
}

Value* append_cast(Model& model, std::vector<Node*>& nodes, Value* x, DType dtype) {
  Value* result = append(model, nodes, "Cast", {x}, {dtype, x->type.shape, x->type.ranked},
                         {{"to", static_cast<int64_t>(dtype)}});
  result->name = result->producer->name = fmt::format("{}/{}", x->name, name_of(dtype));
  if (x->producer != nullptr) result->producer->where = x->producer->where;
  return result;
}

Draft::Draft(Model& model, const Staging& beside, const Interrupt& interrupt)
    : staging_(beside.model().replace_filename("draft.onnx")) {
  make_writable(model);
  is_random_ = seed_alike(model, model);
  write_model(model, staging_, interrupt);
}

void Draft::load(Runtime& runtime, bool as_written) {
  runtime_ = &runtime;
  as_written_ = as_written;
  has_run_ = false;
  as_written ? runtime.load_as_written(staging_.model()) : runtime.load(staging_.model());
}

std::vector<Tensors> Draft::run(const Feed& feed) {
  // Random operators start from their seeds only when the file is loaded.
  if (is_random_ && has_run_) load(*runtime_, as_written_);
  has_run_ = true;
  return runtime_->run_nested(feed);
}

}  // namespace onnxport::half
