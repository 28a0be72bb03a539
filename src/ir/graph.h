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

/// What is known of a value, as opposed to what a file claims. An axis of unknown size is a symbol
/// of its own, from `Model::unknown_size`. A sequence, a map or an optional has `unknown()`.
struct TensorType {
  DType dtype = DType::Float32;
  Dims shape;
  /// False if not even the number of axes is known; `shape` is then empty and means nothing.
  bool ranked = true;

  static TensorType unknown(DType dtype = DType::Unknown) { return {dtype, {}, false}; }
  bool operator==(const TensorType&) const = default;
  /// "float32[B, 3, 224, 224]"
  std::string str() const;
};

/// Whether `size` has a symbol from `Model::unknown_size`. Those are never written to a file.
bool is_anonymous(Dim size);

/// What a file claims about a value. Runtimes enforce it only for the model's inputs, and there
/// only the element type, the rank and the fixed sizes.
struct Declaration {
  struct Axis {
    std::optional<int64_t> size;
    std::string label;  // equal labels do not prove equal sizes
    std::string denotation;
  };

  DType dtype = DType::Unknown;
  std::optional<std::vector<Axis>> shape;
  std::string denotation;
  /// The serialised TypeProto of anything but a dense tensor; the members above are then unset.
  std::string other_type;
  /// The serialised remaining fields of its ValueInfoProto.
  std::string fields;
};

/// The serialised fields of a message that mean nothing to us, such as documentation and metadata.
struct Extras {
  std::string fields;
  std::map<std::string, std::string> attribute_fields;
};

struct SparseTensor {
  Tensor values;
  Tensor indices;
  Ints shape;

  bool operator==(const SparseTensor&) const = default;
};

struct Node;

/// A graph input, a node's result, a constant, a sparse initializer, or sizes: `elements` with no
/// producer. A file's initializers and dense Constant nodes are read as constants.
struct Value {
  /// The reader gives the model's inputs and constants a full type, and other values only the
  /// element type that is declared.
  TensorType type;
  std::string name;  // may be empty or repeated until the naming pass
  Node* producer = nullptr;
  std::optional<Tensor> constant;
  /// For a small tensor of fixed shape, each element as an expression, in row-major order. The
  /// reader leaves it unset.
  std::optional<std::vector<Expr>> elements;
  size_t id = 0;  // the order of creation

  /// Written back wherever `type` says less. Reset it if the value's meaning changes.
  std::shared_ptr<const Declaration> declared;
  /// What an input of the model is if the caller leaves it out. It is not a constant.
  std::shared_ptr<const Tensor> fallback;
  std::shared_ptr<const SparseTensor> sparse;
  std::shared_ptr<const Extras> extras;  // of its initializer
  /// An optional result that its node is not asked for.
  bool omitted = false;
};

/// Inside a function: the attribute `name` of the calling node.
struct AttributeReference {
  std::string name;
  int kind = 0;  // numbered as in ONNX's AttributeProto

  bool operator==(const AttributeReference&) const = default;
};

/// A type, a list of types or a kind that we do not know: an AttributeProto without its name.
struct OpaqueAttribute {
  std::string fields;

  bool operator==(const OpaqueAttribute&) const = default;
};

using Attribute = std::variant<int64_t, double, std::string, Ints, std::vector<double>, Tensor,
                               std::vector<std::string>, std::vector<Tensor>, SparseTensor,
                               std::vector<SparseTensor>, AttributeReference, OpaqueAttribute>;
using Attributes = std::map<std::string, Attribute>;

/// The name and the type under which a file gives out a result.
struct OutputPort {
  std::string name;
  std::shared_ptr<const Declaration> declared;
};

/// A body sees the values of the graphs around it. Constants belong to no graph.
struct Graph {
  std::vector<Value*> inputs;
  std::vector<Node*> nodes;  // each after those that it reads
  /// A pass may put any visible value here, even a constant, an input or one value twice:
  /// `make_writable` restores the names in `ports` and adds the Identity nodes that ONNX needs.
  std::vector<Value*> outputs;
  /// One for each output in a graph that was read; otherwise empty.
  std::vector<OutputPort> ports;
  std::string name;
  std::shared_ptr<const Extras> extras;
  /// Set for a body that is one of a list; its key in `Node::bodies` is then "name[position]".
  std::optional<size_t> position;
};

struct Node {
  /// "Relu" in ONNX's own domain. Any other comes first, as in "com.microsoft::Gelu", so that a
  /// comparison with a standard name never matches a foreign operator.
  std::string op;
  std::vector<Value*> inputs;   // null for an optional input left out
  std::vector<Value*> outputs;  // never null
  Attributes attributes;
  std::map<std::string, Graph> bodies;    // the attributes that are graphs, such as "then_branch"
  std::shared_ptr<const Location> where;  // never null; blank for a node that was read
  std::string name;
  size_t id = 0;  // the order of creation

  /// The version of its domain that gives this node its meaning. Between `opset::raise` and
  /// `opset::lower`, the nodes of one graph may differ in it.
  int opset = kOpset;
  std::string domain;  // empty for ONNX's own
  std::string overload;
  std::shared_ptr<const Extras> extras;

  /// `op` without the domain.
  std::string_view op_type() const;
  /// For messages: "Conv node `stem`", or "the Conv node that gives `y`".
  std::string label() const;

  template <typename T>
  T attribute(const std::string& key, T otherwise) const {
    const auto found = attributes.find(key);
    return found == attributes.end() ? otherwise : std::get<T>(found->second);
  }
};

/// What `Node::op` is for this operator.
std::string qualified_op(std::string_view domain, std::string_view op_type);

/// The version of each domain; ONNX's own is "".
using Opsets = std::map<std::string, int>;

/// An operator that is defined by a graph, which sees no values but its own and constants.
struct Function {
  std::string op;  // as in the nodes that call it
  std::string domain;
  std::string overload;
  Graph graph;
  Opsets opsets;
  std::vector<std::string> attribute_names;  // those with no default
  Attributes defaults;
  std::shared_ptr<const Extras> extras;
};

/// Owns every node and value, whether or not a graph still lists it.
class Model {
 public:
  Model() = default;
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  Value* add_value(TensorType type);
  /// It has no `elements`.
  Value* add_constant(Tensor tensor);
  /// The caller places it in a graph. A null `where` stands for a blank one.
  Node* add_node(std::string op, std::vector<Value*> inputs, Attributes attributes,
                 const std::vector<TensorType>& results,
                 std::shared_ptr<const Location> where = nullptr);
  /// A new symbol, "?1", for a size of which nothing is known.
  Dim unknown_size();
  /// Every id is below these, so a vector can stand for a map from values or nodes.
  size_t value_count() const { return values_.size(); }
  size_t node_count() const { return nodes_.size(); }

  Graph graph;
  std::vector<Function> functions;
  /// A file that uses no standard operator may lack "".
  Opsets opsets = {{"", kOpset}};
  int64_t ir_version = 10;  // the first with metadata on nodes
  /// Written after the entries that `extras` holds.
  std::map<std::string, std::string> metadata;
  /// The producer, documentation and metadata of a model that was read; otherwise null.
  std::shared_ptr<const Extras> extras;
  /// Constants that `extras` name, which are written even if no node reads them.
  std::vector<Value*> kept;

 private:
  std::deque<Value> values_;
  std::deque<Node> nodes_;
  size_t unknown_sizes_ = 0;
};

/// Visits the nodes in order, each after those of its bodies.
void for_each_node(const Graph& graph, const std::function<void(Node&)>& visit);
/// Visits the graph, then the bodies of the nodes that it then has, and so on inwards.
void for_each_graph(Graph& graph, const std::function<void(Graph&)>& visit);
/// Those of bodies included.
size_t count_nodes(const Graph& graph);

}  // namespace onnxport
