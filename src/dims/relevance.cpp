#include "dims/relevance.h"

#include "dims/polynomial.h"
#include "dims/search.h"
#include "support/lists.h"

namespace onnxport {
namespace {

/// The positions of the facts that name each symbol.
using Mentions = std::unordered_map<Expr, std::vector<size_t>>;

Mentions mentions_in(const std::vector<Cond>& facts) {
  Mentions mentions(facts.size());
  for (size_t i = 0; i < facts.size(); ++i)
    for (const Expr symbol : facts[i].symbols()) mentions[symbol].push_back(i);
  return mentions;
}

/// `conds`, then the facts that they reach without passing through one that is `left_out`.
std::vector<Cond> reached(std::vector<Cond> conds, const std::vector<Cond>& facts,
                          Mentions mentions, std::vector<bool> left_out) {
  for (size_t next = 0; next < conds.size(); ++next)
    for (const Expr symbol : conds[next].symbols()) {
      const auto entry = mentions.extract(symbol);
      if (entry.empty()) continue;
      for (const size_t i : entry.mapped()) {
        if (!left_out[i]) conds.push_back(facts[i]);
        left_out[i] = true;
      }
    }
  return conds;
}

/// Whether some value of the anonymous `symbol` plainly meets `fact`, whatever the others are.
bool can_meet(Dim symbol, Cond fact) {
  if (fact.kind() == Kind::Or)
    return std::ranges::any_of(fact.args(), [&](Cond way) { return can_meet(symbol, way); });
  const Cond test = fact.kind() == Kind::Not ? fact.arg(0) : fact;
  if (test.kind() != Kind::NonNegative && test.kind() != Kind::Zero) return false;
  Polynomial rest(test.arg(0));
  const auto term = std::ranges::find(rest.terms, symbol, &Term::monomial);
  if (term == rest.terms.end()) return false;
  const int64_t coefficient = term->coefficient;
  rest.terms.erase(term);
  if (contains(rest.expr().symbols(), symbol)) return false;
  if (fact.kind() == Kind::Not) return true;
  if (fact.kind() == Kind::Zero) return symbol.is_variable() && std::abs(coefficient) == 1;
  return symbol.is_variable() || coefficient > 0 || ge(rest.expr(), 0).is_true();
}

const Dims& symbols_that_can_meet(Cond fact) {
  thread_local std::unordered_map<Cond, Dims> known;
  if (const auto found = known.find(fact); found != known.end()) return found->second;
  Dims symbols = fact.symbols();
  std::erase_if(symbols, [&](Dim s) { return !is_unnamed(s) || !can_meet(s, fact); });
  return known[fact] = symbols;
}

}  // namespace

std::vector<Cond> with_related(std::vector<Cond> conds, const std::vector<Cond>& facts) {
  return reached(std::move(conds), facts, mentions_in(facts), std::vector<bool>(facts.size()));
}

std::vector<Cond> for_refuting(Cond cond, const std::vector<Cond>& facts) {
  Mentions mentions = mentions_in(facts);
  // A fact says nothing of the others if a symbol that only it names can always meet it. Later
  // facts build on earlier ones, so one pass from the back peels off whole chains.
  std::vector<bool> is_loose(facts.size());
  for (size_t i = facts.size(); i-- > 0;)
    is_loose[i] = std::ranges::any_of(symbols_that_can_meet(facts[i]), [&](Dim symbol) {
      return !contains(cond.symbols(), symbol) &&
             std::ranges::all_of(mentions[symbol], [&](size_t j) { return j == i || is_loose[j]; });
    });
  return reached({cond}, facts, std::move(mentions), std::move(is_loose));
}

}  // namespace onnxport
