// From names in messages to linked nodes and values. Private to this layer.
#pragma once

#include <unordered_map>

#include "onnx/reader.h"
#include "onnx/tensors.h"
#include "onnx/wire.h"

namespace onnxport {

/// "ai.onnx" is another name for "".
std::string domain_named(const std::string& name);
Opsets read_opsets(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports);

/// Reads one graph with all its bodies, or one function.
class GraphReader {
 public:
  GraphReader(Model& model, TensorReader& tensors, Opsets opsets, Interrupt interrupt,
              Findings* findings = nullptr)
      : model_(model),
        tensors_(tensors),
        opsets_(std::move(opsets)),
        interrupt_(std::move(interrupt)),
        findings_(findings) {}

  /// With `keeps_initializers`, they all go into `Model::kept`.
  Graph graph(std::string_view message, bool keeps_initializers = false);
  Function function(std::string_view message);
  size_t nodes_read() const { return nodes_read_; }
  /// Throws `error`, unless faults are being collected and the file can be read on.
  void fail(const Error& error, const Node* node = nullptr);

 private:
  using Messages = std::vector<std::string_view>;

  struct Scope {
    std::unordered_map<std::string_view, Value*> values;
    size_t first_node = 0;  // a graph's own nodes have consecutive ids
    /// The positions of the nodes that each node reads, itself or in its bodies.
    std::vector<std::vector<size_t>> needs;
  };

  /// A node whose results are defined, but whose inputs and bodies are not yet read.
  struct Unlinked {
    struct Body {
      std::string key;
      std::string_view message;
      std::optional<size_t> position;
    };
    Node* node = nullptr;
    Messages inputs;
    std::vector<Body> bodies;
  };

  /// For what ONNX forbids but does no harm.
  void tolerate(const Error& error, const Node* node);
  Value* stand_in(std::string_view name);
  void define(Value* value, std::string_view name);
  Value* find_here(std::string_view name) const;
  /// Null if no graph in sight defines it.
  Value* use(std::string_view name);

  Value* add_input(const OutputPort& port);
  void add_initializer(std::string_view message, Graph& graph);
  void add_sparse_initializer(std::string_view message, Graph& graph);
  void add_nodes(const Messages& messages, Graph& graph);
  /// Nothing for a Constant that became a value.
  std::optional<Unlinked> start_node(std::string_view message);
  void link(const Unlinked& unlinked);
  std::vector<Node*> in_order(const std::vector<Node*>& nodes,
                              std::vector<std::vector<size_t>> needs);
  void add_output(OutputPort port, Graph& graph);
  void declare(const Messages& messages);

  Model& model_;
  TensorReader& tensors_;
  Opsets opsets_;
  Interrupt interrupt_;
  Findings* findings_;
  std::deque<Scope> scopes_;
  size_t nodes_read_ = 0;
  bool in_function_ = false;
};

}  // namespace onnxport
