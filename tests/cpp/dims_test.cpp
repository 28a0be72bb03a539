#include <gtest/gtest.h>

#include "dims/bounds.h"
#include "dims/facts.h"
#include "dims/parse.h"
#include "dims/search.h"
#include "formulas.h"
#include "support/lists.h"

namespace onnxport {
namespace {

const Dim a = Expr::symbol("a"), b = Expr::symbol("b"), c = Expr::symbol("c");
constexpr std::array kSorts = {&Formulas::integer, &Formulas::real, &Formulas::condition};

/// Fixed, unless `--gtest_shuffle` asks for other formulas.
uint64_t seed() {
  return GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 0;
}

std::string described(const Formula& formula, const Sizes& sizes) {
  return fmt::format("{} became {} at {}", formula.text, formula.expr.str(), point_at(sizes).str());
}

Ranges small_ranges(Formulas& formulas) {
  Ranges ranges;
  for (const std::string& name : kSizeNames) {
    const int64_t low = formulas.between(0, 9);
    ranges[name] = {low, low + formulas.between(0, 7)};
  }
  return ranges;
}

std::vector<Sizes> all_sizes(const Ranges& ranges) {
  const auto each = [&](const char* name) {
    return iota(ranges.at(name).low, ranges.at(name).high + 1);
  };
  std::vector<Sizes> all;
  for (const int64_t x : each("a"))
    for (const int64_t y : each("b"))
      for (const int64_t z : each("c")) all.push_back({x, y, z});
  return all;
}

TEST(DimsProperty, CanonicalFormsKeepValues) {
  Formulas formulas(seed());
  for (int i = 0; i < 6000; ++i) {
    const Formula formula = formulas.draw(kSorts[i % 3], 1 + i % 4);
    for (const int64_t high : {1, 3, 9, 9, 40, 40, 300}) {
      const Sizes sizes = formulas.sizes(high);
      const double expected = formula.plain(sizes);
      if (std::isnan(expected)) continue;
      double got = NAN;
      ASSERT_NO_THROW(got = point_at(sizes).value(formula.expr).number())
          << described(formula, sizes);
      ASSERT_EQ(got, expected) << described(formula, sizes);
    }
  }
}

TEST(DimsProperty, BoundsContainValues) {
  Formulas formulas(seed() + 1);
  for (int i = 0; i < 3000; ++i) {
    const Formula formula = formulas.draw(kSorts[i % 3], 1 + i % 4);
    Bounder bounder({a, b, c});
    const size_t slot = bounder.add(formula.expr);
    for (const int64_t reach : {0, 1, 3, 20}) {
      const Sizes sizes = formulas.sizes(20);
      const double value = formula.plain(sizes);
      if (std::isnan(value)) continue;
      bounder.run(mapped(sizes, [&](int64_t size) {
        return Interval{std::fmax(size - formulas.between(0, reach), 0),
                        static_cast<double>(size + formulas.between(0, reach))};
      }));
      for (const Interval bounds : {bounder[slot], universal_bounds(formula.expr)})
        ASSERT_TRUE(bounds.low <= value && value <= bounds.high)
            << described(formula, sizes) << ": " << value << " outside " << bounds.low << ".."
            << bounds.high;
    }
  }
}

TEST(DimsProperty, TheSolverAgreesWithBruteForce) {
  Formulas formulas(seed() + 2);
  for (int i = 0; i < 1000; ++i) {
    const Formula x = formulas.draw(&Formulas::condition, 1 + i % 3),
                  y = formulas.draw(&Formulas::condition, i % 3);
    const Ranges ranges = small_ranges(formulas);
    const std::vector<Sizes> all = all_sizes(ranges);
    const Solution solution = solve({x.expr, y.expr}, ranges, point_at(all[all.size() / 2]));
    SCOPED_TRACE(x.text + " and " + y.text);
    if (solution.status == Solution::Status::Found) {
      const Sizes found = {solution.point.integer(a), solution.point.integer(b),
                           solution.point.integer(c)};
      ASSERT_TRUE(contains(all, found) && x.plain(found) != 0 && y.plain(found) != 0)
          << solution.point.str();
      // Boxes settle such small ranges alone, so the other search is asked too.
      ASSERT_FALSE(x.plain(found) == 1 && y.plain(found) == 1 &&
                   solve_by_relations({x.expr, y.expr}, ranges, point_at(all[0])).status ==
                       Solution::Status::None);
      continue;
    }
    ASSERT_EQ(solution.status, Solution::Status::None);
    for (const Sizes& sizes : all)
      ASSERT_FALSE(x.plain(sizes) == 1 && y.plain(sizes) == 1) << point_at(sizes).str();
  }
}

TEST(DimsProperty, ProofsHoldWhereverTheGuardLetsSizesIn) {
  Formulas formulas(seed() + 3);
  int proved = 0;
  for (int i = 0; i < 1000; ++i) {
    const Formula claim = formulas.draw(&Formulas::condition, 1 + i % 3),
                  given = formulas.draw(&Formulas::condition, 1);
    const Ranges ranges = small_ranges(formulas);
    const std::vector<Sizes> inside = all_sizes(ranges);
    const auto start = std::ranges::find(inside, 1.0, given.plain);
    if (start == inside.end()) continue;
    Facts facts(ranges, point_at(*start));
    i % 2 == 0 ? facts.assume(given.expr) : facts.require(given.expr, {});
    SCOPED_TRACE(claim.text + " given " + given.text);
    if (!facts.prove(claim.expr)) {
      ASSERT_TRUE(std::ranges::any_of(
          inside, [&](const Sizes& s) { return given.plain(s) != 0 && claim.plain(s) != 1; }));
      continue;
    }
    ++proved;
    const Cond guard = all_of(facts.relied_on());
    std::vector<Sizes> tried = inside;
    for (int j = 0; j < 100; ++j) tried.push_back(formulas.sizes(24));
    for (const Sizes& sizes : tried)
      ASSERT_FALSE(given.plain(sizes) == 1 && claim.plain(sizes) == 0 &&
                   point_at(sizes).satisfies(guard))
          << point_at(sizes).str() << " passes " << guard.str();
  }
  EXPECT_GT(proved, 100);
}

TEST(DimsProperty, EssentialRequirementsAdmitTheSameSizes) {
  Formulas formulas(seed() + 4);
  for (int i = 0; i < 200; ++i) {
    const Ranges ranges = small_ranges(formulas);
    const std::vector<Sizes> inside = all_sizes(ranges);
    Facts facts(ranges, point_at(inside[0]));
    std::vector<Cond> wanted;
    for (int j = 0; j < 3; ++j) {
      const Formula when = formulas.draw(&Formulas::condition, 0),
                    cond = formulas.draw(&Formulas::condition, 1);
      if (std::ranges::any_of(inside, [&](const Sizes& s) { return std::isnan(cond.plain(s)); }))
        continue;
      const Assuming branch(facts, {when.expr});
      facts.require(cond.expr, {});
      wanted.push_back((!when.expr) | cond.expr);
    }
    const Cond all = all_of(wanted),
               kept = all_of(mapped(facts.essential_requirements(), &Requirement::whole));
    for (const Point& point : mapped(inside, point_at))
      ASSERT_EQ(point.satisfies(kept), point.satisfies(all))
          << all.str() << " became " << kept.str() << " at " << point.str();
  }
}

TEST(DimsProperty, PrintedAxesParseToTheSameValues) {
  Formulas formulas(seed() + 5);
  for (int i = 0; i < 2000; ++i) {
    const Formula formula = formulas.draw(&Formulas::axis, 1 + i % 3);
    if (formula.expr.is_constant()) continue;
    const Dims parsed = parse_shape(formula.expr.str());
    ASSERT_EQ(parsed.size(), 1);
    const Sizes sizes = formulas.sizes(40);
    if (std::isnan(formula.plain(sizes))) continue;
    ASSERT_EQ(point_at(sizes).integer(parsed[0]), formula.plain(sizes))
        << described(formula, sizes);
  }
}

Dim padded(Dim n, Dim step) { return n + floor_mod(step - floor_mod(n, step), step); }
Dim halved(Dim n) { return floor_div(n + 2 - 3, 2) + 1; }  // a 3x3 convolution of stride 2
Dim scaled(Dim n, double factor) { return trunc(n * Expr::real(factor)); }

TEST(Dims, UsualIdentitiesNeedNoSearch) {
  const std::vector<std::pair<Dim, Dim>> pairs = {
      {floor_div(32 * a, 16), 2 * a},
      {halved(halved(halved(32 * a))), 4 * a},
      {halved(halved(a)), ceil_div(a, 4)},
      {scaled(a, 0.5), floor_div(a, 2)},
      {scaled(a, 2.0), 2 * a},
      {floor_div(halved(a) + floor_mod(halved(a), 2), 2), ceil_div(a, 4)},
      {ceil(true_div(a, 2)), floor_div(a + 1, 2)},
      {padded(a, 7), 7 * floor_div(a + 6, 7)},
      {floor_mod(padded(a, 7), 7), 0},
      {a + floor_mod(-a, 8), 8 * ceil_div(a, 8)},
      {floor_div(a * b * c * 96, b * c), 96 * a},
      {floor_div(a * (b + 1) * (c + 2), b + 1), a * (c + 2)},
      {floor_div(a + 1, 2) + floor_div(a, 2) - floor_div(a, 2), ceil_div(a, 2)},
  };
  for (const auto& [left, right] : pairs) EXPECT_EQ(left.str(), right.str());
}

TEST(Dims, UsualClaimsAreProvedQuicklyWithNoUpperEnd) {
  const Dim same_padding = max((ceil(true_div(a, 2)) - 1) * 2 + 3 - a, 0);
  const std::vector<Cond> claims = {
      ge(floor_div(a + 6, 7) * 7, a),
      lt(padded(a, 7) - a, 7),
      ge(floor_div(a + 6, 7), 1),
      le(scaled(a, 0.5), a),
      le(scaled(a, 0.5), scaled(a, 0.75)),
      ge(scaled(a, 0.7), 0),
      eq(floor_div(a + 1, 2) + floor_div(a, 2), a),
      eq(floor_div(a + same_padding - 3, 2) + 1, ceil_div(a, 2)),
      ge(same_padding - floor_div(same_padding, 2), 0),

      eq(floor_mod(a + floor_mod(a, 2), 2), 0),
      ge(2 * halved(a), a),
      eq(a + floor_mod(a, 2) - a, floor_mod(a, 2)),
      ge(a * b, a),
      ge(a * b + 1, 2),
      le(min(a, b), a),
      ge(max(a, b), min(a, b)),
      ge(a + b, max(a, b)),
      ge(a * b * c, b * c),
      lt(floor_mod(a, b), b),
      ge(floor_mod(a, b), 0),
      ge(ceil_div(a, b) * b, a),
      eq(trunc(call("sqrt", a * a)), a),
  };
  const Ranges ranges = {{"a", {}}, {"b", {}}, {"c", {}}};
  for (const Cond claim : claims)
    EXPECT_EQ(solve({!claim}, ranges, point_at({224, 160, 2}), 200).status, Solution::Status::None)
        << claim.str();
}

TEST(Dims, PeriodicClaimsAreProvedByCases) {
  const auto padded_if_needed = [](Dim n, int64_t step) {
    return select(ne(floor_mod(n, step), 0), n + step - floor_mod(n, step), n);
  };
  Facts facts({{"a", {}}, {"b", {}}, {"c", {}}}, point_at({224, 160, 2}));
  EXPECT_TRUE(facts.prove(eq(padded_if_needed(a, 4), padded(a, 4))));
  EXPECT_TRUE(facts.prove(eq(floor_mod(padded_if_needed(halved(halved(a)), 7), 7), 0)));
  EXPECT_TRUE(facts.prove(
      eq(padded_if_needed(a, 7) * padded_if_needed(b, 7), padded(a, 7) * padded(b, 7))));
  EXPECT_FALSE(facts.prove(eq(padded_if_needed(a, 4), padded(a, 4)) & ne(a, 1000003)));
  facts.require(eq(floor_mod(a, 32), 0), {});
  EXPECT_TRUE(facts.prove(eq(2 * halved(halved(a)), halved(a))));
  const Cond far = ne(padded_if_needed(b, 4), padded(b, 4)) | eq(b, 1000003);
  EXPECT_EQ(facts.find(far, facts.point()).point.str(), "a=224 b=1000003 c=2");
}

TEST(Dims, TheGuardChecksOnlyTheEndsThatProofsUsed) {
  Facts facts({{"a", {8, 64}}, {"b", {1, 4}}, {"c", {}}}, point_at({16, 2, 1}));
  EXPECT_TRUE(facts.prove(ge(floor_div(a, 4), 2)));
  EXPECT_EQ(to_string(facts.relied_on()), "[a >= 8]");
  EXPECT_FALSE(facts.prove(ge(a, 9)));
}

TEST(Dims, ArithmeticThatHasNoValueIsAnError) {
  EXPECT_THROW(floor_div(a, 0), Error);
  EXPECT_THROW(Dim(INT64_MAX) + 1, Error);
  EXPECT_THROW(floor_div(INT64_MIN, -1), Error);
  EXPECT_THROW(floor(Expr::real(NAN)), Error);
}

TEST(Dims, ClampingToTheLargestIntegerDoesNotOverflow) {
  EXPECT_EQ(point_at({5, 0, 0}).integer(min(a + 1, INT64_MAX)), 6);
  EXPECT_EQ(point_at({5, 0, 0}).integer(max(a - 9, -INT64_MAX)), -4);
}

TEST(Dims, PrintsAsPeopleWrite) {
  EXPECT_EQ(ceil_div(a, 2).str(), "(a + 1)//2");
  EXPECT_EQ(eq(floor_mod(a, 32), 0).str(), "a % 32 == 0");
  EXPECT_EQ(lt(a, 7).str(), "a <= 6");
  EXPECT_EQ((a * b + 1).str(), "a*b + 1");
  EXPECT_EQ((7 - a).str(), "7 - a");
}

TEST(Parse, ShapesAsPeopleTypeThem) {
  for (const char* text :
       {"B,3,32*H,W", " B , 3, 32 * H, W ", "(B, 3, H*32, W)", "[B,3,32*H,W,]", "Bx3x32*HxW",
        "B x 3 x 32*H x W", "B×3×32*H×W", "B 3 32*H W", "['B', 3, '32*H', \"W\"]"})
    EXPECT_EQ(to_string(parse_shape(text)), "[B, 3, 32*H, W]") << text;
  EXPECT_EQ(to_string(parse_shape("1x3x224x224")), "[1, 3, 224, 224]");
  EXPECT_EQ(to_string(parse_shape("batchx3x224x224")), "[batch, 3, 224, 224]");
  EXPECT_EQ(to_string(parse_shape("torch.Size([1, 3])")), "[1, 3]");
  EXPECT_EQ(to_string(parse_shape("max_len,box,x1")), "[max_len, box, x1]");
  EXPECT_EQ(to_string(parse_shape("(H+1)*(2)")), "[2*H + 2]");
  EXPECT_TRUE(parse_shape(" ").empty());
  for (const char* name : {"max_len", "boxes", "Pixels", "MAX_LEN", "conv_x1", "maxLen", "x"})
    EXPECT_EQ(parse_shape(name), Dims{Expr::symbol(name)});
  EXPECT_EQ(to_string(parse_shape("Bx3")), "[B, 3]");
  for (const char* text :
       {"B,,3", "-1,3", "None,3", "?,3", "H/2", "32H", "(B,3", "2.5", "H//0", "H**2"})
    EXPECT_THROW(parse_shape(text), Error) << text;
}

TEST(Parse, RangesAsPeopleTypeThem) {
  for (const char* text : {"2:32", "2..32", "2-32", "(2, 32)", " 2 : 32 "})
    EXPECT_EQ(parse_range(text).str(), "2..32");
  EXPECT_EQ(parse_range("2:").str(), "2..");
  EXPECT_EQ(parse_range(":32").str(), "1..32");
  for (const char* text : {"", "a:b", "-1:4", "1:2:3", "1.5:4"})
    EXPECT_THROW(parse_range(text), Error) << text;
}

}  // namespace
}  // namespace onnxport
