#include <gtest/gtest.h>

#include "dims/facts.h"

namespace onnxport {
namespace {

Dim size(std::string_view name) { return Expr::symbol(name); }
Dim variable(std::string_view name) { return Expr::variable(name, Sort::Int); }

TEST(Relations, AChoiceAmongConstantsIsComparedByItsTests) {
  const Cond c = gt(size("?n"), 3), d = eq(variable("?v"), 0);
  const Dim way = select(c, 0, select(d, 1, 2));
  const std::vector<std::pair<Cond, Cond>> pairs = {
      {ne(select(c, 1, 0), 0), c}, {eq(way, 0), c},      {eq(way, 1), (!c) & d},
      {eq(way, 2), (!c) & !d},     {lt(way, 2), c | d},  {gt(3 - 2 * way, 1), c},
      {ne(way, 1), c | !d},        {eq(way, 3), c & !c},
  };
  for (const auto& [got, expected] : pairs) EXPECT_EQ(got.str(), expected.str());
}

}  // namespace
}  // namespace onnxport
