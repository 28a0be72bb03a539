#include "driver/shape_tightening.h"

#include "driver/legal_sizes.h"
#include "driver/port_names.h"
#include "verify/inputs.h"

namespace onnxport {
namespace {

using Asked = AxisRequest::Kind;

constexpr int kMostRuns = 12;

class Tightening {
 public:
  Tightening(ShapeDraft& draft, const Captured& captured, Source* source,
             std::vector<std::string>& notes)
      : draft_(draft), captured_(captured), source_(source), notes_(notes), legal_(captured) {}

  bool run() {
    for (const auto settle :
         {&Tightening::fix_if_pinned, &Tightening::tie_if_equal, &Tightening::relate,
          &Tightening::tie_if_bound, &Tightening::fix_if_boxed_in, &Tightening::restrict}) {
      // From the back, so that a size is written in terms of earlier ones.
      const Dims symbols = draft_.symbols();
      for (auto symbol = symbols.rbegin(); symbol != symbols.rend(); ++symbol)
        (this->*settle)(*symbol);
    }
    return changed_;
  }

 private:
  int64_t length(Dim symbol) const { return legal_.example().integer(symbol); }

  void replace(Dim symbol, Dim value) {
    draft_.replace(symbol, value);
    legal_.replace(symbol, value);
    changed_ = true;
  }

  void note(Dim symbol, const std::string& what, std::string_view kind = "") {
    const std::string line = with_line(fmt::format("{}{} {}", kind, draft_.place_of(symbol), what),
                                       legal_.reason_for(symbol));
    if (!contains(notes_, line)) notes_.push_back(line);
  }

  void fix(Dim symbol) {
    note(symbol, fmt::format("must be {}", length(symbol)));
    replace(symbol, length(symbol));
  }

  void fix_if_pinned(Dim symbol) {
    if (draft_[symbol].kind != Asked::MayVary) {
      if (legal_.always_as_seen(eq(symbol, length(symbol))))
        note(symbol, fmt::format("is dynamic, but the model takes only {}", length(symbol)),
             kWarning);
      return;
    }
    const auto is_broadcast_to = [&](Dim other) {
      return length(symbol) == 1 && length(other) != 1 && legal_.always(eq(symbol, other));
    };
    if (legal_.always(eq(symbol, legal_.typical().integer(symbol))) ||
        std::ranges::any_of(legal_.symbols(), is_broadcast_to))
      fix(symbol);
  }

  void tie(Dim symbol, const std::function<bool(Dim)>& is_tied_to) {
    for (const Dim other : draft_.symbols()) {
      if (other == symbol) return;
      if (draft_.may_be_one(symbol, other) && is_tied_to(other)) return replace(symbol, other);
    }
  }

  void tie_if_equal(Dim symbol) {
    tie(symbol, [&](Dim other) { return legal_.always_as_seen(eq(symbol, other)); });
  }

  /// As for the levels of a pyramid, or a mask that covers the past and the new tokens.
  void relate(Dim symbol) {
    if (!draft_[symbol].is_ours() || !legal_.is_constrained(symbol)) return;
    Dims others = legal_.symbols(), formulas;
    std::erase(others, symbol);
    for (size_t i = 0; i < others.size(); ++i) {
      const int64_t own = length(symbol), other = length(others[i]);
      if (other > 0 && own >= other && own % other == 0)
        formulas.push_back(own / other * others[i]);
      if (own > other) formulas.push_back(others[i] + (own - other));
      for (size_t k = 0; k < i; ++k)
        if (own == other + length(others[k])) formulas.push_back(others[i] + others[k]);
    }
    for (const Dim formula : formulas)
      if (legal_.always_as_seen(eq(symbol, formula))) return replace(symbol, formula);
  }

  /// Some ties hold only near the example, as through a reshape, and some only show in a run, as
  /// when one batch indexes another.
  void tie_if_bound(Dim symbol) {
    tie(symbol, [&](Dim other) {
      Cond near = Expr::boolean(true);
      for (const Dim each : legal_.symbols()) {
        const int64_t typical = legal_.typical().integer(each);
        near = near & (length(each) == length(symbol) ? le(each, 2 * typical) : eq(each, typical));
      }
      const Solution same = legal_.find(near & eq(symbol, other));
      if (same.status != Solution::Status::Found) return false;
      const ShapeDraft::Size &a = draft_[symbol], &b = draft_[other];
      const bool is_likely = a.input != b.input && (a.axis == b.axis || !a.is_ours());
      if (is_likely && legal_.is_eased_by_tying(symbol, other)) return true;
      int impossible = 0;
      for (const Cond apart : {gt(symbol, other), lt(symbol, other)}) {
        const Solution found = legal_.find(near & apart);
        impossible += static_cast<int>(found.status == Solution::Status::None);
        if (is_likely && found.status == Solution::Status::Found &&
            fails_only_at(found.point, same.point))
          return true;
      }
      return impossible >= (is_likely ? 1 : 2) &&
             legal_.is_possible(near & ne(other, length(other)));
    });
  }

  /// New values come first, since a model may skip a mask that is all ones.
  bool fails_only_at(const Point& sizes, const Point& control) {
    if (source_ == nullptr || runs_ >= kMostRuns) return false;
    for (const bool with_new_values : {true, false}) {
      if (runs_at(sizes, with_new_values)) return false;
      if (runs_at(control, with_new_values)) return true;
    }
    return false;
  }

  bool runs_at(const Point& sizes, bool with_new_values) {
    ++runs_;
    Point all = sizes;  // with the sizes that were replaced, from the last one back
    for (auto entry = legal_.replaced().rbegin(); entry != legal_.replaced().rend(); ++entry)
      all.set(entry->first.name(), all.integer(entry->second));
    Tensors inputs;
    for (const Tensor& example : captured_.examples[0].inputs) {
      const Ints shape = all.integers(captured_.signature.inputs[inputs.size()].type.shape);
      inputs.push_back(with_new_values ? varied(example, shape, random_) : tiled(example, shape));
    }
    try {
      source_->run(inputs);
    } catch (const Error&) {
      return false;
    }
    return true;
  }

  /// Where a flattened image meets a linear layer, its height may change only against its width.
  void fix_if_boxed_in(Dim symbol) {
    if (draft_[symbol].kind != Asked::MayVary) return;
    const int64_t typical = legal_.typical().integer(symbol);
    const Cond far = ge(symbol, 2 * typical) | le(2 * symbol, typical);
    Cond alone = far;
    for (const Dim other : legal_.symbols())
      if (other != symbol) alone = alone & eq(other, legal_.typical().integer(other));
    if (typical <= 2 || legal_.is_possible(alone)) return;
    if (legal_.extent(symbol, 1).high != Range::kUnbounded) fix(symbol);
  }

  /// After this, `legal_` no longer knows what `symbol` means in the draft.
  void restrict(Dim symbol) {
    ShapeDraft::Size& size = draft_[symbol];
    if (!size.is_ours()) return;
    const int64_t needed = legal_.step(symbol), step = legal_.period(symbol, needed),
                  rest = length(symbol) % step;
    Range range = legal_.extent(symbol, step);
    range.low = (range.low - rest) / step;
    if (range.high != Range::kUnbounded) range.high = (range.high - rest) / step;
    changed_ |= step > 1 || range.low != size.range.low || range.high != size.range.high;
    size.range = range;
    if (step == 1) return;
    note(symbol, fmt::format("is {}{}a multiple of {}", step == needed ? "" : "kept to ",
                             rest == 0 ? "" : fmt::format("{} more than ", rest), step));
    draft_.replace(symbol, step * symbol + rest);
  }

  ShapeDraft& draft_;
  const Captured& captured_;
  Source* source_;
  std::vector<std::string>& notes_;
  LegalSizes legal_;
  Random random_;
  int runs_ = 0;
  bool changed_ = false;
};

}  // namespace

std::string with_line(const std::string& text, const Location& where) {
  return where.line > 0 ? fmt::format("{}  ({})", text, where.brief()) : text;
}

bool tighten(ShapeDraft& draft, const Captured& captured, Source* source,
             std::vector<std::string>& notes) {
  return Tightening(draft, captured, source, notes).run();
}

}  // namespace onnxport
