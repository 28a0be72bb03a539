// The text of the diagnostics that no input is known to reach. A test is named after its code.
#include "helpers.h"
#include "ops/ops.h"
#include "support/faults.h"
#include "trace/region.h"

namespace onnxport {
namespace {

const Dim n = Expr::symbol("n");

class Snapshot : public testing::Test {
 protected:
  Snapshot() { facts.assign(n, 4); }

  Val input(Dims shape, DType dtype = DType::Float32) {
    return model.add_value({dtype, std::move(shape)});
  }

  Model model;
  Facts facts{{{"n", {1, 8}}}, {}};
  Builder builder{model, facts};
};

TEST_F(Snapshot, out_of_memory) {
  EXPECT_EQ(error_of([] { with_faults_as_errors([] { throw std::bad_alloc(); }); }),
            "error[out-of-memory]: onnxport ran out of memory");
}

TEST_F(Snapshot, internal) {
  EXPECT_EQ(error_of([] { with_faults_as_errors([] { throw std::logic_error("no such axis"); }); }),
            "error[internal]: onnxport failed: no such axis\n"
            "  = help: please report this");
}

TEST_F(Snapshot, bad_lowering) {
  EXPECT_EQ(error_of([&] { builder.node("Add", {input({2}), input({3})}); }),
            "error[bad-lowering]: the shapes do not broadcast\n"
            "  = note: while building Add(float32[2], float32[3])");
}

TEST_F(Snapshot, undecided_size) {
  EXPECT_EQ(error_of([&] { builder.decide(eq(n, 1)); }),
            "error[undecided-size]: the ranges do not decide `n == 1`");
}

TEST_F(Snapshot, division_by_zero) {
  EXPECT_EQ(error_of([&] { facts.point().value(floor_div(n, n - 4)); }),
            "error[division-by-zero]: a size is divided by zero");
}

TEST_F(Snapshot, stale_size) {
  EXPECT_EQ(error_of([&] { facts.point().value(Expr::symbol("earlier")); }),
            "error[stale-size]: the size `earlier` comes from another export\n"
            "  = help: clear the cache that holds it");
}

TEST_F(Snapshot, data_dependent_shape) {
  EXPECT_EQ(error_of([&] { builder.node("Pad", {input({n}), input({2}, DType::Int64)}); }),
            "error[data-dependent-shape]: the shape of this result depends on tensor values\n"
            "  = note: while building Pad(float32[n], int64[2])");
}

TEST_F(Snapshot, unsupported_size) {
  const Signature signature =
      make_signature({{"x", counting({4})}}, {"x"}, {{"x", "n"}}, facts.ranges());
  Capture capture{std::make_unique<Model>(), std::make_unique<Facts>(facts)};
  Recorder recorder(capture, signature, {.before_fork = [] {}, .may_catch = [] { return true; }});
  Region region(recorder);
  region.start_run();
  EXPECT_EQ(error_of([&] { recorder.require(ge(n, 6)); }),
            "error[unsupported-size]: onnxport can export this only where `n >= 6`\n"
            "  = help: narrow the range of `n` to 1..5");
}

}  // namespace
}  // namespace onnxport
