// The graph: ONNX operators over values with symbolic shapes.
#pragma once

#include <deque>
#include <map>
#include <variant>

#include "dims/expr.h"
#include "ir/tensor.h"
#include "support/diagnostic.h"

namespace onnxport {

/// The version of ONNX's operators that lowerings and passes use.
constexpr int kOpset = 20;

struct TensorType {
  DType dtype = DType::Float32;
  Dims shape;

  bool operator==(const TensorType&) const = default;
  /// "float32[B, 3, 224, 224]"
  std::string str() const;
};

struct Node;

/// A graph input, a node's result, a constant, or sizes: `elements` with no producer.
struct Value {
  TensorType type;
  std::string name;  // may be empty or repeated until the naming pass
  Node* producer = nullptr;
  std::optional<Tensor> constant;
  /// For a small tensor of fixed shape, each element as an expression, in row-major order.
  std::optional<std::vector<Expr>> elements;
  size_t id = 0;  // the order of creation
};

using Attribute = std::variant<int64_t, double, std::string, Ints, std::vector<double>, Tensor>;
using Attributes = std::map<std::string, Attribute>;

/// A body sees the values of the graphs around it. Constants belong to no graph.
struct Graph {
  std::vector<Value*> inputs;
  std::vector<Node*> nodes;  // each after those that it reads
  std::vector<Value*> outputs;
};

struct Node {
  std::string op;
  std::vector<Value*> inputs;  // null for an optional input left out
  std::vector<Value*> outputs;
  Attributes attributes;
  std::map<std::string, Graph> bodies;    // "then_branch" and "else_branch"
  std::shared_ptr<const Location> where;  // never null
  std::string name;
  size_t id = 0;  // the order of creation

  template <typename T>
  T attribute(const std::string& key, T otherwise) const {
    const auto found = attributes.find(key);
    return found == attributes.end() ? otherwise : std::get<T>(found->second);
  }
};

/// Owns every node and value, whether or not a graph still lists it.
class Model {
 public:
  Model() = default;
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  Value* add_value(TensorType type);
  /// The caller places it in a graph.
  Node* add_node(std::string op, std::vector<Value*> inputs, Attributes attributes,
                 const std::vector<TensorType>& results, std::shared_ptr<const Location> where);

  Graph graph;
  std::map<std::string, std::string> metadata;

 private:
  std::deque<Value> values_;
  std::deque<Node> nodes_;
};

/// Visits the nodes in order, each after those of its bodies.
void for_each_node(const Graph& graph, const std::function<void(Node&)>& visit);

}  // namespace onnxport
