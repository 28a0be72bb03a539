// The two searches behind `solve`, and what they share. Private to this layer.
#pragma once

#include <algorithm>

#include "dims/solver.h"

namespace onnxport {

inline bool is_unnamed(Expr symbol) { return symbol.name().starts_with('?'); }
inline bool has_unnamed_symbol(Expr e) { return std::ranges::any_of(e.symbols(), is_unnamed); }
inline bool has_real_symbol(Expr e) {
  return std::ranges::any_of(e.symbols(), [](Expr symbol) { return symbol.sort() == Sort::Real; });
}

/// The values of an integer symbol that a search covers. An anonymous size may be 0.
Range searched_range(Dim symbol, const Ranges& ranges);

/// Without the values that it has cached, which may be many.
Point sizes_of(const Point& point);

/// Drops each box in which interval arithmetic shows a condition false. It copes with any
/// arithmetic, but only with few symbols.
Solution solve_by_boxes(const std::vector<Cond>& conds, const Ranges& ranges, const Point& near,
                        int budget);

/// Reasons about linear relations between any number of symbols, for about a millisecond at most.
Solution solve_by_relations(const std::vector<Cond>& conds, const Ranges& ranges,
                            const Point& near);

}  // namespace onnxport
