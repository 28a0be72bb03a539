#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "dims/facts.h"
#include "dims/search.h"
#include "support/lists.h"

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

const Dim t = size("T"), batch = size("B"), i = size("?i"), m = size("?m"), n = size("?n"),
          v = variable("?v"), w = variable("?w");

Facts knowing(const std::vector<Cond>& conds, const Ranges& ranges = {{"T", {}}, {"B", {}}}) {
  Point point;
  point.set("T", 12);
  point.set("B", 2);
  Facts facts(ranges, point);
  for (const Cond cond : conds) facts.know(cond);
  return facts;
}

Dim numbered(int64_t k) { return Expr::symbol(fmt::format("?{}", k)); }
/// Where a slice's end lands in an axis.
Dim clamped(Dim end, Dim length) {
  return select(lt(end, 0), max(end + length, 0), min(end, length));
}

TEST(Relations, ClaimsAboutUnboundedSymbolsAreProved) {
  const Cond in_loop = lt(i, ceil_div(t, 8));
  const Dim window = clamped(4 * i + 8, t) - clamped(4 * i, t);
  const Dim joined = select(gt(v, 0), select(gt(w, v), n, m), 0);
  const std::vector<std::pair<std::vector<Cond>, Cond>> cases = {
      {{in_loop}, ge(min(8 * i + 8, t) - min(8 * i, t), 1)},
      {{in_loop}, lt(8 * i, t)},
      {{in_loop}, eq(min(8 * i, t), 8 * i)},
      {{lt(4 * i, t - 4), lt(window, 8)}, eq(max(window, 0) + max(8 - (t - 4 * i), 0), 8)},
      {{le(n, t), le(m, n)}, le(m, t) & le(min(m, 10), n)},
      {{gt(w, v), ge(v, 0)}, ge(min(w, n) - min(v, n), 0)},
      {{}, ge(clamped(v, n), 0) & le(clamped(v, n), n)},
      {{le(v, 0) | le(n, t), gt(w, v) | le(m, t)}, le(joined, t)},
      {{eq(n, m)}, eq(batch * n, batch * m)},
      {{eq(n, m), eq(i, t)}, eq(i * n, t * m)},
      {{le(n, t)}, le(batch * n, batch * t)},
      {{lt(i, t), lt(m, batch)}, lt(i * batch + m, t * batch)},
      {{eq(n, m), ge(i, 1)}, eq(floor_div(n, i), floor_div(m, i))},
      {{ge(n, 1)}, ge(floor_mod(v, n), 0) & lt(floor_mod(v, n), n)},
      {{lt(i, ceil_div(t, n)), ge(n, 1)}, lt(i * n, t)},
      {{eq(floor_mod(n, 4), 0), eq(m, n + 2)}, eq(floor_mod(m, 2), 0)},
      {{}, eq(floor_div(v + 1, 2) + floor_div(v, 2), v)},
      {{}, le(trunc(n * Expr::real(0.7)), n) & le(ceil(n * Expr::real(0.3)), n)},
      {{ge(n, 4)}, ge(trunc(true_div(n, 3) * Expr::real(0.9)), 1)},
      {{le(n, t), gt(Expr::variable("?x", Sort::Real), n)}, lt(n, t + 1)},
  };
  for (const auto& [given, claim] : cases) {
    Facts facts = knowing(given);
    EXPECT_TRUE(facts.prove(claim)) << claim.str();
    EXPECT_EQ(to_string(facts.relied_on()), "[]") << claim.str();
  }
}

TEST(Relations, AVariableMayBeAnyInteger) {
  Facts facts = knowing({});
  for (const Cond claim : {ge(v, 0), ge(v * n, 0), le(floor_div(v, 2), v), ge(v + n, n),
                           lt(v, INT64_MAX), gt(v, -(int64_t{1} << 62) - 1)}) {
    EXPECT_FALSE(facts.prove(claim)) << claim.str();
    EXPECT_EQ(facts.find(!claim, facts.point()).status, Solution::Status::Found) << claim.str();
  }
}

TEST(Relations, AnAnonymousSizeHasNoUpperEndButNoPointIsHuge) {
  Facts facts = knowing({});
  const Cond fits = lt(n, int64_t{1} << 40);
  EXPECT_FALSE(facts.prove(fits));
  EXPECT_EQ(facts.find(!fits, facts.point()).status, Solution::Status::Unknown);
}

TEST(Relations, DeeplyNestedChoicesAreFollowedOneByOne) {
  Facts facts = knowing({});
  Dim joined = 0;
  for (int k = 0; k < 30; ++k) {
    facts.know(le(numbered(k), t));
    joined = select(gt(variable(fmt::format("?v{}", k)), 0), numbered(k), joined);
  }
  EXPECT_TRUE(facts.prove(le(joined, t)));
}

TEST(Relations, AChainOfChoicesNeedsNoCases) {
  Dim count = n;
  for (int k = 0; k < 24; ++k) count = select(gt(numbered(k), 0), count + 1, count);
  EXPECT_TRUE(knowing({}).prove(ge(count, n) & le(count, n + 24)));
  EXPECT_FALSE(knowing({}).prove(le(count, n + 23)));
}

TEST(Relations, AnEndUsedThroughAnotherSymbolIsNoted) {
  Facts facts = knowing({le(n, t), le(m, n), ge(i, batch)}, {{"T", {0, 64}}, {"B", {2, 4}}});
  EXPECT_TRUE(facts.prove(le(m, 64)));
  EXPECT_EQ(to_string(facts.relied_on()), "[T <= 64]");
  EXPECT_TRUE(facts.prove(ge(i, 2)));
  EXPECT_EQ(to_string(facts.relied_on()), "[B >= 2, T <= 64]");
}

TEST(Relations, APointAmongManySymbolsMovesOnlyWhatItMust) {
  Facts facts = knowing({});
  for (int k = 0; k < 150; ++k) {
    facts.assign(numbered(k), 5);
    facts.know(le(numbered(k), k % 3 == 0 ? t : numbered(k - 1)));
    const Assuming branch(facts, {gt(numbered(k), 2)});
    facts.know(ge(min(numbered(k / 2), t), 1));
  }
  const Solution found = facts.find(gt(numbered(100), 12), facts.point());
  ASSERT_EQ(found.status, Solution::Status::Found);
  Point expected = facts.point();
  for (const Dim moved : {t, numbered(99), numbered(100)}) expected.assign(moved, 13);
  EXPECT_EQ(found.point.sizes(), expected.sizes());
}

/// Random conditions on a size, two anonymous sizes and two variables.
class Questions {
 public:
  inline static const Dims kSymbols = {t, m, n, v, w};

  explicit Questions(uint64_t seed) : random_(seed) {}
  int64_t between(int64_t low, int64_t high) { return low + random_() % (high - low + 1); }

  Dim integer(int64_t depth) {
    if (depth == 0) return between(0, 3) == 0 ? Dim(between(-4, 9)) : kSymbols[between(0, 4)];
    const Dim x = integer(depth - 1), y = integer(between(0, depth - 1)), k = between(2, 5);
    switch (between(0, 13)) {
      case 0: return floor_div(x, k);
      case 1: return floor_mod(x, k);
      case 2: return min(x, y);
      case 3: return max(x, y);
      case 4:
      case 5: return select(condition(depth - 1), x, y);
      case 6: return x * y;
      case 7: return floor_div(x, between(0, 1) == 0 ? max(y, 1) : min(y, -1));
      case 8: return between(0, 1) == 0 ? floor(x * Expr::real(0.1 * between(-12, 12))) : k * x;
      case 9: return k * x - between(2, 5) * y;
      case 10:
      case 11: return x - y;
      default: return x + y;
    }
  }

  Cond condition(int64_t depth) {
    const int64_t choice = between(0, depth > 0 ? 7 : 4);
    if (choice > 4) {
      const Cond x = condition(depth - 1), y = condition(depth - 1);
      return choice == 5 ? x & y : x | y;
    }
    const Dim x = integer(depth), y = integer(between(0, depth));
    return std::array{eq, ne, lt, le, gt}[choice](x, y);
  }

 private:
  std::mt19937_64 random_;
};

/// Plain arithmetic, which is far quicker than a Point and shares no code with the searches.
double value_at(Expr e, const Ints& values) {
  const auto arg = [&](size_t k) { return value_at(e.arg(k), values); };
  const auto fold = [&](double total, auto combine) {
    for (size_t k = 0; k < e.args().size(); ++k) total = combine(total, k);
    return total;
  };
  switch (e.kind()) {
    case Kind::Constant: return e.number();
    case Kind::Symbol:
      return values[std::ranges::find(Questions::kSymbols, e) - Questions::kSymbols.begin()];
    case Kind::Sum:
      return fold(e.integer(),
                  [&](double x, size_t k) { return x + e.coefficients()[k] * arg(k); });
    case Kind::Product:
    case Kind::RealMul:
    case Kind::And: return fold(1, [&](double x, size_t k) { return x * arg(k); });
    case Kind::Or: return fold(0, [&](double x, size_t k) { return std::max(x, arg(k)); });
    case Kind::FloorDiv: return std::floor(arg(0) / arg(1));
    case Kind::Max: return std::max(arg(0), arg(1));
    case Kind::Min: return std::min(arg(0), arg(1));
    case Kind::Select: return arg(arg(0) != 0 ? 1 : 2);
    case Kind::Floor: return std::floor(arg(0));
    case Kind::ToReal: return arg(0);
    case Kind::NonNegative: return arg(0) >= 0 ? 1 : 0;
    case Kind::Zero: return arg(0) == 0 ? 1 : 0;
    case Kind::Not: return 1 - arg(0);
    default: throw std::logic_error(e.str());
  }
}

/// Values within `ranges` that meet all of `conds`.
std::optional<Ints> brute_force(const std::vector<Cond>& conds, const std::vector<Range>& ranges) {
  for (Ints values = mapped(ranges, &Range::low);;) {
    if (std::ranges::all_of(conds, [&](Cond c) { return value_at(c, values) != 0; })) return values;
    size_t k = 0;
    for (; k < values.size() && ++values[k] > ranges[k].high; ++k) values[k] = ranges[k].low;
    if (k == values.size()) return std::nullopt;
  }
}

/// Fixed, unless `--gtest_shuffle` asks for other questions.
uint64_t seed() {
  return GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 0;
}

TEST(RelationsProperty, AnswersAgreeWithBruteForce) {
  constexpr int kRounds = 2000;
  Questions questions(seed());
  std::map<Solution::Status, int> answers;
  for (int round = 0; round < kRounds; ++round) {
    std::vector<Cond> conds = mapped(iota(0, 2 + round % 5), [&](int64_t) {
      return questions.condition(questions.between(0, 3));
    });
    Point near;
    std::vector<Range> tried;
    for (const Dim symbol : Questions::kSymbols) {
      const int64_t low = questions.between(symbol.is_variable() ? -5 : 0, 2);
      tried.push_back({low, low + questions.between(1, 4)});
      near.assign(symbol, questions.between(low, symbol == t ? tried[0].high : 12));
      // Within ends, brute force sees every point, so that any wrong None shows.
      if (round % 2 == 0) conds.push_back(ge(symbol, low) & le(symbol, tried.back().high));
    }
    const Solution solution = solve_by_relations(conds, {{"T", tried[0]}}, near);
    ++answers[solution.status];
    if (solution.status == Solution::Status::None) {
      ASSERT_EQ(brute_force(conds, tried), std::nullopt) << to_string(conds);
    } else if (solution.status == Solution::Status::Found) {
      const Ints at = solution.point.integers(Questions::kSymbols);
      ASSERT_TRUE(tried[0].low <= at[0] && at[0] <= tried[0].high && at[1] >= 0 && at[2] >= 0);
      ASSERT_TRUE(brute_force(conds, mapped(at, [](int64_t x) { return Range{x, x}; })))
          << to_string(conds);
    }
  }
  EXPECT_GT(answers[Solution::Status::None], kRounds / 4);
  EXPECT_GT(answers[Solution::Status::Found], kRounds / 4);
  EXPECT_LT(answers[Solution::Status::Unknown], kRounds / 20);
}

TEST(RelationsProperty, ConditionsThatAPointMeetsAreNeverRefuted) {
  Questions questions(seed() + 2);
  for (int round = 0; round < 1000; ++round) {
    const int64_t reach = std::array{3, 20, 1000, 1 << 20}[round % 4];
    Point hidden, near;
    for (const Dim symbol : Questions::kSymbols) {
      hidden.assign(symbol, questions.between(symbol.is_variable() ? -reach : 0, reach));
      near.assign(symbol, questions.between(0, 12));
    }
    // Each is only just met, so that a lemma which is off by one shuts the point out.
    std::vector<Cond> conds;
    for (int k = 0; k < 3 + round % 7; ++k) {
      const Dim e = questions.integer(questions.between(0, reach > 1000 ? 1 : 3));
      const Cond tight = std::array{eq, le, ge}[questions.between(0, 2)](e, hidden.value(e));
      conds.push_back(k % 3 == 2 ? tight | questions.condition(1) : tight);
    }
    ASSERT_NE(solve(conds, {{"T", {.low = 0}}}, near, 96).status, Solution::Status::None)
        << to_string(conds) << " at " << testing::PrintToString(hidden.sizes());
  }
}

TEST(RelationsProperty, ProofsHoldWhereverTheGuardLetsSizesIn) {
  Questions questions(seed() + 1);
  int proved = 0;
  for (int round = 0; round < 600; ++round) {
    const std::vector<Cond> given =
        mapped(iota(0, 4), [&](int64_t) { return questions.condition(questions.between(0, 1)); });
    const Cond claim = questions.condition(questions.between(0, 2));
    const int64_t low = questions.between(0, 3);
    Facts facts = knowing(given, {{"T", {low, low + questions.between(0, 2)}}});
    if (claim.is_constant() || !facts.prove(claim)) continue;
    ++proved;
    ASSERT_EQ(brute_force(facts.relied_on() + given + std::vector{!claim},
                          {{0, 6}, {0, 3}, {0, 3}, {-3, 3}, {-3, 3}}),
              std::nullopt)
        << claim.str() << " given " << to_string(given);
  }
  EXPECT_GT(proved, 40);
}

}  // namespace
}  // namespace onnxport
