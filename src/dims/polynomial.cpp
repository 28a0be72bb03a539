#include "dims/polynomial.h"

#include <cmath>

#include "dims/node.h"
#include "support/diagnostic.h"
#include "support/lists.h"

namespace onnxport {
namespace {

[[noreturn]] void overflow() {
  throw Error("size-overflow", "arithmetic on sizes does not fit in 64 bits")
      .help("use smaller numbers, or make the axis a fixed size");
}

int64_t checked_add(int64_t a, int64_t b) {
  if (__builtin_add_overflow(a, b, &a)) overflow();
  return a;
}

int64_t checked_mul(int64_t a, int64_t b) {
  if (__builtin_mul_overflow(a, b, &a)) overflow();
  return a;
}

Dims atoms_of(Dim monomial) {
  if (monomial.is_constant()) return {};
  return monomial.kind() == Kind::Product ? monomial.args() : Dims{monomial};
}

Dim monomial_of(Dims atoms) {
  if (atoms.size() < 2) return atoms.empty() ? Dim(1) : atoms[0];
  std::ranges::sort(atoms, precedes);
  return make(Kind::Product, Sort::Int, std::move(atoms));
}

/// The terms, with the constant as a multiple of the monomial 1.
std::vector<Term> all_terms(Dim e) {
  Polynomial p(e);
  if (p.constant != 0) p.terms.push_back({1, p.constant});
  return p.terms;
}

Dim plain_sum(Dim a, Dim b) {
  Polynomial sum;
  sum.terms = all_terms(a) + all_terms(b);
  return sum.expr();
}

/// Whether `extra` is n % 2.
bool is_parity_of(Dim extra, Dim n) {
  if (extra.kind() != Kind::Sum || n.is_constant()) return false;
  // Halving adds too, so it is tried only if `extra` has the terms of n and one doubled quotient.
  std::vector<Term> rest = Polynomial(extra).terms;
  for (const Term& term : Polynomial(n).terms)
    if (std::erase(rest, term) == 0) return false;
  return rest.size() == 1 && rest[0].coefficient == -2 &&
         rest[0].monomial.kind() == Kind::FloorDiv && extra == plain_sum(n, -2 * floor_div(n, 2));
}

/// The highest term in graded lexicographic order, which long division needs.
Term leading_term(Dim e) {
  return std::ranges::max(all_terms(e), [](const Term& a, const Term& b) {
    const Dims x = atoms_of(a.monomial), y = atoms_of(b.monomial);
    if (x.size() != y.size()) return x.size() < y.size();
    return std::ranges::lexicographical_compare(y, x, precedes);
  });
}

}  // namespace

Polynomial::Polynomial(Dim e) {
  if (e.kind() != Kind::Sum && !e.is_constant()) {
    terms = {{e, 1}};
    return;
  }
  constant = e.integer();
  for (size_t i = 0; i < e.args().size(); ++i) terms.push_back({e.arg(i), e.coefficients()[i]});
}

Dim Polynomial::expr() const {
  std::vector<Term> sorted = terms;
  std::ranges::sort(sorted, precedes, &Term::monomial);
  ExprNode sum{.kind = Kind::Sum, .integer = constant};
  for (size_t i = 0; i < sorted.size();) {
    const Dim monomial = sorted[i].monomial;
    int64_t coefficient = 0;
    for (; i < sorted.size() && sorted[i].monomial == monomial; ++i)
      coefficient = checked_add(coefficient, sorted[i].coefficient);
    if (monomial.is_constant()) {
      sum.integer = checked_add(sum.integer, coefficient);
    } else if (coefficient != 0) {
      sum.args.push_back(monomial);
      sum.coefficients.push_back(coefficient);
    }
  }
  if (sum.args.empty()) return sum.integer;
  if (sum.integer == 0 && sum.coefficients == Ints{1}) return sum.args[0];
  return intern(std::move(sum));
}

int64_t Polynomial::content() const {
  int64_t divisor = 0;
  for (const Term& term : terms) divisor = std::gcd(divisor, term.coefficient);
  return divisor;
}

Dims Polynomial::common_atoms() const {
  if (constant != 0 || terms.empty()) return {};
  Dims common = atoms_of(terms[0].monomial);
  for (const Term& term : terms) {
    Dims both;
    std::ranges::set_intersection(common, atoms_of(term.monomial), std::back_inserter(both),
                                  precedes);
    common = both;
  }
  return common;
}

Dim Polynomial::multiples_of(Dim atom) const {
  Polynomial multiples;
  for (const Term& term : terms)
    if (contains(atoms_of(term.monomial), atom)) multiples.terms.push_back(term);
  return multiples.expr();
}

std::optional<Dim> exact_root(Dim a) {
  const std::vector<Term> terms = all_terms(a);
  if (terms.size() != 1 || terms[0].coefficient < 0) return std::nullopt;
  const Dims atoms = atoms_of(terms[0].monomial);
  Dim root = static_cast<int64_t>(std::sqrt(terms[0].coefficient));
  for (size_t i = 0; i < atoms.size(); i += 2) root = root * atoms[i];
  return root * root == a ? std::optional(abs(root)) : std::nullopt;
}

std::optional<Dim> exact_quotient(Dim a, Dim b) {
  const Term divisor = leading_term(b);
  const Dims divisor_atoms = atoms_of(divisor.monomial);
  Dim quotient = 0;
  while (a != 0) {
    const Term top = leading_term(a);
    const Dims atoms = atoms_of(top.monomial);
    if (top.coefficient % divisor.coefficient != 0 ||
        !std::ranges::includes(atoms, divisor_atoms, precedes))
      return std::nullopt;
    Dims rest;
    std::ranges::set_difference(atoms, divisor_atoms, std::back_inserter(rest), precedes);
    const Dim step = top.coefficient / divisor.coefficient * monomial_of(rest);
    quotient = quotient + step;
    a = a - step * b;
  }
  return quotient;
}

int64_t floor_quotient(int64_t a, int64_t b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

Expr operator+(Expr a, Expr b) {
  if (any_real(a, b)) return real_binary(Kind::RealAdd, a, b);
  if (a.is_constant() && b.is_constant()) return checked_add(a.integer(), b.integer());
  // Padding to an even size, in the form that stays one division when it is halved again and again.
  if (is_parity_of(b, a)) return 2 * ceil_div(a, 2);
  if (is_parity_of(a, b)) return 2 * ceil_div(b, 2);
  return plain_sum(to_number(a), to_number(b));
}

Expr operator*(Expr a, Expr b) {
  if (any_real(a, b)) return real_binary(Kind::RealMul, a, b);
  if (a.is_constant() && b.is_constant()) return checked_mul(a.integer(), b.integer());
  Polynomial result;
  for (const Term& x : all_terms(to_number(a)))
    for (const Term& y : all_terms(to_number(b)))
      result.terms.push_back({monomial_of(atoms_of(x.monomial) + atoms_of(y.monomial)),
                              checked_mul(x.coefficient, y.coefficient)});
  return result.expr();
}

Expr operator-(Expr a) { return -1 * a; }
Expr operator-(Expr a, Expr b) { return a + -b; }

Dim product(const Dims& dims) {
  return std::accumulate(dims.begin(), dims.end(), Dim(1), std::multiplies<>());
}

}  // namespace onnxport
