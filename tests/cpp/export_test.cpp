// The driver and verification, with plain functions for the model and for the runtime.
#include "driver/export.h"

#include <cmath>

#include "helpers.h"
#include "verify/compare.h"

namespace onnxport {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Function = std::function<double(double element, int64_t length)>;

const Dim n = Expr::symbol("n");

Tensors applied(const Function& function, const Tensor& x) {
  return {
      vector_of(mapped(x.numbers(), [&](double element) { return function(element, x.numel()); }))};
}

struct FakeModel : Exportable {
  std::vector<std::string> parameters() override { return {"x"}; }
  std::vector<std::vector<NamedTensor>> examples() override { return {{{"x", example}}}; }
  Tensors run(const Tensors& inputs) override { return applied(function, inputs[0]); }
  Tensors run_with_noise(const Tensors& inputs, int /*seed*/) override { return run(inputs); }

  Capture capture(const Signature& signature) override {
    Capture captured{std::make_unique<Model>(),
                     std::make_unique<Facts>(signature.ranges, signature.example)};
    Model& model = *captured.model;
    Value* x = model.add_value(signature.inputs[0].type);
    Value* weight = model.add_value({.shape = {1000}});
    weight->constant = counting({1000});
    Node* node = model.add_node("Mul", {x, weight}, {}, {x->type}, std::make_shared<Location>());
    x->name = "x";
    node->outputs[0]->name = "y";
    model.graph = {{x}, {node}, node->outputs};
    captured.facts->require(requirement, {});
    captured.branches = branches;
    return captured;
  }

  Tensor example = counting({12});
  Function function = [](double element, int64_t length) { return element * length; };
  Cond requirement = Expr::boolean(true);
  std::vector<Branch> branches;
};

struct FakeRuntime : Runtime {
  std::string name() override { return "fake"; }
  void load(const std::filesystem::path& file) override { EXPECT_TRUE(exists(file)); }
  Tensors run(const std::vector<NamedTensor>& inputs) override {
    lengths.push_back(inputs[0].tensor.numel());
    return applied(function, inputs[0].tensor);
  }

  Function function = FakeModel().function;
  Ints lengths;
};

class Export : public InFolder {
 protected:
  Report run() {
    return export_model(model, runtime, options, [] {});
  }
  std::string failure() {
    return error_of([&] { run(); });
  }

  FakeModel model;
  FakeRuntime runtime;
  ExportOptions options{.destination = folder / "m.onnx", .shapes = {{"x", "n"}}};
};

TEST_F(Export, TriesOtherValuesAndSmallOddAndLargerSizes) {
  EXPECT_THAT(to_text(run()), HasSubstr("on fake, largest error 0"));
  EXPECT_THAT(runtime.lengths, ElementsAre(12, 12, 1, 9, 14));
  EXPECT_THAT(listing(), ElementsAre("m.onnx"));
}

TEST_F(Export, TriesOnlySizesThatMeetTheRequirements) {
  model.requirement = eq(floor_mod(n, 4), 0);
  run();
  EXPECT_THAT(runtime.lengths, ElementsAre(12, 12, 4, 8, 16));
}

TEST_F(Export, AFrozenSizeIsCaughtAndNothingIsWritten) {
  runtime.function = [](double element, int64_t) { return element * 12; };
  EXPECT_THAT(failure(), HasSubstr("output `y` is wrong at n=1 (low corner)"));
  EXPECT_TRUE(listing().empty());
}

TEST_F(Export, AnExampleOfZerosHidesNoFault) {
  model.example = vector_of({0, 0, 0});
  runtime.function = [](double element, int64_t length) { return -element * length; };
  EXPECT_THAT(failure(), HasSubstr("(other values)"));
}

TEST_F(Export, BothSidesOfABranchAreTried) {
  model.branches = {{.cond = eq(n, 77)}};
  runtime.function = [](double element, int64_t length) {
    return length == 77 ? 0 : element * length;
  };
  EXPECT_THAT(failure(), HasSubstr("at n=77"));
}

TEST_F(Export, LargeWeightsGoToOneDataFile) {
  options.largest_single_file = 2000;
  EXPECT_EQ(run().data_path, folder / "m.onnx.data");
  EXPECT_THAT(listing(), ElementsAre("m.onnx", "m.onnx.data"));
  EXPECT_EQ(read("m.onnx.data").size(), 4000);
}

TEST(Compare, TheToleranceScalesWithTheOutput) {
  EXPECT_EQ(compare(vector_of({1000, 0.01}), vector_of({1000, 0})).wrong, 0);
  EXPECT_EQ(compare(vector_of({1e-6, 1e-8}), vector_of({1e-6, 0})).wrong, 1);
  EXPECT_EQ(compare(vector_of({-3e38, 2}), vector_of({-3e38, 1})).wrong, 1);
}

TEST(Compare, IntegersAndNonFiniteNumbersMustMatch) {
  const auto integer = [](int64_t value) { return Tensor::of(DType::Int64, {1}, Ints{value}); };
  EXPECT_EQ(compare(integer(INT64_MAX), integer(INT64_MAX - 1)).wrong, 1);
  EXPECT_EQ(compare(vector_of({NAN, HUGE_VAL}), vector_of({NAN, HUGE_VAL})).wrong, 0);
  EXPECT_EQ(compare(vector_of({NAN, 1, HUGE_VAL}), vector_of({1, NAN, -HUGE_VAL})).wrong, 3);
}

TEST(Compare, NoiseExcusesOnlySoMuch) {
  const Tensor expected = vector_of({1, 1});
  EXPECT_EQ(compare(vector_of({1, 1.002}), expected).wrong, 1);
  EXPECT_EQ(compare(vector_of({1, 1.002}), expected, {vector_of({1.001, 1})}).wrong, 0);
  EXPECT_EQ(compare(vector_of({1, 1.5}), expected, {vector_of({9, 9})}).wrong, 1);
}

}  // namespace
}  // namespace onnxport
