// Running some of a model's nodes on their own.
#pragma once

#include <unordered_map>

#include "verify/files.h"

namespace onnxport {

using NodeList = std::vector<const Node*>;
using ValueList = std::vector<const Value*>;
using Known = std::unordered_map<const Value*, Tensor>;

TensorType type_of(const Tensor& tensor);
/// Whether it is a list of integers so short that it may be a shape, or part of one.
bool holds_sizes(const Tensor& tensor);

/// What the node and its bodies take from around it, each once.
ValueList values_read(const Node& node);
/// Whether its result says nothing about the values that it reads.
bool reads_only_sizes(const Node* node);
/// False for a sequence, a map or an optional, and for a result that is left out.
bool is_tensor(const Value& value);
ValueList tensor_results(const Node& node);
/// The nodes that compute `wanted` from `known` and from values with no producer, in an order in
/// which they can run.
NodeList nodes_for(const ValueList& wanted, const Known& known);
/// The graph's inputs: as fed, or else their defaults.
Known known_inputs(const Graph& graph, const Feed& feed);

/// A model of copies of some nodes, without their documentation and metadata.
struct Part {
  Part(const Model& whole, const NodeList& nodes, const ValueList& outputs);
  /// All of it, but for inputs that nothing reads.
  explicit Part(const Model& whole);

  /// The inputs, under the names that they have once the part is written.
  Feed feed(const Known& known);

  std::unique_ptr<Model> model = std::make_unique<Model>();
  /// What each input of `model` stands for in the whole.
  ValueList inputs;
};

/// A model as a temporary file that lasts as long as this does.
class ScratchFile {
 public:
  ScratchFile(Model& model, const Interrupt& interrupt);
  std::filesystem::path path() const { return staging_.model(); }

 private:
  Staging staging_;
};

/// A runtime, with or without its optimizations. Failures are thrown as Error.
struct Runner {
  Runtime& runtime;
  bool as_written;
  const Interrupt& interrupt;

  void load(const std::filesystem::path& file) const;
  Tensors run(Model& model, const Feed& feed) const;
  /// The tensors `wanted`, from as few nodes as will do.
  Tensors compute(const Model& model, const ValueList& wanted, const Known& known) const;
};

}  // namespace onnxport
