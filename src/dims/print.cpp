// Expressions as Python source.
#include <fmt/format.h>

#include "dims/polynomial.h"
#include "support/lists.h"

namespace onnxport {
namespace {

enum Level : uint8_t { kChoice, kOr, kAnd, kComparison, kSum, kProduct, kPower, kAtom };

struct Text {
  std::string text;
  Level level;
};

Text print(Expr e);

std::string wrap(const Text& printed, int least) {
  return printed.level >= least ? printed.text : "(" + printed.text + ")";
}

std::string print(Expr e, int least) { return wrap(print(e), least); }

Text infix(Expr a, std::string_view symbol, Expr b, Level level) {
  return {fmt::format("{}{}{}", print(a, level), symbol, print(b, level + 1)), level};
}

Text joined(Expr e, std::string_view separator, Level level) {
  return {join(mapped(e.args(), [&](Expr arg) { return print(arg, level + 1); }), separator),
          level};
}

Text function(std::string_view name, Expr e) {
  return {fmt::format("{}({})", name, joined(e, ", ", kChoice).text), kAtom};
}

struct Addend {
  int64_t coefficient;
  Text text;
};

/// Takes each x - c * (x // c) out of `sum`, as the remainder that it is.
std::vector<Addend> take_remainders(Dim& sum) {
  std::vector<Addend> remainders;
  for (const auto& [atom, k] : Polynomial(sum).terms) {
    if (atom.kind() != Kind::FloorDiv || !atom.arg(1).is_constant() ||
        k % atom.arg(1).integer() != 0)
      continue;
    const int64_t times = -k / atom.arg(1).integer();
    const Dim rest = sum - times * (atom.arg(0) - atom.arg(1) * atom);
    if (Polynomial(rest).terms.size() + 1 >= Polynomial(sum).terms.size()) continue;
    remainders.push_back({times, infix(atom.arg(0), " % ", atom.arg(1), kProduct)});
    sum = rest;
  }
  return remainders;
}

std::vector<Addend> addends_of(Dim sum) {
  std::vector<Addend> addends = take_remainders(sum);
  const Polynomial p(sum);
  for (const Term& term : p.terms) addends.push_back({term.coefficient, print(term.monomial)});
  if (p.constant != 0) addends.push_back({p.constant, {"", kAtom}});
  return addends;
}

Text print_sum(std::vector<Addend> addends) {
  if (addends.empty()) return {"0", kAtom};
  if (addends.size() == 1 && addends[0].coefficient == 1 && !addends[0].text.text.empty())
    return addends[0].text;
  const auto positive =
      std::ranges::find_if(addends, [](const Addend& a) { return a.coefficient > 0; });
  if (positive != addends.end()) std::rotate(addends.begin(), positive, positive + 1);
  std::string out;
  for (const auto& [k, text] : addends) {
    const bool leading_minus = out.empty() && k < 0;
    if (!out.empty()) out += k < 0 ? " - " : " + ";
    if (leading_minus) out += "-";
    if (text.text.empty()) {
      out += std::to_string(std::abs(k));
    } else if (std::abs(k) == 1 && !leading_minus) {
      out += wrap(text, kProduct);
    } else {
      const bool divides = text.text.find_first_of("/%") != std::string::npos;
      out += (std::abs(k) == 1 ? "" : fmt::format("{}*", std::abs(k))) +
             wrap(text, divides ? kPower : kProduct);
    }
  }
  return {out, addends.size() == 1 && addends[0].coefficient > 0 ? kProduct : kSum};
}

/// `sum` compared with zero, with the negative terms moved to the other side.
Text print_comparison(Dim sum, std::string_view symbol, std::string_view mirrored) {
  std::vector<Addend> left, right;
  for (const auto& [k, text] : addends_of(sum))
    (k > 0 ? left : right).push_back({std::abs(k), text});
  if (left.empty() || left[0].text.text.empty()) {
    std::swap(left, right);
    symbol = mirrored;
  }
  return {fmt::format("{} {} {}", print_sum(left).text, symbol, print_sum(right).text),
          kComparison};
}

Text print_constant(Expr e) {
  if (e.sort() == Sort::Bool) return {e.is_true() ? "True" : "False", kAtom};
  std::string text =
      e.sort() == Sort::Int ? std::to_string(e.integer()) : fmt::format("{}", e.number());
  if (e.sort() == Sort::Real && text.find_first_of(".en") == std::string::npos) text += ".0";
  return {text, e.number() < 0 ? kSum : kAtom};
}

Text print(Expr e) {
  switch (e.kind()) {
    case Kind::Constant: return print_constant(e);
    case Kind::Symbol: return {e.name(), kAtom};
    case Kind::Sum: return print_sum(addends_of(e));
    case Kind::Product:
    case Kind::RealMul: return joined(e, "*", kProduct);
    case Kind::FloorDiv: return infix(e.arg(0), "//", e.arg(1), kProduct);
    case Kind::Max: return function("max", e);
    case Kind::Min: return function("min", e);
    case Kind::Select:
      return {fmt::format("{} if {} else {}", print(e.arg(1), kOr), print(e.arg(0), kOr),
                          print(e.arg(2), kOr)),
              kChoice};
    case Kind::Floor: return function("floor", e);
    case Kind::ToReal: return print(e.arg(0));
    case Kind::RealAdd: return infix(e.arg(0), " + ", e.arg(1), kSum);
    case Kind::RealDiv: return infix(e.arg(0), "/", e.arg(1), kProduct);
    case Kind::RealPow: return joined(e, "**", kPower);
    case Kind::RealCall: return function(e.name(), e);
    case Kind::NonNegative: return print_comparison(e.arg(0), ">=", "<=");
    case Kind::Zero: return print_comparison(e.arg(0), "==", "==");
    case Kind::RealLess: return joined(e, " < ", kComparison);
    case Kind::RealEqual: return joined(e, " == ", kComparison);
    case Kind::Not:
      if (e.arg(0).kind() == Kind::Zero) return print_comparison(e.arg(0).arg(0), "!=", "!=");
      return joined(e.arg(0), e.arg(0).kind() == Kind::RealLess ? " >= " : " != ", kComparison);
    case Kind::And: return joined(e, " and ", kAnd);
    case Kind::Or: return joined(e, " or ", kOr);
  }
  return {"", kAtom};
}

/// Whether `e`, written out with no sharing, has more than `budget` parts.
bool exceeds(Expr e, int& budget) {
  return --budget < 0 ||
         std::ranges::any_of(e.args(), [&](Expr arg) { return exceeds(arg, budget); });
}

}  // namespace

std::string Expr::str() const {
  // Shared parts make the text exponential in the depth, so a huge expression gets a name.
  int budget = 400;
  if (!exceeds(*this, budget)) return print(*this).text;
  return fmt::format("f{:x}({})", hash(), join(mapped(symbols(), &Expr::name)));
}

std::string to_string(const Dims& dims) { return "[" + join(mapped(dims, &Expr::str)) + "]"; }

}  // namespace onnxport
