#include "passes/passes.h"

#include "helpers.h"
#include "passes/simplify.h"

namespace onnxport {
namespace {

using testing::ElementsAre;

const Dim n = Expr::symbol("n"), m = Expr::symbol("m"), z = Expr::symbol("z");

constexpr int64_t kWidth = 1 << 15;

class Passes : public testing::Test {
 protected:
  Value* input(const Dims& shape) {
    return model.graph.inputs.emplace_back(model.add_value({.shape = shape}));
  }

  Value* weight() { return model.add_constant(counting({2, kWidth})); }

  void simplify_for(Value* output) {
    model.graph.outputs = {output};
    Point point;
    for (const char* name : {"n", "m", "z"}) point.set(name, 4);
    Facts facts({{"n", {}}, {"m", {}}, {"z", {0, 8}}}, point);
    simplify_captured(model, facts);
  }

  Value* add(const std::string& op, const std::vector<Value*>& inputs, const Dims& shape = {},
             const Attributes& attributes = {}) {
    const auto where = std::make_shared<Location>(Location{.module = "block"});
    return model.graph.nodes
        .emplace_back(model.add_node(op, inputs, attributes, {{.shape = shape}}, where))
        ->outputs[0];
  }

  Value* transposed(Value* value) {
    return add("Transpose", {value}, {kWidth, 2}, {{"perm", Ints{1, 0}}});
  }

  /// The constant target that a Reshape gets; empty if it keeps the computed one.
  Ints target_of(const Dims& from, const Dims& to) {
    simplify_for(add("Reshape", {input(from), input({to.size()})}, to));
    const Node* node = model.graph.outputs[0]->producer;
    return node->inputs[1]->constant ? node->inputs[1]->constant->integers() : Ints{};
  }

  Model model;
};

TEST_F(Passes, AWeightThatIsOnlyReadTransposedIsStoredSoWithoutACopy) {
  Value* stored = weight();
  const Node* user = add("MatMul", {input({n, kWidth}), transposed(stored)}, {n, 2})->producer;
  simplify_for(user->outputs[0]);
  EXPECT_THAT(part(user->inputs[1]->constant->integers(), 0, 3), ElementsAre(0, kWidth, 1));
  EXPECT_EQ(user->inputs[1]->constant->data(), stored->constant->data());
}

TEST_F(Passes, AWeightThatIsReadBothWaysIsStoredOnce) {
  Value* tied = weight();
  simplify_for(add(
      "MatMul", {add("Add", {input({2, kWidth}), tied}, {2, kWidth}), transposed(tied)}, {2, 2}));
  EXPECT_EQ(model.graph.outputs[0]->producer->inputs[1]->producer->op, "Transpose");
}

TEST_F(Passes, NewNodesHaveTheLocationOfThoseThatTheyReplace) {
  Value* product = add("MatMul", {input({n, 3}), input({3, 2})}, {n, 2});
  simplify_for(add("Add", {product, input({2})}, {n, 2}));
  ASSERT_THAT(mapped(model.graph.nodes, &Node::op), ElementsAre("Gemm"));
  EXPECT_EQ(model.graph.nodes[0]->where->module, "block");
}

TEST_F(Passes, ASkippedRuleDoesNotFire) {
  model.graph.outputs = {add("Relu", {add("Relu", {input({2})})})};
  Facts facts({}, {});
  simplify(model, facts, {.skipped = {"drop-repeat"}});
  EXPECT_EQ(model.graph.nodes.size(), 2);
  simplify(model, facts, {});
  EXPECT_EQ(model.graph.nodes.size(), 1);
}

TEST_F(Passes, ReshapeTargetsBecomeConstantOnlyWhereThatIsSafe) {
  EXPECT_THAT(target_of({n, m, 6}, {n, 2 * m, 3}), ElementsAre(0, -1, 3));
  EXPECT_THAT(target_of({z, 6}, {z, 2, 3}), ElementsAre(0, 2, 3));
  EXPECT_TRUE(target_of({n * m}, {n, m}).empty());
  EXPECT_TRUE(target_of({z, m, 2}, {z, 2 * m}).empty());
}

TEST_F(Passes, NodesThatOnlyABodyReadsStay) {
  Value* x = input({});
  add("Neg", {x});
  Value* inner = add("Relu", {add("Abs", {x})});
  model.graph.nodes.pop_back();
  model.graph.outputs = {add("If", {x})};
  model.graph.nodes.back()->bodies["then_branch"] = {.nodes = {inner->producer},
                                                     .outputs = {inner}};
  remove_dead_nodes(model);
  EXPECT_THAT(mapped(model.graph.nodes, &Node::op), ElementsAre("Abs", "If"));
}

TEST_F(Passes, MadeUpNamesGiveWayToTheUsers) {
  Value* x = input({});
  x->name = "block/Abs";
  Value* first = add("Abs", {x});
  Value* second = add("Abs", {first});
  assign_names(model);
  EXPECT_EQ(x->name, "block/Abs");
  EXPECT_EQ(std::set({x->name, first->name, second->name}).size(), 3);
}

}  // namespace
}  // namespace onnxport
