#include "trace/signature.h"

#include "helpers.h"

namespace onnxport {
namespace {

using testing::HasSubstr;
using Shapes = std::map<std::string, std::string>;

Signature fit(const Shapes& shapes, const Ranges& ranges = {}) {
  const std::vector<NamedTensor> example = {
      {"x", counting({2, 64})}, {"past.0", counting({2, 5})}, {"past.1", counting({2, 69})}};
  return make_signature(example, {"x", "past", "mask"}, shapes, ranges);
}

TEST(Signature, ReadsSizesOutOfExpressions) {
  EXPECT_EQ(fit({{"x", "B,32*H"}}).example.str(), "B=2 H=2");
  EXPECT_EQ(fit({{"x", "B,S+P"}, {"past.0", "B,P"}}).example.str(), "B=2 P=5 S=59");
}

TEST(Signature, TheLongestPathWinsAndOtherInputsStayFixed) {
  const Signature signature = fit({{"past", "B,P"}, {"past.1", "B,P+64"}});
  EXPECT_THAT(mapped(signature.inputs, [](const Port& port) { return to_string(port.type.shape); }),
              testing::ElementsAre("[2, 64]", "[B, P]", "[B, P + 64]"));
  EXPECT_EQ(signature.ranges.at("P").str(), "1..");
}

TEST(Signature, EachMismatchNamesItsCause) {
  const auto why = [](const Shapes& shapes, const Ranges& ranges = {}) {
    return error_of([&] { fit(shapes, ranges); });
  };
  EXPECT_THAT(why({{"y", "B"}}), HasSubstr("no input `y`"));
  EXPECT_THAT(why({{"mask", "B"}}), HasSubstr("gives it no tensor"));
  EXPECT_THAT(why({{"x", "B"}}), HasSubstr("the rank is 2, not 1"));
  EXPECT_THAT(why({{"x", "B,7*H"}}), HasSubstr("no whole `H` makes `7*H` equal 64"));
  EXPECT_THAT(why({{"past", "B,P"}}), HasSubstr("axis 1 of `past.0` makes `P` 5"));
  EXPECT_THAT(why({{"x", "B,H*W"}}), HasSubstr("no axis determines `H`"));
  EXPECT_THAT(why({{"x", "B,64"}}, {{"B", {4, 3}}}), HasSubstr("is empty"));
  EXPECT_THAT(why({{"x", "B,64"}}, {{"B", {3, 4}}}), HasSubstr("B=2, outside its range 3..4"));
  EXPECT_THAT(why({{"x", "B,64"}}, {{"b", {1, 4}}}), HasSubstr("no shape names it"));
}

}  // namespace
}  // namespace onnxport
