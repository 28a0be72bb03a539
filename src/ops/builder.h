// Builds nodes: infers their shapes, folds what is cheap, and shares those built twice.
#pragma once

#include <unordered_map>

#include "dims/facts.h"
#include "ir/graph.h"

namespace onnxport {

/// A handle to a value, for formulas. A default Val is an optional input left out.
class Val {
 public:
  Val() = default;
  Val(Value* value) : value_(value) {}  // NOLINT: implicit

  explicit operator bool() const { return value_ != nullptr; }
  Value* get() const { return value_; }
  Value* operator->() const { return value_; }
  bool is(Val other) const { return value_ == other.value_; }

  DType dtype() const { return value_->type.dtype; }
  const Dims& shape() const { return value_->type.shape; }
  int64_t rank() const { return std::ssize(shape()); }
  /// A negative axis counts from the back.
  Dim dim(int64_t axis) const { return shape().at(axis < 0 ? axis + rank() : axis); }
  Dim numel() const { return product(shape()); }

 private:
  Value* value_ = nullptr;
};
using Vals = std::vector<Val>;

/// Tensors with at most this many elements have them tracked as expressions.
constexpr int64_t kMostElements = 64;

/// Nodes go into no graph here; `schedule` later places those that the outputs need.
/// While a Builder lives, it is its thread's current one, which the functions in ops.h use.
class Builder {
 public:
  Builder(Model& model, Facts& facts);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  virtual ~Builder();
  static Builder& current();

  Model& model() { return model_; }
  Facts& facts() { return facts_; }
  const std::shared_ptr<const Location>& where() const { return where_; }
  void locate(std::shared_ptr<const Location> where) { where_ = std::move(where); }

  /// Borrows the bytes. The same view of the same bytes gives the same value, as do equal small
  /// tensors. Small tensors get their `elements`.
  Val constant(const Tensor& tensor);
  /// For bytes that may change or be freed: copies them, unless an equal copy was made before.
  Val constant_copy(const Tensor& tensor);
  /// A tensor whose elements are expressions; a constant if they all are.
  Val sizes(DType dtype, const Ints& shape, const std::vector<Expr>& elements);

  /// Runs the operator's shape rule and `fold`, then adds the node unless it exists already.
  virtual Vals node(const std::string& op, const Vals& inputs, Attributes attributes = {},
                    size_t results = 1);
  /// Adds or finds a node whose result types the caller gives. Nothing is folded.
  Node* typed_node(const std::string& op, const Vals& inputs, Attributes attributes,
                   const std::vector<TensorType>& results,
                   const std::optional<std::vector<Expr>>& elements = std::nullopt);
  /// The fewest branch conditions under which `node` was asked for. It is safe to run under them.
  const std::vector<Cond>& assumed_by(const Node& node) const { return assumed_.at(&node); }

  /// States that the source fails unless `cond` holds. Never use it for a limit of ours.
  virtual void require(Cond cond);
  /// A size that depends on tensor values. Here it is an error.
  virtual Dim open_size();
  /// The size that broadcasting makes of two that differ, of which at most one is a constant.
  virtual Dim broadcast_size(Dim a, Dim b);
  /// Branches on `cond`: if the ranges leave it open, the caller runs once for each answer.
  virtual bool decide(Cond cond);
  /// The constant that `e` is: the caller runs once for each value, or is refused if there are
  /// many. `use` completes "this size is used ...", as in "as a kernel size".
  virtual Expr pin(Expr e, std::string_view use);

 protected:
  /// What `sizes` gives for elements that are not all constants.
  virtual Val symbolic(const TensorType& type, const std::vector<Expr>& elements);

 private:
  Val add_constant(const Tensor& tensor);

  Model& model_;
  Facts& facts_;
  Builder* outer_;
  std::shared_ptr<const Location> where_ = std::make_shared<Location>();
  std::unordered_map<std::string, Node*> nodes_;
  std::unordered_map<std::string, Value*> leaves_;
  std::unordered_multimap<size_t, Value*> copies_;
  std::unordered_map<const Node*, std::vector<Cond>> assumed_;
};

}  // namespace onnxport
