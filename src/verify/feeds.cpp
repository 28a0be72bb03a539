#include "verify/feeds.h"

#include "dims/parse.h"
#include "onnx/declarations.h"
#include "verify/wording.h"

namespace onnxport {
namespace {

constexpr Aim kAims[] = {
    {"usual sizes", 2, 16, 64}, {"low corner", 1, 1, 32}, {"odd sizes", 3, 11, 49, true}};
constexpr Aim kAimsAtFixedSizes[] = {{"random values", 1, 1, 1},
                                     {"positive values", 1, 1, 1, true}};
constexpr Aim kUpperAim{"towards the upper ends", 4, 512, 256, false, true};
constexpr int64_t kUsualChannels = 3, kLargeSide = 224;
/// A model of raw audio needs about this many samples for each step that it makes.
constexpr int64_t kSamplesPerStep = 400;
constexpr double kMostMadeUpElements = 1 << 28;
/// A float input this small is taken for a setting, such as a speed or a temperature.
constexpr size_t kLargestSetting = 4;

/// A label such as "32*H" or "past + 1" says how the axis relates to others; "batch-size" does not.
Dim size_labelled(const std::string& label) {
  try {
    const Dims parsed = parse_shape(label);
    const bool is_formula = label.find('-') == std::string::npos || label.back() <= '9';
    if (parsed.size() == 1 && is_formula) return parsed[0];
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): any text is a valid label
  }
  return Expr::symbol(label);
}

Port port_of(const Value& input, const Value& other) {
  const Declaration own = declaration_of(input), theirs = declaration_of(other);
  const auto& shape = own.shape ? own.shape : theirs.shape;
  if (!shape) return {input.name, TensorType::unknown(own.dtype)};
  Port port{input.name, {own.dtype}};
  for (size_t i = 0; i < shape->size(); ++i) {
    const bool they_fix = theirs.shape && i < theirs.shape->size() && (*theirs.shape)[i].size;
    const Declaration::Axis& axis = they_fix ? (*theirs.shape)[i] : (*shape)[i];
    port.type.shape.push_back(axis.size ? Dim(*axis.size)
                              : axis.label.empty()
                                  ? Expr::symbol(fmt::format("{}[{}]", input.name, i))
                                  : size_labelled(axis.label));
  }
  return port;
}

Error cannot_make_up(std::string_view code, const Port& input, std::string_view why) {
  return Error(code, "cannot make up a value for the input `{}`: {}", input.name, why).usage();
}

}  // namespace

std::vector<const Value*> required_inputs(const Graph& graph) {
  std::vector<const Value*> inputs(graph.inputs.begin(), graph.inputs.end());
  std::erase_if(inputs, [](const Value* input) { return input->fallback || input->sparse; });
  return inputs;
}

FeedMaker::FeedMaker(const Graph& reference, const Graph& file, const TrialOptions& options)
    : roles_(roles_of_inputs(reference)), ranges_(options.ranges) {
  for (const Value* input : required_inputs(file))
    inputs_.push_back(
        port_of(*input, **std::ranges::find(reference.inputs, input->name, &Value::name)));
  for (const auto& [name, text] : options.shapes) {
    TensorType& type = inputs_[&input_named(name) - inputs_.data()].type;
    type = {type.dtype, parse_shape(text)};
  }
  find_sizes();
  for (const auto& [name, range] : ranges_) {
    if (std::ranges::find(sizes_, name, &Size::name) == sizes_.end())
      throw Error("unknown-size", "`{}` has a range, but no axis has that label", name).usage();
    if (range.low < 0 || range.low > range.high)
      throw Error("bad-range", "the range {} of `{}` holds no size", range.str(), name).usage();
  }
}

const Port& FeedMaker::input_named(const std::string& name) const {
  if (name.empty() && inputs_.size() == 1) return inputs_[0];
  const auto found = std::ranges::find(inputs_, name, &Port::name);
  if (found != inputs_.end()) return *found;
  throw(name.empty() ? Error("unknown-input", "a shape or an array needs the name of its input")
                     : Error("unknown-input", "the model has no input `{}`", name))
      .help("its inputs are: " + join(mapped(inputs_, &Port::name)))
      .usage();
}

void FeedMaker::find_sizes() {
  // The position of an axis says most in the input that has most axes.
  std::vector<Dims> shapes = mapped(inputs_, [](const Port& input) { return input.type.shape; });
  std::ranges::stable_sort(shapes, std::greater(), &Dims::size);
  for (const Dims& shape : shapes)
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      AxisKind kind = AxisKind::Length;
      if (shape.size() >= 4) kind = axis == 1 ? AxisKind::Channels : AxisKind::Side;
      if (axis == 0 && shapes[0].size() > 1) kind = AxisKind::Batch;
      const Dim dim = shape[axis];
      const int64_t factor =
          dim.kind() == Kind::Sum ? std::max<int64_t>(dim.coefficients()[0], 1) : 1;
      for (const Dim symbol : dim.symbols())
        if (std::ranges::find(sizes_, symbol.name(), &Size::name) == sizes_.end())
          sizes_.push_back({symbol.name(), kind, factor});
    }
}

std::span<const Aim> FeedMaker::aims() const {
  return sizes_.empty() ? std::span<const Aim>(kAimsAtFixedSizes) : kAims;
}

bool FeedMaker::has_upper_end(const Size& size) const {
  return ranges_.contains(size.name) && ranges_.at(size.name).high != Range::kUnbounded;
}

std::optional<Aim> FeedMaker::upper_aim() const {
  const Point usual = sizes_for(kAims[0])[0];
  const bool is_far = std::ranges::any_of(sizes_, [&](const Size& size) {
    return (size.kind == AxisKind::Length || size.kind == AxisKind::Side) && has_upper_end(size) &&
           ranges_.at(size.name).high / 2 >= usual.sizes().at(size.name);
  });
  return is_far ? std::optional(kUpperAim) : std::nullopt;
}

std::vector<Point> FeedMaker::sizes_for(const Aim& aim) const {
  struct Guess {
    bool distinct;  // so that mixing up two axes shows
    int64_t batch, side;
    bool empty_cache = false;
    int64_t stretch = 1;
  };
  const bool may_be_audio = !inputs_.empty() && is_float(inputs_[0].type.dtype) &&
                            std::ranges::count(sizes_, AxisKind::Length, &Size::kind) == 1;
  std::vector<Point> points;
  for (const Guess guess :
       {Guess{true, aim.batch, aim.side}, Guess{false, aim.batch, aim.side},
        Guess{false, 1, aim.side}, Guess{false, 1, aim.side, true}, Guess{false, 1, kLargeSide},
        Guess{false, 1, aim.side, false, may_be_audio ? kSamplesPerStep : 1}}) {
    Point point;
    std::map<AxisKind, int64_t> earlier;
    for (const auto& [name, kind, factor] : sizes_) {
      const int64_t offset = guess.distinct ? earlier[kind]++ % 4 : 0;
      int64_t size = kind == AxisKind::Batch      ? guess.batch + offset
                     : kind == AxisKind::Channels ? kUsualChannels
                     : kind == AxisKind::Side     ? guess.side + 32 * offset
                                                  : aim.length * guess.stretch + 2 * offset;
      if (aim.needs_range && kind != AxisKind::Channels && !has_upper_end({name}))
        size = kind == AxisKind::Batch  ? 1
               : kind == AxisKind::Side ? kAims[0].side
                                        : kAims[0].length;
      size = std::max<int64_t>(size / factor, 1);
      if (guess.empty_cache && name.starts_with("past")) size = 0;
      if (const auto range = ranges_.find(name); range != ranges_.end())
        size = std::clamp(size, range->second.low, range->second.high);
      point.set(name, size);
    }
    if (!contains(points, point)) points.push_back(point);
  }
  return points;
}

Point FeedMaker::sizes_in(const Feed& example) const {
  Point sizes = sizes_for(kAims[0])[0];
  for (const auto& [name, tensor] : example) {
    const Port& input = input_named(name);
    const Dims& shape = input.type.shape;
    const auto fits = [](Dim dim, int64_t size) { return !dim.is_constant() || dim == size; };
    if (tensor.dtype() != input.type.dtype ||
        (input.type.ranked && !std::ranges::equal(shape, tensor.shape(), fits)))
      throw Error("bad-example", "the input `{}` is {}, but an example gives it {}", input.name,
                  input.type.str(), type_text(tensor))
          .usage();
    for (size_t axis = 0; axis < shape.size(); ++axis)
      if (shape[axis].kind() == Kind::Symbol) sizes.set(shape[axis].name(), tensor.shape()[axis]);
  }
  return sizes;
}

int64_t FeedMaker::sequence_length(const Point& sizes) const {
  int64_t shortest = INT64_MAX;
  for (const Size& size : sizes_)
    if (size.kind == AxisKind::Length) shortest = std::min(shortest, sizes.sizes().at(size.name));
  if (shortest != INT64_MAX) return shortest;
  for (const Port& input : inputs_)
    if (input.type.shape.size() > 1) return sizes.integer(input.type.shape[1]);
  return kAims[0].length;
}

Tensor FeedMaker::made_up(const Port& input, const Point& sizes, const Aim& aim,
                          Integers integers) {
  const DType dtype = input.type.dtype;
  if (!is_plain(dtype) && dtype != DType::String)
    throw cannot_make_up(kCannotRunSource, input, "it is not a tensor of ordinary elements");
  if (!input.type.ranked) throw cannot_make_up("needs-example", input, "it declares no shape");
  const Ints shape = sizes.integers(input.type.shape);
  const double elements = std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies());
  if (elements > kMostMadeUpElements || std::ranges::any_of(shape, [](int64_t n) { return n < 0; }))
    throw cannot_make_up("needs-example", input, "its shape is too large, or negative");
  const Ints positions = iota(0, static_cast<int64_t>(elements));
  const auto between = [&](int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, std::max(low, high))(random_);
  };
  const auto each = [&](const auto& element) {
    return Tensor::of(dtype, shape, mapped(positions, element));
  };

  if (dtype == DType::String)
    return Tensor::of_strings(
        shape, mapped(positions, [&](int64_t) { return std::to_string(between(0, 9)); }));
  const bool is_setting = shape.size() < 2 && positions.size() <= kLargestSetting &&
                          product(input.type.shape).is_constant();
  if (is_float(dtype) && !is_setting && !aim.positive_floats)
    return random_tensor(dtype, shape, random_);
  if (is_float(dtype))
    return each([&](int64_t) {
      return std::uniform_real_distribution(is_setting ? 0.5 : 0, 1.0)(random_);
    });
  if (integers != Integers::ByRole)
    return each([&](int64_t) { return int64_t{integers == Integers::Ones}; });

  const Role role = roles_.at(input.name);
  if (role.kind == Role::Index) return each([&](int64_t) { return between(0, role.limit - 1); });
  if (role.kind == Role::Length) {
    const int64_t full = sequence_length(sizes);
    return each([&](int64_t i) { return i == 0 ? full : between(1, full); });
  }
  if (size_of(dtype) == 1 && dtype != DType::Bool)
    return each([&](int64_t) { return between(0, 255); });
  if (role.kind == Role::Mask || (dtype == DType::Bool && shape.size() > 1)) {
    // Every row but the first ends in padding.
    const int64_t row = shape.back();
    return each([&](int64_t i) { return int64_t{i < row || i % row <= row / 2}; });
  }
  // Never 0, by which a runtime may crash dividing.
  return each([&](int64_t) { return dtype == DType::Bool ? between(0, 1) : between(1, 4); });
}

Feed FeedMaker::feed(const Point& sizes, const Aim& aim, Integers integers, const Feed& given) {
  return mapped(inputs_, [&](const Port& input) {
    const auto own = std::ranges::find_if(
        given, [&](const NamedTensor& tensor) { return &input_named(tensor.name) == &input; });
    return NamedTensor{input.name,
                       own != given.end() ? own->tensor : made_up(input, sizes, aim, integers)};
  });
}

}  // namespace onnxport
