// The walk that follows one freed size through a graph. Private to this layer.
#pragma once

#include <unordered_set>

#include "edit/free.h"
#include "ops/survey.h"

namespace onnxport::edit {

class Freeing : public Survey {
 public:
  Freeing(Model& model, Facts& facts, FreedSize& freed)
      : Survey(model, facts), freed_(freed), size_(Expr::symbol(freed.label)) {}

  /// The inputs' types must have the size already.
  virtual void run();

  void require(Cond cond) override;
  Dim broadcast_size(Dim a, Dim b) override;

 protected:
  /// These two see each node that reads something that depends on the size: one before its results
  /// are inferred, and one after.
  virtual void repair(Node& node) = 0;
  virtual void follow(Node& node) = 0;

  [[noreturn]] void refuse(const Node& node, std::string_view why) const;
  void note_repair(const Node& node);
  bool varies(Expr e) const { return contains(e.symbols(), size_); }
  bool varies(const Dims& dims) const;
  bool is_touched(const Value* value) const { return touched_.contains(value); }
  Expr at(Expr e, int64_t size) const;
  Dim at_old(Dim dim) const { return at(dim, freed_.old); }
  Dims at_old(const Dims& dims) const;

  /// What a Reshape gives in the source.
  Dims old_result(const Node& reshape);
  /// Changes its target unless it gives `shape` already.
  void make_give(Node& reshape, const Dims& shape);

  /// A new node, before the one that is being repaired.
  Value* add(const std::string& op, std::vector<Value*> inputs, Attributes attributes = {});
  Value* list(const Ints& entries);
  /// As a list of one.
  Value* measure(Value* x, int64_t axis);
  Value* with_entry(Value* sizes, int64_t position, Value* entry);

  FreedSize& freed_;
  const Dim size_;

 private:
  void place(Node& node);
  bool reads_size(const Node& node) const;
  Dims result_of(const Node& reshape, const Dims& from, const Dims& target);
  Value* multiple_of_an_axis(Value* x, Dim size);
  void declare_anew();

  std::unordered_set<const Value*> touched_;
  std::string stem_;        // of the names of new nodes
  bool is_pinned_ = false;  // by the node that is being inferred
};

void free_batch(Model& model, Facts& facts, FreedSize& size);
void free_length(Model& model, Facts& facts, FreedSize& size);

/// `a / b`, if that is whole at every size.
std::optional<Dim> exact_quotient(Dim a, Dim b);

}  // namespace onnxport::edit
