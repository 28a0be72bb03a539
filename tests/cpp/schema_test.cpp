// The tables that are generated from ONNX's schemas.
#include "ops/schema.h"

#include "helpers.h"
#include "onnx/reader.h"

namespace onnxport {
namespace {

TEST(Schema, AnOpsetHoldsTheNewestVersionThatIsNotYounger) {
  EXPECT_EQ(find_schema("Squeeze", 12)->since, 11);
  EXPECT_EQ(find_schema("Squeeze", 13), find_schema("Squeeze", 20));
  EXPECT_EQ(find_schema("Gelu", 19), nullptr);
  EXPECT_EQ(find_schema("Relu", newest_opset() + 1), nullptr);
  EXPECT_EQ(find_schema("com.microsoft::Gelu", 1), nullptr);
  EXPECT_NE(find_schema("ai.onnx.ml::ZipMap", 3), nullptr);
  EXPECT_TRUE(find_schema("Upsample", 10)->deprecated);
  EXPECT_EQ(ir_version_of(13), 7);
}

TEST(Schema, HasParametersTypesAndDefaults) {
  const OpSchema& conv = *find_schema("Conv", 11);
  EXPECT_EQ(conv.input(2)->arity, OpSchema::Arity::Optional);
  EXPECT_EQ(conv.input(3), nullptr);
  EXPECT_TRUE(conv.input(0)->allows(DType::Float16));
  EXPECT_FALSE(conv.input(0)->allows(DType::Int8));
  EXPECT_EQ(std::get<std::string>(*conv.attribute("auto_pad")->default_value), "NOTSET");
  EXPECT_EQ(find_schema("Concat", 13)->input(99)->constraint, "T");
  EXPECT_TRUE(find_schema("Concat", 13)->attribute("axis")->required);
  EXPECT_EQ(std::get<double>(*find_schema("LeakyRelu", 16)->attribute("alpha")->default_value),
            0.01F);
}

TEST(Schema, EveryDefaultHasItsKindAndEveryBodyCanBeRead) {
  for (const std::string_view op : schema_ops())
    for (const OpSchema* schema : schema_history(op)) {
      for (const auto& attribute : schema->attributes)
        EXPECT_TRUE(!attribute.default_value || kind_of(*attribute.default_value) == attribute.kind)
            << op;
      for (const auto& body : schema->bodies) {
        Model model;
        EXPECT_EQ(read_function(body.function, model).graph.inputs.size(), schema->inputs.size())
            << op;
      }
    }
}

}  // namespace
}  // namespace onnxport
