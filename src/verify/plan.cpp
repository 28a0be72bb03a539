#include "verify/plan.h"

namespace onnxport {
namespace {

/// A trial may compute this many times the elements of the example, or the fixed number if more.
constexpr double kMostGrowth = 4;
constexpr double kAlwaysAffordable = 3e8;
constexpr int64_t kSeveralPasses = 3;

class Planner {
 public:
  Planner(const Capture& capture, const Signature& signature, std::vector<Point> tried)
      : capture_(capture),
        signature_(signature),
        tried_(std::move(tried)),
        budget_(std::max(kMostGrowth * cost(signature.example), kAlwaysAffordable)) {}

  std::vector<Trial> plan() && {
    add_near("low corner", each_size([](int64_t) { return 1; }));
    add_near("empty axes", each_size([](int64_t) { return 0; }));
    const Point odd = odd_sizes();
    add_near("odd sizes", odd);
    add_larger_sizes();
    for (const Branch& branch : capture_.branches)
      if (!is_anonymous(branch.cond))
        for (const Cond side : {branch.cond, !branch.cond}) add_side(branch, side, odd, "branch");
    for (const auto& [passes, where, reached_when] : capture_.loops)
      if (!is_anonymous(passes))
        for (const Cond some : {le(passes, 0), eq(passes, 1), ge(passes, kSeveralPasses)})
          add_side({some, where, reached_when}, some, odd, "loop");
    return std::move(trials_);
  }

 private:
  /// The example with `change` applied to each size, as far as its range allows.
  Point each_size(const std::function<int64_t(int64_t)>& change) const {
    Point point;
    for (const auto& [name, range] : signature_.ranges)
      point.set(name,
                std::clamp(change(signature_.example.sizes().at(name)), range.low, range.high));
    return point;
  }

  /// Distinct, so that swapped axes show, and mostly below the example, so that they are cheap.
  Point odd_sizes() const {
    Ints taken;
    return each_size([&](int64_t size) {
      int64_t odd = std::max<int64_t>(3, (size * 2 / 3) | 1);
      while (odd == size || contains(taken, odd)) odd += 2;
      return taken.emplace_back(odd);
    });
  }

  void add_larger_sizes() {
    Ints taken;
    const Point larger = each_size([&](int64_t size) {
      size += size / 8 + 1;
      while (contains(taken, size)) ++size;
      return taken.emplace_back(size);
    });
    if (cost(larger) <= budget_) return add_near("larger sizes", larger);
    for (const auto& [name, size] : larger.sizes()) {
      Point point = signature_.example;
      point.set(name, size);
      add_near("larger " + name, point);
    }
  }

  void add_side(const Branch& branch, Cond side, const Point& near, std::string_view kind) {
    std::vector<Cond> way = branch.reached_when;
    std::erase_if(way, is_anonymous);
    const Cond reached = all_of(way) & side;
    if (contains(sides_, reached)) return;
    sides_.push_back(reached);
    if (std::ranges::any_of(tried_, [&](const Point& point) { return point.satisfies(reached); }))
      return;
    const std::string purpose = fmt::format("{} at {}", kind, branch.where.brief());
    if (branch_trials_ == kMostBranchTrials) {
      trials_.push_back(
          {purpose, {}, fmt::format("only {} branch trials are run", kMostBranchTrials)});
    } else if (add(purpose, find(reached, near))) {
      ++branch_trials_;
    }
  }

  /// Where `near` breaks a requirement, the nearest legal sizes are often the example's own, so
  /// those on the same side of the example come first.
  void add_near(const std::string& purpose, const Point& near) {
    Cond away = Expr::boolean(true);
    Solution best = find(away, near);
    for (const auto& [name, wanted] : near.sizes()) {
      const Dim size = Expr::symbol(name);
      const int64_t seen = signature_.example.integer(size);
      if (wanted == seen || best.status != Solution::Status::Found) continue;
      const Cond further = away & (wanted < seen ? lt(size, seen) : gt(size, seen));
      const Solution found = find(further, near);
      if (found.status != Solution::Status::Found) continue;
      away = further;
      best = found;
    }
    add(purpose, best);
  }

  Solution find(Cond cond, const Point& near) const {
    for (const Port& port : signature_.inputs)
      for (const Dim dim : port.type.shape) cond = cond & ge(dim, 0);
    return capture_.facts->find(cond, near);
  }

  /// Whether that gave a new trial to run.
  bool add(const std::string& purpose, const Solution& found) {
    if (found.status == Solution::Status::None || contains(tried_, found.point)) return false;
    Trial& trial = trials_.emplace_back(Trial{purpose, found.point});
    if (found.status == Solution::Status::Unknown) {
      trial.skipped = "no such sizes were found";
    } else if (cost(found.point) > budget_) {
      trial.skipped = "too large to run quickly; give an example of that size to verify it";
    } else {
      tried_.push_back(found.point);
    }
    return trial.skipped.empty();
  }

  /// The number of elements that the graph takes and computes.
  double cost(const Point& point) const {
    double total = 0;
    const auto count = [&](const Value* value) {
      double elements = 1;
      // An axis in a branch that is not taken may have no value.
      for (const Dim dim : value->type.shape)
        if (is_known_at(dim, point) && point.satisfies(ge(dim, 1)))
          elements *= point.value(dim).number();
      total += elements;
    };
    std::ranges::for_each(capture_.model->graph.inputs, count);
    for_each_node(capture_.model->graph,
                  [&](Node& node) { std::ranges::for_each(node.outputs, count); });
    return total;
  }

  const Capture& capture_;
  const Signature& signature_;
  std::vector<Point> tried_;
  double budget_;
  std::vector<Cond> sides_;
  int branch_trials_ = 0;
  std::vector<Trial> trials_;
};

}  // namespace

bool is_known_at(Expr e, const Point& point) {
  return std::ranges::all_of(e.symbols(),
                             [&](Dim symbol) { return point.sizes().contains(symbol.name()); });
}

std::vector<Trial> plan_trials(const Capture& capture, const Signature& signature,
                               const std::vector<Point>& tried) {
  return Planner(capture, signature, tried).plan();
}

}  // namespace onnxport
