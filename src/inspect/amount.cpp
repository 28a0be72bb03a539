#include "inspect/amount.h"

#include <fmt/format.h>

#include <cmath>

#include "support/diagnostic.h"
#include "support/lists.h"

namespace onnxport::inspect {
namespace {

/// Takes `length` apart, as far as it is a product.
void factorise(Dim length, Dims& factors, double& coefficient) {
  if (length.is_constant()) {
    coefficient *= length.number();
  } else if (length.kind() == Kind::Product) {
    factors = factors + length.args();
  } else if (length.kind() == Kind::Sum && length.args().size() == 1 && length.integer() == 0 &&
             length.coefficients()[0] > 0) {
    coefficient *= static_cast<double>(length.coefficients()[0]);
    factorise(length.arg(0), factors, coefficient);
  } else {
    factors.push_back(length);
  }
}

std::string factor_text(Dim factor) {
  const bool is_atom =
      factor.kind() == Kind::Symbol || factor.kind() == Kind::Max || factor.kind() == Kind::Min;
  return is_atom ? factor.str() : "(" + factor.str() + ")";
}

std::string in_full(double number) {
  return number == std::floor(number) ? fmt::format("{:.0f}", number) : fmt::format("{}", number);
}

std::string in_three_digits(double number) {
  const std::string text = fmt::format("{:.3g}", number);
  const size_t e = text.find('e');
  if (e == std::string::npos) return text;
  return fmt::format("{}e{}", text.substr(0, e), std::stoi(text.substr(e + 1)));
}

}  // namespace

double value_of(Dim size, const SizeOf& size_of) {
  try {
    return substitute(size, [&](Expr symbol) { return Expr(size_of(symbol)); }).number();
  } catch (const Error&) {
    return 0;
  }
}

bool Amount::InOrder::operator()(const Dims& a, const Dims& b) const {
  return a.size() != b.size() ? a.size() > b.size()
                              : std::ranges::lexicographical_compare(a, b, precedes);
}

Amount::Amount(double coefficient, const Dims& lengths) {
  Dims factors;
  for (const Dim length : lengths) factorise(length, factors, coefficient);
  add_term(std::move(factors), coefficient);
}

void Amount::add_term(Dims factors, double coefficient) {
  std::ranges::sort(factors, precedes);
  const auto entry = terms_.try_emplace(std::move(factors), 0).first;
  entry->second += coefficient;
  if (entry->second == 0) terms_.erase(entry);
}

Amount& Amount::add(const Amount& other, double times) {
  for (const auto& [factors, coefficient] : other.terms_) add_term(factors, times * coefficient);
  return *this;
}

Amount operator*(const Amount& a, const Amount& b) {
  Amount result;
  for (const auto& [left, j] : a.terms_)
    for (const auto& [right, k] : b.terms_) result.add_term(left + right, j * k);
  return result;
}

bool Amount::is_constant() const { return terms_.empty() || terms_.begin()->first.empty(); }

bool Amount::covers(const Amount& other) const {
  return std::ranges::all_of(other.terms_, [&](const auto& term) {
    const auto found = terms_.find(term.first);
    return found != terms_.end() && found->second >= term.second;
  });
}

Dims Amount::symbols() const {
  Dims all;
  for (const auto& [factors, coefficient] : terms_)
    for (const Dim factor : factors)
      for (const Dim symbol : factor.symbols())
        if (!contains(all, symbol)) all.push_back(symbol);
  return all;
}

double Amount::at(const SizeOf& size_of) const {
  double total = 0;
  for (const auto& [factors, coefficient] : terms_) {
    double term = coefficient;
    for (const Dim factor : factors) term *= value_of(factor, size_of);
    total += term;
  }
  return total;
}

Amount Amount::leading_terms() const {
  Amount leading = *this;
  std::erase_if(leading.terms_,
                [&](const auto& term) { return term.first.size() < terms_.begin()->first.size(); });
  return leading;
}

std::optional<Amount> Amount::divided_by(const Amount& divisor) const {
  if (divisor.terms_.size() != 1) return std::nullopt;
  const auto& [below, k] = *divisor.terms_.begin();
  Amount quotient;
  for (const auto& [above, j] : terms_) {
    if (!std::ranges::includes(above, below, precedes)) return std::nullopt;
    Dims rest;
    std::ranges::set_difference(above, below, std::back_inserter(rest), precedes);
    quotient.add_term(rest, j / k);
  }
  return quotient;
}

Amount Amount::growth_of(Expr length) {
  const std::vector<Expr>& args = length.args();
  switch (length.kind()) {
    case Kind::Sum: {
      Amount sum(static_cast<double>(length.integer()), {});
      for (size_t i = 0; i < args.size(); ++i)
        sum.add(growth_of(args[i]), static_cast<double>(length.coefficients()[i]));
      return sum.leading_terms();
    }
    case Kind::Product:
    case Kind::RealMul: {
      Amount result(1, {});
      for (const Expr arg : args) result = result * growth_of(arg);
      return result;
    }
    case Kind::FloorDiv:
    case Kind::RealDiv:
      return growth_of(args[0]).divided_by(growth_of(args[1])).value_or(Amount(1, {length}));
    case Kind::RealAdd: return (growth_of(args[0]) + growth_of(args[1])).leading_terms();
    case Kind::RealCall:
      if (length.name() != "float32") break;
      [[fallthrough]];
    case Kind::Floor:
    case Kind::ToReal: return growth_of(args[0]);
    case Kind::Select: return growth_of(args[value_of(args[0], typical_size) != 0 ? 1 : 2]);
    case Kind::Max:
    case Kind::Min:
      if (args[0].is_constant() == args[1].is_constant()) break;
      return growth_of(args[args[0].is_constant() == (length.kind() == Kind::Max) ? 1 : 0]);
    default: break;
  }
  return {1, {length}};
}

Amount Amount::rough() const {
  Amount total;
  for (const auto& [factors, coefficient] : terms_) {
    Amount term(coefficient, {});
    for (const Dim factor : factors) term = term * growth_of(factor);
    total += term;
  }
  return total;
}

std::string Amount::written(std::string (*number)(double)) const {
  std::vector<std::string> addends;
  for (const auto& [factors, coefficient] : terms_) {
    std::vector<std::string> words = mapped(factors, factor_text);
    if (coefficient != 1 || words.empty()) words.insert(words.begin(), number(coefficient));
    addends.push_back(join(words, "*"));
  }
  return addends.empty() ? "0" : join(addends, " + ");
}

std::string Amount::str() const { return written(in_full); }
std::string Amount::rounded_str() const { return written(in_three_digits); }

}  // namespace onnxport::inspect
