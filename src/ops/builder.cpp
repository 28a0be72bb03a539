#include "ops/builder.h"

#include <cstring>
#include <utility>

#include "ops/inference.h"

namespace onnxport {
namespace {

thread_local Builder* current_builder = nullptr;

/// Bytes that are equal exactly when the things added are.
class Key {
 public:
  template <typename... Things>
  explicit Key(const Things&... things) {
    (add(things), ...);
  }
  std::string take() { return std::move(bytes_); }

 private:
  // Expressions are interned and values never move, so their addresses stand for them.
  template <typename T>
    requires std::is_trivially_copyable_v<T>
  void add(const T& thing) {
    bytes_.append(reinterpret_cast<const char*>(&thing),
                  sizeof(T));  // NOLINT(bugprone-sizeof-expression)
  }
  void add(const std::string& text) { add(text.size()), bytes_.append(text); }
  void add(const TensorType& type) { add(type.dtype), add(type.shape), add(type.ranked); }
  void add(const SparseTensor& sparse) {
    add(sparse.values), add(sparse.indices), add(sparse.shape);
  }
  void add(const AttributeReference& reference) { add(reference.name); }
  void add(const OpaqueAttribute& opaque) { add(opaque.fields); }
  void add(const Tensor& tensor) {
    add(tensor.dtype()), add(tensor.shape());
    tensor.stream([&](std::string_view piece) { bytes_.append(piece); });
  }
  void add(const Attributes& attributes) {
    add(attributes.size());
    for (const auto& [name, value] : attributes) {
      add(name);
      std::visit([&](const auto& held) { add(held); }, value);
    }
  }
  template <typename T>
  void add(const std::vector<T>& list) {
    add(list.size());
    for (const T& item : list) add(item);
  }

  std::string bytes_;
};

std::string_view bytes_of(const Tensor& contiguous) {
  return {reinterpret_cast<const char*>(contiguous.data()), contiguous.byte_size()};
}

}  // namespace

Builder::Builder(Model& model, Facts& facts)
    : model_(model), facts_(facts), outer_(std::exchange(current_builder, this)) {}

Builder::~Builder() { current_builder = outer_; }

Builder& Builder::current() { return *current_builder; }

Val Builder::add_constant(const Tensor& tensor) {
  Value* value = model_.add_constant(tensor);
  value->elements = elements_in(tensor);
  return value;
}

Val Builder::constant(const Tensor& tensor) {
  const bool small = tensor.numel() <= kMostElements;
  Value*& value =
      leaves_[small ? Key('c', tensor).take()
                    : Key('v', tensor.dtype(), tensor.shape(), tensor.strides(), tensor.data())
                          .take()];
  if (value == nullptr) value = add_constant(small ? tensor.copy() : tensor).get();
  return value;
}

Val Builder::constant_copy(const Tensor& tensor) {
  if (tensor.numel() <= kMostElements) return constant(tensor);
  const Tensor copy = tensor.copy();
  const size_t hash = std::hash<std::string_view>()(bytes_of(copy));
  for (auto [entry, end] = copies_.equal_range(hash); entry != end; ++entry) {
    const Tensor& known = *entry->second->constant;
    if (known.dtype() == copy.dtype() && known.shape() == copy.shape() &&
        bytes_of(known) == bytes_of(copy))
      return entry->second;
  }
  return copies_.emplace(hash, add_constant(copy).get())->second;
}

Val Builder::sizes(DType dtype, const Ints& shape, const std::vector<Expr>& elements) {
  const std::vector<Expr> typed = mapped(elements, [&](Expr e) {
    if (dtype == DType::Bool) return truth(e);
    if (!is_float(dtype)) return e.sort() == Sort::Int ? e : trunc(e);
    const bool rounded =
        dtype != DType::Float32 || (e.kind() == Kind::RealCall && e.name() == "float32");
    return rounded ? to_real(e) : call("float32", e);
  });
  if (std::ranges::all_of(typed, &Expr::is_constant))
    return constant(is_float(dtype) ? Tensor::of(dtype, shape, mapped(typed, &Expr::number))
                                    : Tensor::of(dtype, shape, mapped(typed, &Expr::integer)));
  // Narrow types would wrap or round in ways that expressions do not follow.
  if (size_of(dtype) < 4 && dtype != DType::Bool) {
    const Val wide = sizes(is_float(dtype) ? DType::Float32 : DType::Int64, shape, typed);
    return typed_node("Cast", {wide}, {{"to", static_cast<int64_t>(dtype)}},
                      {{dtype, wide.shape()}})
        ->outputs[0];
  }
  return symbolic({dtype, {shape.begin(), shape.end()}}, typed);
}

Val Builder::symbolic(const TensorType& type, const std::vector<Expr>& elements) {
  Value*& value = leaves_[Key('s', type, elements).take()];
  if (value == nullptr) {
    value = model_.add_value(type);
    value->elements = elements;
  }
  return value;
}

Vals Builder::node(const std::string& op, const Vals& inputs, Attributes attributes,
                   size_t results) {
  const Request request{op, inputs, attributes, results};
  const std::vector<TensorType> types = infer(request);
  if (types.size() == 1)
    if (const auto simpler = fold(request, types[0])) return {*simpler};
  const Node* built = typed_node(op, inputs, std::move(attributes), types);
  return {built->outputs.begin(), built->outputs.end()};
}

Node* Builder::typed_node(const std::string& op, const Vals& inputs, Attributes attributes,
                          const std::vector<TensorType>& results,
                          const std::optional<std::vector<Expr>>& elements) {
  // Types and elements are part of the key because they may hold in one branch only.
  Node*& node = nodes_[Key(op, inputs, attributes, results, elements.value_or(Dims())).take()];
  if (node == nullptr)
    node = model_.add_node(op, mapped(inputs, &Val::get), std::move(attributes), results, where_);
  if (elements) node->outputs[0]->elements = elements;
  const auto [entry, is_new] = assumed_.try_emplace(node, facts_.assumed());
  if (!is_new && facts_.assumed().size() < entry->second.size()) entry->second = facts_.assumed();
  return node;
}

void Builder::require(Cond cond) { facts_.require(cond, *where_); }

Dim Builder::open_size() {
  throw Error("data-dependent-shape", "the shape of this result depends on tensor values");
}

Dim Builder::broadcast_size(Dim a, Dim b) {
  if (facts_.equal(a, b)) return a;
  require(eq(a, b) | eq(a, 1) | eq(b, 1));
  if (facts_.prove(ne(a, 1) | eq(b, 1))) return a;
  if (facts_.prove(ne(b, 1) | eq(a, 1))) return b;
  return select(eq(a, 1), b, a);
}

bool Builder::decide(Cond cond) {
  if (facts_.prove(cond)) return true;
  if (facts_.prove(!cond)) return false;
  throw Error("undecided-size", "the ranges do not decide `{}`", cond.str()).at(*where_);
}

Expr Builder::pin(Expr e, std::string_view use) {
  const Expr value = facts_.point().value(e);
  if (facts_.equal(e, value)) return value;
  throw Error("frozen-size", "the size `{}` varies, but is used {}", e.str(), use).at(*where_);
}

}  // namespace onnxport
