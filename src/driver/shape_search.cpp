#include "driver/shape_search.h"

#include <regex>

#include "dims/parse.h"
#include "driver/port_names.h"
#include "driver/shape_tightening.h"

namespace onnxport {
namespace {

using Asked = AxisRequest::Kind;

/// With more sizes than this, as in a cache, tensors of one shape are taken to vary together.
constexpr size_t kMostSeparateSizes = 24;
constexpr int kMostRefusals = 16;
constexpr int kMostRounds = 3;
constexpr size_t kMostNotes = 12;

/// Ties the sizes among `symbols` that may be one and pass `test`.
bool tie_all(ShapeDraft& draft, const Dims& symbols, const std::function<bool(Dim, Dim)>& test) {
  Dims kept;
  for (const Dim symbol : symbols) {
    const auto first = std::ranges::find_if(
        kept, [&](Dim other) { return draft.may_be_one(symbol, other) && test(symbol, other); });
    if (first == kept.end())
      kept.push_back(symbol);
    else
      draft.replace(symbol, *first);
  }
  return kept.size() < symbols.size();
}

bool names(const Diagnostic& refusal, Dim symbol) {
  return refusal.help.find("`" + symbol.name() + "`") != std::string::npos;
}

/// The sizes that the advice of a refusal names, or else all.
Dims suspects_of(const Diagnostic& refusal, const ShapeDraft& draft) {
  Dims open = draft.symbols();
  std::erase_if(open, [&](Dim symbol) { return draft[symbol].is_held; });
  Dims named = open;
  std::erase_if(named, [&](Dim symbol) { return !names(refusal, symbol); });
  return named.empty() ? open : named;
}

/// Whether the model appends to this axis of an input and returns the result, as with a cache.
bool grows(const Graph& graph, size_t input, size_t axis) {
  const TensorType& type = graph.inputs[input]->type;
  bool found = false;
  for_each_node(graph, [&](const Node& node) {
    if (node.op != "Concat" || node.inputs[0]->type != type) return;
    const TensorType& longer = node.outputs[0]->type;
    found |= longer.shape[axis] != type.shape[axis] &&
             contains(mapped(graph.outputs, &Value::type), longer);
  });
  return found;
}

class Search {
 public:
  Search(ShapeDraft draft, const Capturing& capture)
      : draft_(std::move(draft)), capture_(capture) {}

  Captured run(Source& source, bool shows_strings) {
    if (draft_.sizes().size() > kMostSeparateSizes) {
      tie_all(draft_, draft_.symbols(),
              [&](Dim a, Dim b) { return draft_.have_like_tensors(a, b); });
      draft_.rename();
    }
    Captured captured = capture_giving_way();
    for (int round = 0; round < kMostRounds; ++round) {
      const bool has_fixed = fix_held_sizes();
      if (!tighten(draft_, captured, round == 0 ? &source : nullptr, notes_) && !has_fixed) break;
      draft_.rename();
      captured = {};  // it may hold folded weights
      captured = capture_giving_way();
    }
    fix_held_sizes();
    allow_empty_caches(captured);
    if (draft_.restrict_to_given_ranges()) captured = capture();
    captured.capture.notes = captured.capture.notes + notes(shows_strings);
    return captured;
  }

 private:
  Captured capture() const { return capture_(draft_.shapes(), draft_.ranges()); }

  /// After each refusal it asks for less: for tied sizes, a narrower range, or a fixed size.
  Captured capture_giving_way() {
    try {
      return capture();
    } catch (Error& error) {
      const Diagnostic& refusal = error.diagnostic;
      if (refusal.fault == Fault::Usage || refusal.code == "model-raised" ||
          ++refusals_ > kMostRefusals)
        throw;
      Dims suspects = suspects_of(refusal, draft_);
      const auto is_likely = [&](Dim a, Dim b) {
        return !draft_[a].is_ours() || draft_[a].axis == draft_[b].axis;
      };
      if (tie_all(draft_, suspects, is_likely) || narrow(refusal)) return capture_giving_way();
      const Dims all = suspects;
      std::erase_if(suspects, [&](Dim symbol) { return draft_[symbol].kind != Asked::MayVary; });
      if (!suspects.empty()) return capture_holding_some(suspects, refusal);
      if (!all.empty() && names(refusal, all[0])) error.help(advice_for(all));
      throw;
    }
  }

  /// For a user who wrote no shapes.
  std::string advice_for(const Dims& symbols) const {
    const bool has_one =
        std::ranges::any_of(symbols, [&](Dim symbol) { return draft_.value_of(symbol) == 1; });
    return fmt::format("do not make {} dynamic{}",
                       join(mapped(symbols, [&](Dim s) { return draft_.place_of(s); }), " and "),
                       has_one ? ", or give an example in which it is more than 1" : "");
  }

  /// Follows the advice of `Recorder::advice_for`.
  bool narrow(const Diagnostic& refusal) {
    static const std::regex advice(R"(range of `(\w+)` to (\d+\.\.\d*))");
    std::smatch match;
    if (!std::regex_search(refusal.help, match, advice) || !draft_.sizes().contains(match[1]))
      return false;
    const Dim symbol = Expr::symbol(match.str(1));
    ShapeDraft::Size& size = draft_[symbol];
    const Range range = parse_range(match.str(2));
    const auto is_inside = [&](int64_t n) { return range.low <= n && n <= range.high; };
    if (size.lengths.size() > 1 && !std::ranges::all_of(size.lengths, is_inside)) return false;
    size.range = range;
    notes_.push_back(with_line(
        fmt::format("{}{} is limited to {}: {}", size.kind == Asked::MayVary ? "" : kWarning,
                    draft_.place_of(symbol), range.str(), refusal.message),
        refusal.where));
    return true;
  }

  /// Holds all the suspects, and then lets go of each that the model can do without.
  Captured capture_holding_some(const Dims& suspects, const Diagnostic& refusal) {
    for (const Dim symbol : suspects) draft_[symbol].is_held = true;
    Captured captured = capture_giving_way();
    for (const Dim symbol : suspects) {
      Diagnostic reason = refusal;
      if (suspects.size() > 1) {
        draft_[symbol].is_held = false;
        try {
          captured = capture();
          continue;
        } catch (const Error& error) {
          reason = error.diagnostic;
        }
        draft_[symbol].is_held = true;
      }
      notes_.push_back(with_line(fmt::format("{} stays {}: {}", draft_.place_of(symbol),
                                             draft_[symbol].lengths[0], reason.message),
                                 reason.where));
    }
    return captured;
  }

  /// Other axes start at 1, which gives simpler graphs.
  void allow_empty_caches(Captured& captured) {
    const ShapeDraft before = draft_;
    bool has_some = false;
    for (auto& [name, size] : draft_.sizes())
      if (size.may_be_empty && size.range.low == 1 &&
          grows(captured.capture.model->graph, size.input, size.axis)) {
        size.range.low = 0;
        has_some = true;
      }
    try {
      if (has_some) captured = capture();
    } catch (const Error&) {
      draft_ = before;
    }
  }

  bool fix_held_sizes() {
    const size_t before = draft_.sizes().size();
    for (const Dim symbol : draft_.symbols())
      if (draft_[symbol].is_held) draft_.replace(symbol, draft_.value_of(symbol));
    return draft_.sizes().size() < before;
  }

  std::vector<std::string> notes(bool shows_strings) const {
    std::vector<std::string> notes = notes_;
    std::ranges::sort(notes, {}, [](const std::string& note) {
      return std::pair(!note.starts_with(kWarning), note);
    });
    if (notes.size() > kMostNotes)
      notes = part(notes, 0, kMostNotes - 1) +
              std::vector{fmt::format("and {} more", notes.size() - kMostNotes + 1)};
    std::map<std::string, Dim> first_with;
    for (const Dim symbol : draft_.symbols())
      if (const std::string& label = draft_[symbol].label;
          !label.empty() && !first_with.try_emplace(label, symbol).second)
        notes.push_back(fmt::format("{} is called `{}`, as it need not equal {}",
                                    draft_.place_of(symbol), symbol.name(),
                                    draft_.place_of(first_with.at(label))));
    return shows_strings ? notes + draft_.to_keep() : notes;
  }

  ShapeDraft draft_;
  const Capturing& capture_;
  std::vector<std::string> notes_;
  int refusals_ = 0;
};

}  // namespace

Captured search_shapes(ShapeDraft draft, const Capturing& capture, Source& source,
                       bool shows_strings) {
  return Search(std::move(draft), capture).run(source, shows_strings);
}

}  // namespace onnxport
