#include "dims/point.h"

#include <bit>

#include "support/diagnostic.h"
#include "support/lists.h"

namespace onnxport {

namespace {

/// For anonymous sizes, which are too many to list. It is neither of the special sizes, 0 and 1.
constexpr int64_t kTypicalSize = 24;

}  // namespace

std::string Range::str() const {
  return high == kUnbounded ? fmt::format("{}..", low) : fmt::format("{}..{}", low, high);
}

void Point::set(const std::string& name, int64_t value) {
  sizes_[name] = value;
  known_.clear();
}

void Point::assign(Expr symbol, Expr constant) {
  set(symbol.name(),
      symbol.sort() == Sort::Real ? std::bit_cast<int64_t>(constant.number()) : constant.integer());
}

Expr Point::value(Expr e) const {
  if (e.is_constant()) return e;
  if (const auto found = known_.find(e); found != known_.end()) return found->second;
  const auto holds = [&](Cond cond) { return satisfies(cond); };
  const auto compute = [&]() -> Expr {
    switch (e.kind()) {
      case Kind::Symbol: {
        const auto size = sizes_.find(e.name());
        if (e.sort() == Sort::Real)
          return Expr::real(size != sizes_.end() ? std::bit_cast<double>(size->second) : 1);
        if (size != sizes_.end()) return size->second;
        if (e.name().starts_with('?')) return kTypicalSize;
        throw Error("stale-size", "the size `{}` comes from another export", e.name())
            .help("clear the cache that holds it");
      }
      // These are lazy, because the side not taken may have no value.
      case Kind::Select: return value(e.arg(holds(e.arg(0)) ? 1 : 2));
      case Kind::And: return Expr::boolean(std::ranges::all_of(e.args(), holds));
      case Kind::Or: return Expr::boolean(std::ranges::any_of(e.args(), holds));
      default: return rebuild(e, mapped(e.args(), [&](Expr arg) { return value(arg); }));
    }
  };
  const Expr result = compute();
  known_.emplace(e, result);
  return result;
}

std::vector<int64_t> Point::integers(const Dims& dims) const {
  return mapped(dims, [&](Dim dim) { return integer(dim); });
}

bool Point::satisfies(Cond cond) const {
  try {
    return value(cond).is_true();
  } catch (const Error& error) {
    if (error.diagnostic.code == "stale-size") throw;
    return false;
  }
}

std::string Point::str() const {
  std::vector<std::string> texts;
  for (const auto& [name, size] : sizes_)
    if (!name.starts_with('?')) texts.push_back(fmt::format("{}={}", name, size));
  return join(texts, " ");
}

}  // namespace onnxport
