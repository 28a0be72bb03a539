#include <bit>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "dims/node.h"
#include "support/lists.h"

namespace onnxport {
namespace {

size_t mix(size_t seed, size_t value) {
  seed = (seed ^ value) * 0x9e3779b97f4a7c15ULL;
  return seed ^ (seed >> 29);
}

struct NodeHash {
  size_t operator()(const ExprNode& node) const { return node.hash; }
};

struct NodeEqual {
  bool operator()(const ExprNode& a, const ExprNode& b) const {
    return a.kind == b.kind && a.sort == b.sort && a.integer == b.integer && a.name == b.name &&
           std::bit_cast<uint64_t>(a.real) == std::bit_cast<uint64_t>(b.real) && a.args == b.args &&
           a.coefficients == b.coefficients;
  }
};

}  // namespace

Expr intern(ExprNode node) {
  size_t hash = mix(static_cast<size_t>(node.kind) * 4 + static_cast<size_t>(node.sort) + 1, 0);
  hash = mix(mix(hash, node.integer), std::bit_cast<uint64_t>(node.real));
  for (const char letter : node.name) hash = mix(hash, letter);
  for (const Expr arg : node.args) hash = mix(hash, arg.hash());
  for (const int64_t coefficient : node.coefficients) hash = mix(hash, coefficient);
  node.hash = hash;

  // Never freed: expressions are few and small, and Python objects hold them past any export.
  static auto& table = *new std::unordered_set<ExprNode, NodeHash, NodeEqual>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] = table.insert(std::move(node));
  const Expr result(&*entry);
  if (is_new) {
    auto& symbols = const_cast<std::vector<Expr>&>(entry->symbols);  // not part of the key
    if (entry->kind == Kind::Symbol) symbols = {result};
    for (const Expr arg : entry->args)
      for (const Expr symbol : arg.symbols())
        if (!contains(symbols, symbol)) symbols.push_back(symbol);
    std::ranges::sort(symbols, {}, &Expr::name);
  }
  return result;
}

const ExprNode* Expr::intern_integer(int64_t value) {
  constexpr int64_t kLowest = -2, kEnd = 1025;
  static const auto common =
      mapped(iota(kLowest, kEnd), [](int64_t n) { return intern({.integer = n}).node_; });
  return value >= kLowest && value < kEnd ? common[value - kLowest]
                                          : intern({.integer = value}).node_;
}

Expr Expr::real(double value) { return intern({.sort = Sort::Real, .real = value}); }
Expr Expr::boolean(bool value) { return intern({.sort = Sort::Bool, .integer = value ? 1 : 0}); }
Expr Expr::symbol(std::string_view name) {
  return intern({.kind = Kind::Symbol, .name = std::string(name)});
}

Expr Expr::variable(std::string_view name, Sort sort) {
  return intern({.kind = Kind::Symbol, .sort = sort, .integer = 1, .name = std::string(name)});
}

Kind Expr::kind() const { return node_->kind; }
Sort Expr::sort() const { return node_->sort; }
const std::vector<Expr>& Expr::args() const { return node_->args; }
const std::vector<int64_t>& Expr::coefficients() const { return node_->coefficients; }
const std::string& Expr::name() const { return node_->name; }
const std::vector<Expr>& Expr::symbols() const { return node_->symbols; }
int64_t Expr::integer() const { return node_->integer; }
size_t Expr::hash() const { return node_->hash; }
double Expr::number() const {
  return sort() == Sort::Real ? node_->real : static_cast<double>(node_->integer);
}

bool precedes(Expr a, Expr b) {
  if (a == b) return false;
  if (a.symbols() != b.symbols())
    return std::ranges::lexicographical_compare(a.symbols(), b.symbols(), {}, &Expr::name,
                                                &Expr::name);
  return std::pair(a.kind(), a.hash()) < std::pair(b.kind(), b.hash());
}

Expr rebuild(Expr e, const std::vector<Expr>& args) {
  switch (e.kind()) {
    case Kind::Constant:
    case Kind::Symbol: return e;
    case Kind::Sum: {
      Expr total = e.integer();
      for (size_t i = 0; i < args.size(); ++i) total = total + e.coefficients()[i] * args[i];
      return total;
    }
    case Kind::Product: return product(args);
    case Kind::FloorDiv: return floor_div(args[0], args[1]);
    case Kind::Max: return max(args[0], args[1]);
    case Kind::Min: return min(args[0], args[1]);
    case Kind::Select: return select(args[0], args[1], args[2]);
    case Kind::Floor: return floor(args[0]);
    case Kind::ToReal: return to_real(args[0]);
    case Kind::RealAdd:
    case Kind::RealMul:
    case Kind::RealDiv:
    case Kind::RealPow: return real_binary(e.kind(), args[0], args[1]);
    case Kind::RealCall: return call(e.name(), args[0]);
    case Kind::NonNegative: return ge(args[0], 0);
    case Kind::Zero: return eq(args[0], 0);
    case Kind::RealLess: return lt(args[0], args[1]);
    case Kind::RealEqual: return eq(args[0], args[1]);
    case Kind::Not: return !args[0];
    case Kind::And: return all_of(args);
    case Kind::Or: return any_of(args);
  }
  return e;
}

Expr substitute(Expr e, const std::function<Expr(Expr)>& replacement) {
  std::unordered_map<Expr, Expr> known;
  const std::function<Expr(Expr)> visit = [&](Expr part) {
    if (const auto found = known.find(part); found != known.end()) return found->second;
    const Expr result =
        part.kind() == Kind::Symbol ? replacement(part) : rebuild(part, mapped(part.args(), visit));
    return known[part] = result;
  };
  return visit(e);
}

}  // namespace onnxport
