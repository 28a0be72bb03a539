// Sums over labelled axes, as matrix products: runtimes differ in what their Einsum accepts.
#include <cctype>
#include <utility>

#include "aten/einsum.h"
#include "aten/table.h"
#include "ops/rules.h"

namespace onnxport {
namespace {

/// A tensor with a label for each axis: a letter, or for those of an ellipsis -1, -2, ... from its
/// end.
struct Term {
  Val x;
  Ints labels;

  int64_t axis(int64_t label) const { return std::ranges::find(labels, label) - labels.begin(); }
  Ints axes(const Ints& some) const {
    return mapped(some, [&](int64_t label) { return axis(label); });
  }
  Dims shape(const Ints& some) const {
    return mapped(axes(some), [&](int64_t i) { return x.dim(i); });
  }
  Val ordered(const Ints& order) const { return order.empty() ? x : permute(x, axes(order)); }
};

Ints among(Ints labels, const Ints& others) {
  std::erase_if(labels, [&](int64_t label) { return !contains(others, label); });
  return labels;
}

Ints without(Ints labels, const Ints& others) {
  std::erase_if(labels, [&](int64_t label) { return contains(others, label); });
  return labels;
}

/// Takes diagonals until no label is repeated.
Term distinct(Term term) {
  for (int64_t last = term.x.rank() - 1; last > 0; --last) {
    const int64_t first = term.axis(term.labels[last]);
    if (first == last) continue;
    const Dim n = term.x.dim(first);
    const Val pairs = move_axis(term.x, last, first + 1);
    const Dims shape = part(pairs.shape(), 0, first) + Dims{n * n} + part(pairs.shape(), first + 2);
    term.x = op("Gather", {reshape(pairs, shape), arange(n) * (n + 1)}, {{"axis", first}});
    term.labels.erase(term.labels.begin() + last);
  }
  return term;
}

Term summed(const Term& term, const Ints& kept) {
  return {reduce("ReduceSum", term.x, term.axes(without(term.labels, kept)), false),
          among(term.labels, kept)};
}

Term contract(Term a, Term b, const Ints& kept) {
  a = summed(a, kept + b.labels);
  b = summed(b, kept + a.labels);
  const Ints shared = among(a.labels, b.labels);
  const Ints batch = among(shared, kept), inner = without(shared, kept);
  const Ints rows = without(a.labels, shared), columns = without(b.labels, shared);
  const Dims depth = broadcast(a.shape(inner), b.shape(inner));
  const Dims height = a.shape(rows), width = b.shape(columns);
  const Val left = reshape(expand(a.ordered(batch + rows + inner), a.shape(batch) + height + depth),
                           a.shape(batch) + Dims{product(height), product(depth)});
  const Val right =
      reshape(expand(b.ordered(batch + inner + columns), b.shape(batch) + depth + width),
              b.shape(batch) + Dims{product(depth), product(width)});
  const Val y = inner.empty() ? left * right : op("MatMul", {left, right});
  return {reshape(y, part(y.shape(), 0, -2) + height + width), batch + rows + columns};
}

/// `path` lists pairs of terms to contract, each result going to the end. Else left to right.
Val sum_of_products(std::vector<Term> terms, const Ints& result, const Ints& path = {}) {
  for (size_t step = 0; terms.size() > 1; step += 2) {
    const bool is_planned = step + 1 < path.size();
    const int64_t i = is_planned ? std::min(path[step], path[step + 1]) : 0;
    const int64_t j = is_planned ? std::max(path[step], path[step + 1]) : 1;
    const Term a = terms.at(i), b = terms.at(j);
    terms.erase(terms.begin() + j);
    terms.erase(terms.begin() + i);
    Ints kept = result;
    for (const Term& term : terms) kept = kept + term.labels;
    terms.insert(is_planned ? terms.end() : terms.begin(), contract(a, b, kept));
  }
  return summed(terms.at(0), result).ordered(result);
}

int64_t letter_count(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char c) { return std::isalpha(c) != 0; });
}

Ints labels_in(std::string_view text, int64_t ellipsis_axes) {
  Ints labels;
  for (const unsigned char c : text) {
    if (std::isalpha(c) != 0) labels.push_back(c);
    if (c == '.') labels = labels + iota(-std::exchange(ellipsis_axes, 0), 0);
  }
  return labels;
}

}  // namespace

Val einsum(const std::string& equation, const Vals& operands, const Ints& path) {
  const size_t arrow = equation.find("->");
  std::string_view inputs = std::string_view(equation).substr(0, arrow);
  std::vector<Term> terms;
  Ints used;
  int64_t ellipsis_axes = 0;
  for (const Val x : operands) {
    const std::string_view text = inputs.substr(0, inputs.find(','));
    inputs.remove_prefix(std::min(text.size() + 1, inputs.size()));
    const int64_t spare = x.rank() - letter_count(text);
    const Ints labels = labels_in(text, spare);
    if (std::ssize(labels) != x.rank())
      throw Error("bad-lowering", "`{}` does not fit {}", text, x->type.str());
    ellipsis_axes = std::max(ellipsis_axes, spare);
    used = used + labels;
    terms.push_back(distinct({x, labels}));
  }
  if (arrow != std::string_view::npos)
    return sum_of_products(terms, labels_in(equation.substr(arrow), ellipsis_axes), path);
  Ints result = iota(-ellipsis_axes, 0);
  for (const int64_t letter : iota('A', 'z' + 1))
    if (std::ranges::count(used, letter) == 1) result.push_back(letter);
  return sum_of_products(terms, result, path);
}

namespace {

Val tensordot(Val a, Val b, const Ints& axes_a, const Ints& axes_b) {
  const Ints left = iota(0, a.rank());
  Ints right = iota(a.rank(), a.rank() + b.rank());
  for (size_t i = 0; i < axes_a.size(); ++i)
    right[axis_in(b, axes_b.at(i))] = axis_in(a, axes_a[i]);
  return sum_of_products({{a, left}, {b, right}}, without(left, right) + without(right, left));
}

Val inner(Val a, Val b) {
  return a.rank() == 0 || b.rank() == 0 ? a * b : tensordot(a, b, {-1}, {-1});
}

Val bilinear(Val a, Val b, Val weight, Val bias) {
  const Val y = einsum("...i,oij,...j->...o", {a, weight, b}, {});
  return bias ? y + bias : y;
}

}  // namespace

void add_matmul_einsum_lowerings(Table& table) {
  table.add("einsum", einsum, Promote::Arithmetic);
  table.add("tensordot", tensordot, Promote::Arithmetic);
  table.add("inner", inner, Promote::Arithmetic);
  table.add("bilinear", bilinear, Promote::Arithmetic);
}

}  // namespace onnxport
