#include "saved/sizes.h"

#include "aten/complex.h"
#include "dims/parse.h"
#include "saved/formula.h"

namespace onnxport::saved {
namespace {

using Shapes = std::map<std::string, std::string>;

/// PyTorch traces as if no size were 0 or 1, but lets the program run below a range that starts
/// here.
constexpr int64_t kLowestTraced = 2;

/// One axis of one input.
struct Axis {
  std::string input;
  Dim saved;
  int64_t hint = 0;
  std::optional<Dim> asked;
};

Expr substituted(Expr e, const std::map<std::string, Dim>& bindings) {
  if (e.kind() == Kind::Symbol) return bindings.contains(e.name()) ? bindings.at(e.name()) : e;
  if (e.args().empty()) return e;
  return rebuild(e, mapped(e.args(), [&](Expr arg) { return substituted(arg, bindings); }));
}

/// If `dim` is a*s + b, binds s so that it comes to `wanted`, or as near below as it can.
void bind_linear(Dim dim, Dim wanted, std::map<std::string, Dim>& bindings) {
  if (dim.symbols().size() != 1) return;
  const Dim symbol = dim.symbols()[0];
  const Dim rest = substituted(dim, {{symbol.name(), 0}});
  const Dim factor = substituted(dim, {{symbol.name(), 1}}) - rest;
  if (factor.integer() > 0 && dim == factor * symbol + rest)
    bindings.try_emplace(symbol.name(), floor_div(wanted - rest, factor));
}

Error beyond_program(const std::string& why) {
  return Error("outside-program", "the saved program does not cover the sizes asked for: {}", why)
      .help("ask for fewer, or save it again with other `dynamic_shapes`")
      .usage();
}

/// PyTorch's guards name an item of `*args` by position, and its signature as `args_0`.
std::string underscored(std::string path) {
  std::ranges::replace(path, '.', '_');
  return path;
}

class Fitting {
 public:
  Fitting(const Program& program, const Shapes& shapes) : program_(program), shapes_(shapes) {}

  Sizes fit(const Ranges& ranges) {
    for (const Leaf& input : program_.inputs)
      if (!input.value.name.empty()) add_input(input);
    for (const auto& entry : shapes_) check_names_input(entry.first);
    rename();
    add_ranges(ranges);
    for (const std::string& guard : program_.guards) add_guard(guard);
    choose_example();
    for (Port& port : sizes_.inputs)
      if (is_complex(port.type.dtype))
        port.type = {part_type(port.type.dtype), port.type.shape + Dims{2}};
    return std::move(sizes_);
  }

 private:
  bool is_under(const std::string& input, const std::string& path) const {
    return input == path || input.starts_with(path + ".") || (path.empty() && shapes_.size() == 1);
  }

  void check_names_input(const std::string& path) const {
    const auto names = mapped(sizes_.inputs, &Port::name);
    if (path.empty() ? names.size() != 1 : std::ranges::none_of(names, [&](const auto& name) {
          return is_under(name, path);
        }))
      throw Error("unknown-input", "the saved program has no input `{}`", path)
          .help("name one of " + join(names))
          .usage();
  }

  void add_input(const Leaf& input) {
    if (!program_.body.metas.contains(input.value.name))
      throw Error("unsupported-input", "input `{}` is a number that varies", input.path)
          .help("pass it as a tensor, or leave it out of `dynamic_shapes`");
    const Meta& meta = program_.body.meta_of(input.value.name);
    const Dims shape = mapped(meta.shape, [&](const Size& size) {
      return size.formula.empty() ? Dim(size.hint.value_or(0))
                                  : parse_formula(size.formula, {Expr::symbol, no_sizes});
    });
    const Port& port = sizes_.inputs.emplace_back(Port{input.path, {meta.dtype, shape}});
    std::optional<Dims> asked;
    for (const auto& [path, text] : shapes_)  // a path sorts before the paths under it
      if (is_under(input.path, path)) asked = parse_shape(text);
    if (asked && asked->size() != shape.size())
      throw beyond_program(fmt::format("`{}` is {}", port.name, port.type.str()));
    for (size_t i = 0; i < shape.size(); ++i) {
      if (shape[i].sort() != Sort::Int) throw damaged("a size is not a whole number");
      if (asked && shape[i].is_constant() && asked->at(i) != shape[i])
        throw beyond_program(fmt::format("`{}` is {}", port.name, port.type.str()));
      axes_.push_back({input.path, shape[i], meta.shape[i].hint.value_or(kLowestTraced),
                       asked ? std::optional(asked->at(i)) : std::nullopt});
    }
  }

  static Dim no_sizes(const std::string& path, int64_t /*axis*/) {
    throw damaged(fmt::format("it speaks of an axis that `{}` lacks", path));
  }

  void rename() {
    for (const Axis& axis : axes_)
      if (axis.asked) bind_linear(axis.saved, *axis.asked, renamed_);
    auto axis = axes_.begin();
    for (Port& port : sizes_.inputs)
      for (Dim& dim : port.type.shape) {
        const Dim saved = substituted(dim, renamed_);
        dim = (axis++)->asked.value_or(saved);
        sizes_.conditions.push_back(eq(dim, saved));
        for (const Dim symbol : dim.symbols()) sizes_.ranges.try_emplace(symbol.name());
        shown_.push_back(dim);
      }
  }

  void add_ranges(const Ranges& asked) {
    std::map<std::string, Dim> symbols;
    for (const Axis& axis : axes_)
      for (const Dim symbol : axis.saved.symbols()) symbols.emplace(symbol.name(), symbol);
    for (const auto& [name, symbol] : symbols)
      if (program_.ranges.contains(name))
        add_range(substituted(symbol, renamed_), program_.ranges.at(name), asked);
    for (const auto& [name, range] : asked) sizes_.ranges[name] = range;
  }

  void add_range(Dim size, Range saved, const Ranges& asked) {
    if (saved.high >= INT64_MAX - 1) saved.high = Range::kUnbounded;
    if (saved.high != Range::kUnbounded) sizes_.conditions.push_back(le(size, saved.high));
    if (saved.low > kLowestTraced) {
      sizes_.conditions.push_back(ge(size, saved.low));
    } else {
      saved.low = 0;
    }
    if (size.kind() != Kind::Symbol) return;
    Range& range = sizes_.ranges[size.name()];
    range = {std::max(range.low, saved.low), std::min(range.high, saved.high)};
    const auto wanted = asked.find(size.name());
    if (wanted == asked.end()) return;
    if (wanted->second.low < saved.low || wanted->second.high > saved.high)
      throw beyond_program(fmt::format("it has `{}` in {}", size.name(), saved.str()));
  }

  void add_guard(const std::string& guard) {
    // The others are about strides, which a file has none of, and arguments that are fixed.
    if (guard.find(".size()") == std::string::npos || guard.find(".stride()") != std::string::npos)
      return;
    const auto size = [&](const std::string& path, int64_t axis) {
      for (size_t i = 0, tensors = 0; i < program_.inputs.size(); ++i) {
        if (program_.inputs[i].value.name.empty()) continue;
        const Port& port = sizes_.inputs[tensors++];
        if ((underscored(port.name) == underscored(path) ||
             path == fmt::format("flat_args.{}", i)) &&
            axis < std::ssize(port.type.shape))
          return port.type.shape[axis];
      }
      throw Error("unsupported-program", "onnxport cannot tell which input `{}` is about", guard)
          .help("pass the tensors as plain arguments, or export the model itself");
    };
    const auto symbol = [&](const std::string& name) { return no_sizes(name, 0); };
    sizes_.conditions.push_back(truth(parse_formula(guard, {symbol, size})));
  }

  void choose_example() {
    std::erase_if(sizes_.conditions, std::mem_fn(&Cond::is_true));
    std::map<std::string, Dim> hinted;
    for (size_t i = 0; i < axes_.size(); ++i) bind_linear(shown_[i], axes_[i].hint, hinted);
    Point near;
    for (const auto& [name, range] : sizes_.ranges) {
      const int64_t hint = hinted.contains(name) ? hinted.at(name).integer() : kLowestTraced;
      near.set(name, std::max(range.low, std::min(hint, range.high)));
    }
    sizes_.example = near;
    if (!near.satisfies(all_of(sizes_.conditions))) {
      const Solution found = solve(sizes_.conditions, sizes_.ranges, near);
      if (found.status != Solution::Status::Found) throw beyond_program(unmet_at(near));
      sizes_.example = found.point;
    }
    for (size_t i = 0; i < axes_.size(); ++i)
      sizes_.is_at_hints &= sizes_.example.integer(shown_[i]) == axes_[i].hint;
    for (const auto& [name, range] : sizes_.ranges)
      if (range.low < kLowestTraced && sizes_.notes.empty())
        sizes_.notes.emplace_back(
            "PyTorch saves what the model does at sizes of 2 or more, and the file does that at 1");
  }

  std::string unmet_at(const Point& point) const {
    const auto unmet = std::ranges::find_if_not(sizes_.conditions,
                                                [&](Cond cond) { return point.satisfies(cond); });
    if (!unmet->is_false()) return fmt::format("it needs `{}`", unmet->str());
    std::vector<std::string> known;
    for (const Axis& axis : axes_) {
      const std::string name = axis.saved.str();
      if (axis.asked && program_.ranges.contains(name))
        known.push_back(fmt::format("`{}` has {} for {}, which is in {}", axis.input,
                                    axis.asked->str(), name, program_.ranges.at(name).str()));
    }
    return join(known + program_.guards, "; ");
  }

  const Program& program_;
  const Shapes& shapes_;
  Sizes sizes_;
  std::vector<Axis> axes_;
  Dims shown_;                          // what each axis is in the file
  std::map<std::string, Dim> renamed_;  // by the program's symbol
};

}  // namespace

Sizes fit_sizes(const Program& program, const Shapes& shapes, const Ranges& ranges) {
  return Fitting(program, shapes).fit(ranges);
}

}  // namespace onnxport::saved
