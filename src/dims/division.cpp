// Floor division in canonical form. A remainder is written with it: a - b * (a // b).
#include "dims/bounds.h"
#include "dims/node.h"
#include "dims/polynomial.h"
#include "support/diagnostic.h"
#include "support/lists.h"

namespace onnxport {
namespace {

Dim atom(Dim a, Dim b) { return make(Kind::FloorDiv, Sort::Int, {a, b}); }

/// rest // c, where c divides no coefficient and the constant lies in [0, c).
Dim divide_reduced(Polynomial rest, int64_t c) {
  if (rest.terms.empty()) return 0;
  // -x // c == -((x + c - 1) // c)
  if (rest.terms[0].coefficient < 0) return -floor_div(c - 1 - rest.expr(), c);
  // (g*x + k) // (g*c) == (x + k // g) // c
  if (const int64_t g = std::gcd(rest.content(), c); g > 1) {
    for (Term& term : rest.terms) term.coefficient /= g;
    rest.constant /= g;
    return floor_div(rest.expr(), c / g);
  }
  // (x // d + y) // c == (x + d*y) // (d*c)
  for (const auto& [monomial, coefficient] : rest.terms) {
    if (coefficient != 1 || monomial.kind() != Kind::FloorDiv || !monomial.arg(1).is_constant())
      continue;
    const Dim d = monomial.arg(1);
    return floor_div(monomial.arg(0) + d * (rest.expr() - monomial), d * c);
  }
  const Dim result = atom(rest.expr(), c);
  const Interval range = universal_bounds(result);
  return range.is_point() ? Dim(static_cast<int64_t>(range.low)) : result;
}

Dim divide_by_constant(Dim a, int64_t c) {
  if (c == 0) throw Error("division-by-zero", "a size is divided by zero");
  if (c < 0) return floor_div(-a, -Dim(c));
  if (a.is_constant()) return floor_quotient(a.integer(), c);
  // (c*x + y) // c == x + y // c
  const Polynomial all(a);
  Polynomial whole, rest;
  whole.constant = floor_quotient(all.constant, c);
  rest.constant = all.constant - c * whole.constant;
  for (const Term& term : all.terms) {
    if (term.coefficient % c == 0) {
      whole.terms.push_back({term.monomial, term.coefficient / c});
    } else {
      rest.terms.push_back(term);
    }
  }
  return whole.expr() + divide_reduced(rest, c);
}

}  // namespace

Dim floor_div(Dim a, Dim b) {
  if (any_real(a, b)) throw Error("internal", "floor_div needs integers");
  a = to_number(a);
  b = to_number(b);
  if (b.is_constant()) return divide_by_constant(a, b.integer());
  const Polynomial top(a), bottom(b);
  // a // (g*x) == (a / x) // g when x divides a
  const int64_t g = std::gcd(bottom.content(), bottom.constant);
  if (const auto quotient = exact_quotient(a, floor_div(b, g))) return floor_div(*quotient, g);
  const Dims shared = top.common_atoms();
  for (const Dim factor : bottom.common_atoms())
    if (contains(shared, factor)) return floor_div(floor_div(a, factor), floor_div(b, factor));
  return atom(a, b);
}

Dim ceil_div(Dim a, Dim b) { return -floor_div(-a, b); }
Dim floor_mod(Dim a, Dim b) { return a - b * floor_div(a, b); }

}  // namespace onnxport
