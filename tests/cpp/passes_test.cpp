#include "passes/passes.h"

#include "helpers.h"

namespace onnxport {
namespace {

using testing::ElementsAre;

const Dim n = Expr::symbol("n"), m = Expr::symbol("m"), z = Expr::symbol("z");

class Passes : public testing::Test {
 protected:
  Value* input(const Dims& shape) {
    return model.graph.inputs.emplace_back(model.add_value({.shape = shape}));
  }

  Value* weight() {
    Value* value = model.add_value({.shape = {2, 3}});
    value->name = "weight";
    value->constant = counting({2, 3});
    return value;
  }

  Value* add(const std::string& op, const std::vector<Value*>& inputs, const Dims& shape = {},
             const Attributes& attributes = {}) {
    const auto where = std::make_shared<Location>(Location{.module = "block"});
    return model.graph.nodes
        .emplace_back(model.add_node(op, inputs, attributes, {{.shape = shape}}, where))
        ->outputs[0];
  }

  Value* transposed(Value* value) {
    return add("Transpose", {value}, {3, 2}, {{"perm", Ints{1, 0}}});
  }

  /// The constant target that a Reshape gets; empty if it keeps the computed one.
  Ints target_of(const Dims& from, const Dims& to) {
    const Node* node = add("Reshape", {input(from), input({to.size()})}, to)->producer;
    Point point;
    for (const char* name : {"n", "m", "z"}) point.set(name, 4);
    Facts facts({{"n", {}}, {"m", {}}, {"z", {0, 8}}}, point);
    fix_reshape_targets(model, facts);
    return node->inputs[1]->constant ? node->inputs[1]->constant->integers() : Ints{};
  }

  Model model;
};

TEST_F(Passes, AWeightThatIsOnlyReadTransposedIsStoredSo) {
  const Node* user = add("MatMul", {input({n, 3}), transposed(weight())})->producer;
  transpose_constants(model);
  EXPECT_THAT(user->inputs[1]->constant->integers(), ElementsAre(0, 3, 1, 4, 2, 5));
}

TEST_F(Passes, AWeightThatIsReadBothWaysIsStoredOnce) {
  Value* tied = weight();
  const Node* user = add("MatMul", {tied, transposed(tied)})->producer;
  transpose_constants(model);
  EXPECT_EQ(user->inputs[1]->producer->op, "Transpose");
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
