#include "driver/shape_draft.h"

#include <fmt/format.h>

#include <cctype>
#include <utility>

#include "aten/complex.h"
#include "support/names.h"
#include "trace/declared_ports.h"

namespace onnxport {
namespace {

using Asked = AxisRequest::Kind;

/// A label as a name that a shape may have.
std::string identifier(std::string label) {
  std::ranges::replace_if(label, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return std::isdigit(static_cast<unsigned char>(label[0])) != 0 || label == "None" ? "_" + label
                                                                                    : label;
}

std::string text_of(const Dims& shape) {
  std::string text = join(mapped(shape, &Dim::str), ",");
  std::erase(text, ' ');
  return text;
}

bool is_fixed(const Dims& shape) { return std::ranges::all_of(shape, &Dim::is_constant); }

bool has(const std::vector<Dims>& shapes, const std::string& name) {
  return std::ranges::any_of(shapes, [&](const Dims& shape) {
    return std::ranges::any_of(
        shape, [&](Dim dim) { return contains(dim.symbols(), Expr::symbol(name)); });
  });
}

}  // namespace

ShapeDraft::ShapeDraft(const Examples& examples, std::vector<std::string> names,
                       const std::vector<std::string>& parameters, const ExportOptions& options)
    : examples_(&examples), names_(std::move(names)) {
  const std::vector<Port> ports = declared_ports(examples[0], parameters, options.shapes);
  shapes_ = mapped(ports, [](const Port& port) { return port.type.shape; });
  for (const auto& [name, range] : options.ranges)
    (has(shapes_, name) ? declared_ : pending_)[name] = range;
}

/// Examples of another form are left for the signature to refuse.
Ints ShapeDraft::lengths_of(size_t input, size_t axis) const {
  Ints lengths;
  for (const auto& example : *examples_)
    if (input < example.size() && axis < example[input].tensor.shape().size())
      lengths.push_back(example[input].tensor.shape()[axis]);
  return lengths;
}

Dim ShapeDraft::add(const std::string& name, size_t input, size_t axis, Size size) {
  std::string free = name;
  for (int suffix = 1; has(shapes_, free); ++suffix) free = fmt::format("{}_{}", name, suffix);
  size.input = input;
  size.axis = axis;
  size.lengths = lengths_of(input, axis);
  size.may_be_empty = size.range.low == 0;
  if (size.may_be_empty && !contains(size.lengths, 0)) size.range.low = 1;
  sizes_[free] = std::move(size);
  return Expr::symbol(free);
}

void ShapeDraft::open_axes(size_t inputs, bool all) {
  for (size_t input = 0; input < inputs; ++input) {
    const size_t rank =
        std::min(shapes_[input].size(), (*examples_)[0][input].tensor.shape().size());
    for (size_t axis = 0; axis < rank; ++axis) {
      const auto [low, high] = std::ranges::minmax(lengths_of(input, axis));
      if (shapes_[input][axis] == lengths_of(input, axis)[0] && (all || low != high))
        shapes_[input][axis] =
            add("#", input, axis, {.kind = low != high ? Asked::Varies : Asked::MayVary});
    }
  }
  rename();
}

void ShapeDraft::open(const AxisRequests& axes) {
  // Formulas come first, so that they get their own names.
  for (const bool formulas : {true, false})
    for (const AxisRequest& request : axes) {
      const auto* name = std::get_if<std::string>(&request.port);
      const size_t input = name != nullptr ? std::ranges::find(names_, *name) - names_.begin()
                                           : std::get<size_t>(request.port);
      if (input < names_.size() && (request.kind == Asked::Formula) == formulas)
        open(request, input);
    }
  rename();
}

void ShapeDraft::open(const AxisRequest& request, size_t input) {
  const int64_t rank = std::ssize((*examples_)[0][input].tensor.shape()),
                axis = request.axis + (request.axis < 0 ? rank : 0);
  if (axis < 0 || axis >= rank)
    throw Error("shape-mismatch", "axis {} of `{}` is to be dynamic, but it has only {} axes",
                request.axis, names_[input], rank)
        .usage();
  Dim& dim = shapes_[input][axis];
  if (!dim.is_constant()) return;
  const auto same = std::ranges::find_if(sizes_, [&](const auto& entry) {
    return request.kind == Asked::Formula && entry.second.label == request.label;
  });
  const Dim symbol = same != sizes_.end()
                         ? Expr::symbol(same->first)
                         : add(request.label.empty() ? "#" : identifier(request.label), input, axis,
                               {request.kind, request.label, 0, 0, {}, request.range});
  if (Size& size = (*this)[symbol]; size.may_be_empty && dim == request.offset) size.range.low = 0;
  dim = request.factor * symbol + request.offset;
}

Dims ShapeDraft::symbols() const {
  Dims symbols = mapped(sizes_, [](const auto& entry) { return Expr::symbol(entry.first); });
  std::ranges::sort(symbols, {},
                    [&](Dim s) { return std::pair((*this)[s].input, (*this)[s].axis); });
  return symbols;
}

bool ShapeDraft::may_be_one(Dim a, Dim b) const {
  const Size &first = (*this)[a], &second = (*this)[b];
  return a != b && first.label == second.label && first.lengths == second.lengths &&
         first.kind != Asked::Formula && second.kind != Asked::Formula &&
         shapes_[first.input][first.axis] == a && shapes_[second.input][second.axis] == b;
}

bool ShapeDraft::have_like_tensors(Dim a, Dim b) const {
  const auto shape = [&](Dim s) { return (*examples_)[0][(*this)[s].input].tensor.shape(); };
  return (*this)[a].axis == (*this)[b].axis && shape(a) == shape(b);
}

std::string ShapeDraft::place_of(Dim symbol) const {
  return fmt::format("axis {} of `{}`", (*this)[symbol].axis, names_[(*this)[symbol].input]);
}

int64_t ShapeDraft::value_of(Dim symbol) const {
  const Size& size = (*this)[symbol];
  const auto axis_at = [&](int64_t value) {
    return substitute(shapes_[size.input][size.axis], [&](Dim) { return value; }).integer();
  };
  return (size.lengths[0] - axis_at(0)) / (axis_at(1) - axis_at(0));
}

void ShapeDraft::replace(Dim symbol, Dim value) {
  for (Dims& shape : shapes_)
    for (Dim& dim : shape) dim = substitute(dim, [&](Dim s) { return s == symbol ? value : s; });
  if (contains(value.symbols(), symbol)) return;
  if (value.kind() == Kind::Symbol && sizes_.contains(value.name()) &&
      (*this)[symbol].kind == Asked::Varies && (*this)[value].kind == Asked::MayVary)
    (*this)[value].kind = Asked::Varies;
  if ((*this)[symbol].is_held) retired_.push_back(symbol.name());
  sizes_.erase(symbol.name());
}

std::string ShapeDraft::usual_name(const Size& size) const {
  const Tensor& tensor = (*examples_)[0][size.input].tensor;
  const size_t rank = tensor.shape().size(), from_end = rank - size.axis;
  const bool is_one_image = rank == 3 && shapes_[size.input][0] == 3;
  if (rank == 1) return "N";
  if (size.axis == 0) return "B";
  if (rank >= 4 || is_one_image) {
    // Where the last axis holds features, the one before it is a sequence.
    if (shapes_[size.input].back().is_constant() && from_end == 2 && tensor.shape().back() > 4)
      return "T";
    const size_t side = from_end - (shapes_[size.input].back().is_constant() ? 1 : 0);
    if (side <= 2) return side == 2 ? "H" : "W";
    return rank == 4 ? "C" : "T";
  }
  return is_float(tensor.dtype()) || is_complex(tensor.dtype()) ? "T" : "S";
}

void ShapeDraft::rename() {
  Names taken;
  for (const std::string& name : retired_) taken.take_if_free(name);
  for (const Dims& shape : shapes_)
    for (const Dim dim : shape)
      for (const Dim s : dim.symbols())
        if (!sizes_.contains(s.name()) || !(*this)[s].is_ours()) taken.take_if_free(s.name());
  std::unordered_map<Dim, Dim> renamed;
  std::map<std::string, Size> sizes;
  for (const Dim symbol : symbols()) {
    const Size& size = (*this)[symbol];
    const std::string name = size.is_ours() ? taken.take(usual_name(size)) : symbol.name();
    renamed[symbol] = Expr::symbol(name);
    sizes[name] = size;
  }
  sizes_ = std::move(sizes);
  for (Dims& shape : shapes_)
    for (Dim& dim : shape)
      dim = substitute(dim, [&](Dim s) { return renamed.contains(s) ? renamed.at(s) : s; });
}

bool ShapeDraft::restrict_to_given_ranges() {
  for (const auto& [name, given] : pending_) {
    if (!sizes_.contains(name)) {
      declared_[name] = given;  // the signature refuses it, and lists the names
      continue;
    }
    Range& range = sizes_[name].range;
    range = {range.low > 1 ? std::max(range.low, given.low) : given.low,
             std::min(range.high, given.high)};
  }
  return !std::exchange(pending_, {}).empty();
}

ShapeTexts ShapeDraft::shapes() const {
  const auto held = [&](Dim s) {
    return sizes_.contains(s.name()) && (*this)[s].is_held ? Dim(value_of(s)) : s;
  };
  ShapeTexts texts;
  for (size_t i = 0; i < shapes_.size(); ++i) {
    const Dims shape = mapped(shapes_[i], [&](Dim dim) { return substitute(dim, held); });
    // Without a comma, a name such as "BxT" would be read as two.
    texts[(*examples_)[0][i].name] = text_of(shape) + (shape.size() == 1 ? "," : "");
  }
  return texts;
}

Ranges ShapeDraft::ranges() const {
  Ranges ranges = declared_;
  for (const auto& [name, size] : sizes_)
    if (!size.is_held) ranges[name] = size.range;
  return ranges;
}

std::vector<std::string> ShapeDraft::to_keep() const {
  const auto& inputs = (*examples_)[0];
  const auto parameter = [&](size_t i) {
    return inputs[i].name.substr(0, inputs[i].name.find('.'));
  };
  std::vector<std::string> entries, limits, flags;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool all_alike = std::ranges::all_of(iota(0, std::ssize(inputs)), [&](size_t k) {
      return parameter(k) != parameter(i) || shapes_[k] == shapes_[i];
    });
    const std::string key = all_alike ? parameter(i) : inputs[i].name, text = text_of(shapes_[i]),
                      entry = fmt::format("{:?}: {:?}", key, text);
    if (!is_fixed(shapes_[i]) && !contains(entries, entry)) entries.push_back(entry);
    // A command that makes up the example needs the fixed inputs too.
    std::string word = "--input '";
    for (const char c : key) word += c == '\'' ? R"('\'')" : std::string(1, c);
    word += ":" + text + "'";
    if (!contains(flags, word)) flags.push_back(word);
  }
  if (entries.empty()) return {"no axis can vary"};
  for (const auto& [name, range] : ranges()) {
    const bool is_open = range.high == Range::kUnbounded;
    if (range.low == 1 && is_open) continue;
    const std::string high = is_open ? "" : std::to_string(range.high);
    limits.push_back(fmt::format("{:?}: ({}, {})", name, range.low, is_open ? "None" : high));
    flags.push_back(fmt::format("--range {}={}:{}", name, range.low, high));
  }
  return {fmt::format("to keep: shapes={{{}}}{}", join(entries),
                      limits.empty() ? "" : ", ranges={" + join(limits) + "}"),
          "or: " + join(flags, " ")};
}

}  // namespace onnxport
