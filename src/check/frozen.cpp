// Proving that an axis which a file leaves open can have one size only.
#include "check/nodes.h"
#include "check/open_sizes.h"
#include "onnx/declarations.h"

namespace onnxport::check {
namespace {

using Status = Solution::Status;

/// Each one costs a walk through the graph.
constexpr size_t kMostReported = 16;
constexpr int64_t kHugeSize = int64_t{1} << 30;

bool has_choice(Expr e) {
  return e.kind() == Kind::Select || std::ranges::any_of(e.args(), has_choice);
}

/// The demands that some of `sizes` be large enough, as for a kernel.
std::vector<Cond> lower_limits(const Dims& sizes, const std::vector<Demand>& demands) {
  std::vector<Cond> limits = mapped(demands, &Demand::cond);
  std::erase_if(limits, [&](Cond cond) {
    if (cond.kind() != Kind::NonNegative || cond.symbols().size() != 1 ||
        !contains(sizes, cond.symbols()[0]))
      return true;
    Point huge;
    huge.set(cond.symbols()[0].name(), kHugeSize);
    return !huge.satisfies(cond);
  });
  return limits;
}

/// Whether the demand fixes a number such as `B*S` or `H//16`. Unlike a limit, such a demand holds
/// at no two sizes of which one is twice the other, and unlike a tie of two axes, at no huge size.
bool fixes_a_number(const Demand& demand, const Demands& demands) {
  if (demand.usual.kind() != Kind::Zero || has_choice(demand.usual)) return false;
  const std::vector<Cond> limits = lower_limits(demand.cond.symbols(), demands.all());
  const auto is_impossible = [&](const std::vector<Cond>& conds) {
    return demands.usual_sizes(conds + limits).status == Status::None;
  };
  const auto is_bounded = [&](Dim size) {
    return is_impossible({demand.cond, ge(size, kHugeSize)});
  };
  const Cond doubled = substitute(demand.usual, [](Dim size) { return 2 * size; });
  return std::ranges::all_of(demand.cond.symbols(), is_bounded) &&
         is_impossible({demand.usual, doubled});
}

/// For each demand, what it fixes, by itself or with those before it; true if nothing.
std::vector<Cond> fixed_by_each(const Demands& demands) {
  const std::vector<Demand>& all = demands.all();
  std::vector<Cond> fixed(all.size(), Expr::boolean(true));
  const Cond everything = all_of(mapped(all, &Demand::cond));
  for (const Dim size : demands.can_be_met() ? everything.symbols() : Dims()) {
    const Cond stays = eq(size, demands.known().point().value(size));
    const auto can_vary = [&](int64_t last) {
      return demands.find(!stays, last + 1).status != Status::None;
    };
    if (!demands.known().point_is_legal() || can_vary(std::ssize(all) - 1)) continue;
    const Ints places = iota(0, std::ssize(all));
    Cond& cond = fixed[*std::partition_point(places.begin(), places.end() - 1, can_vary)];
    cond = cond & stays;
  }
  for (size_t i = 0; i < all.size(); ++i)
    if (fixed[i].is_true() && fixes_a_number(all[i], demands)) fixed[i] = all[i].usual;
  if (!demands.can_be_met()) fixed.back() = Expr::boolean(false);
  return fixed;
}

/// A node that fixes sizes.
struct Freeze {
  size_t place;  // of its first such demand
  Cond only_where;
  bool broadcasts = false;
};

/// What later nodes demand of a size that is fixed already has the same cause, and is left out.
std::vector<Freeze> freezes_in(const Demands& demands) {
  const std::vector<Demand>& all = demands.all();
  const std::vector<Cond> fixed = fixed_by_each(demands);
  std::vector<Freeze> freezes;
  Dims taken;
  for (size_t i = 0; i < all.size(); ++i) {
    if (fixed[i].is_true()) continue;
    const Dims sizes = all[i].cond.symbols() + fixed[i].symbols();
    const bool follows = std::ranges::any_of(sizes, [&](Dim s) { return contains(taken, s); });
    taken = taken + sizes;
    if (freezes.empty() || all[freezes.back().place].node != all[i].node) {
      if (follows) continue;
      freezes.push_back({i, Expr::boolean(true)});
    }
    freezes.back().only_where = freezes.back().only_where & fixed[i];
    freezes.back().broadcasts |= fixed[i] == all[i].usual && all[i].usual != all[i].cond;
  }
  return freezes;
}

/// Sizes that fail a demand. If they can, they pass those before it, and keep to the labels.
std::optional<Point> failing_sizes(const Demands& demands, size_t place, const OpenAxes& axes) {
  std::vector<Cond> ties;
  std::map<std::string, Dim> labelled;
  for (const OpenAxis& open : axes)
    if (!open.label.empty())
      ties.push_back(eq(open.size, labelled.emplace(open.label, open.size).first->second));
  std::erase_if(ties, std::mem_fn(&Expr::is_true));
  const std::vector<Cond> fails = {!demands.all()[place].cond};
  const auto earlier = mapped(part(demands.all(), 0, static_cast<int64_t>(place)), &Demand::cond);
  for (const std::vector<Cond>& conds : {fails + ties + earlier, fails + earlier, fails})
    if (Solution found = demands.usual_sizes(conds); found.status == Status::Found)
      return std::move(found.point);
  return std::nullopt;
}

Error frozen(const Freeze& freeze, const Demand& demand, const OpenAxes& axes) {
  const Value& input = *std::ranges::find_if(axes, [&](const OpenAxis& open) {
                          return contains(demand.usual.symbols(), open.size) ||
                                 contains(demand.cond.symbols(), open.size) ||
                                 demand.cond.is_constant();
                        })->input;
  const std::string verdict = freeze.only_where.is_false()
                                  ? "fails at every size above 0 that gets to it"
                                  : fmt::format("runs only where `{}`", freeze.only_where.str());
  Error error("frozen-size", "`{}` is declared as {}, but {} {}", input.name,
              shown_type(*input.declared).str(), demand.node->label(), verdict);
  if (freeze.broadcasts) error.note("a size of 1 passes too, but only by being broadcast");
  return error.help("export the model again with `onnxport export`, or declare the size as fixed");
}

/// The shapes of the inputs that have an open axis, once those are fixed.
InputShapes shapes_of(const OpenAxes& axes) {
  InputShapes shapes;
  for (const OpenAxis& open : axes)
    if (shapes.empty() || shapes.back().first != open.input->name)
      shapes.emplace_back(open.input->name, Point().integers(open.input->type.shape));
  return shapes;
}

std::string text_of(const InputShapes& shapes) {
  constexpr int64_t kMostShown = 4;
  const auto texts = mapped(part(shapes, 0, kMostShown), [](const auto& entry) {
    return fmt::format("`{}` is {}", entry.first,
                       to_string({entry.second.begin(), entry.second.end()}));
  });
  return join(texts) + (texts.size() < shapes.size() ? ", ..." : "");
}

/// Labels do not prove that two axes are equal, so here each axis has a size of its own.
SizeFindings prove_freezes(Model& model, const Interrupt& interrupt) {
  const OpenAxes axes = open_axes(model.graph, false);
  const Demands demands(model, axes, interrupt);
  SizeFindings found;
  for (const Freeze& freeze : freezes_in(demands)) {
    if (found.size() == kMostReported) break;
    const std::optional<Point> sizes = failing_sizes(demands, freeze.place, axes);
    if (!sizes) continue;
    // The rules run once more on plain numbers, which leaves no room for a slip in the reasoning.
    const Demands trial(model, axes, interrupt, &*sizes);
    if (!trial.failure()) continue;
    const Demand& demand = demands.all()[freeze.place];
    const InputShapes shapes = shapes_of(axes);
    Error error = frozen(freeze, demand, axes);
    std::vector<std::string> notes = {"the file fails where " + text_of(shapes)};
    if (trial.failure()->node == demand.node)
      notes.push_back("the node then reads " + trial.failure()->operands);
    error.diagnostic.notes = notes + error.diagnostic.notes;
    found.push_back({.finding = {error, demand.node}, .fails_at = shapes});
  }
  return found;
}

}  // namespace

SizeFindings check_open_sizes(Model& model, const Interrupt& interrupt) {
  const OpenAxes axes = open_axes(model.graph, true);
  if (axes.empty()) return {};
  SizeFindings warnings;
  {
    // Few symbols make for quick proofs, and what they leave free is free without the labels too.
    const Demands demands(model, axes, interrupt);
    if (demands.can_be_met()) warnings = find_cuts(model.graph, axes, demands);
    if (freezes_in(demands).empty()) return warnings;
  }
  return prove_freezes(model, interrupt) + warnings;
}

}  // namespace onnxport::check
