#include "cli/inputs.h"

#include "dims/parse.h"
#include "verify/inputs.h"

namespace onnxport {
namespace {

constexpr double kMostExampleElements = 1 << 28;

std::string trimmed(const std::string& text) {
  const size_t first = text.find_first_not_of(' ');
  return first == std::string::npos ? ""
                                    : text.substr(first, text.find_last_not_of(' ') - first + 1);
}

/// Whether an `--input` starts with a shape, as "1x3x224x224" and "B,S:int64" do.
bool lacks_name(const std::string& option) {
  const std::string head = trimmed(option.substr(0, option.find_first_of(":=")));
  return head.find(',') != std::string::npos || head.find_first_of("([0123456789") == 0;
}

/// Splits "NAME=VALUE" or "NAME:VALUE".
std::pair<std::string, std::string> split_name(const std::string& option, std::string_view sample) {
  const size_t at = option.find_first_of(":=");
  if (at == 0 || at == std::string::npos)
    throw Error("usage", "`{}` needs a name and a value", option)
        .help(fmt::format("write it like `{}`", sample))
        .usage();
  return {trimmed(option.substr(0, at)), option.substr(at + 1)};
}

Error given_twice(const std::string& name) {
  return Error("usage", "`{}` is given twice", name).usage();
}

Ranges parse_ranges(const std::vector<std::string>& options, std::string_view sample) {
  Ranges ranges;
  for (const std::string& option : options) {
    const auto [name, text] = split_name(option, sample);
    if (!ranges.try_emplace(name, parse_range(text)).second) throw given_twice(name);
  }
  return ranges;
}

/// A length that most models accept: a small batch, a usual image side, a short sequence.
int64_t usual_length(size_t axis, size_t rank) {
  if (axis == 0 && rank > 1) return 2;
  return rank == 4 && axis > 1 ? 224 : 16;
}

int64_t factor_of(Dim dim) {
  return dim.kind() == Kind::Sum ? std::max<int64_t>(dim.coefficients()[0], 1) : 1;
}

}  // namespace

InputOptions::InputOptions(const std::vector<std::string>& inputs,
                           const std::vector<std::string>& ranges,
                           const std::vector<std::string>& sizes)
    : ranges_(parse_ranges(ranges, "--range H=2:32")), sizes_(parse_ranges(sizes, "--size H=7")) {
  for (const std::string& option : inputs) add_input(option);
  for (const auto& [name, size] : sizes_)
    if (size.low != size.high) throw Error("usage", "`--size {}` takes one number", name).usage();
}

void InputOptions::add_input(const std::string& option) {
  const auto [name, rest] = lacks_name(option) ? std::pair(std::string(), option)
                                               : split_name(option, "--input x:B,3,H,W");
  const size_t colon = rest.find(':');
  Input input{name, rest.substr(0, colon)};
  input.shape = parse_shape(input.text);
  if (colon != std::string::npos) {
    input.dtype = dtype_named(trimmed(rest.substr(colon + 1)));
    if (!input.dtype || !is_plain(*input.dtype))
      throw Error("usage", "there is no element type `{}`", rest.substr(colon + 1))
          .help("write one like `float32`, `float16`, `int64` or `bool`")
          .usage();
  }
  inputs_.push_back(input);
}

void InputOptions::name_by_position(const std::vector<std::string>& parameters) {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!inputs_[i].name.empty()) continue;
    if (i >= parameters.size())
      throw Error("usage", "`forward` has no parameter left for `--input {}`", inputs_[i].text)
          .usage();
    inputs_[i].name = parameters[i];
  }
}

std::map<std::string, std::string> InputOptions::shapes() const {
  std::map<std::string, std::string> shapes;
  for (const Input& input : inputs_)
    if (!shapes.try_emplace(input.name, input.text).second) throw given_twice(input.name);
  return shapes;
}

bool InputOptions::describes_example() const {
  return !sizes_.empty() ||
         std::ranges::any_of(inputs_, [](const Input& input) { return input.dtype.has_value(); });
}

Point InputOptions::example_sizes() const {
  Point point;
  for (const Input& input : inputs_)
    for (size_t axis = 0; axis < input.shape.size(); ++axis)
      for (const Dim symbol : input.shape[axis].symbols()) {
        const std::string& name = symbol.name();
        if (point.sizes().contains(name)) continue;
        const int64_t usual = usual_length(axis, input.shape.size()) / factor_of(input.shape[axis]);
        const Range range = ranges_.contains(name) ? ranges_.at(name) : Range();
        const int64_t inside =
            std::max(range.low, std::min(std::max<int64_t>(usual, 2), range.high));
        point.set(name, sizes_.contains(name) ? sizes_.at(name).low : inside);
      }
  for (const auto& [name, size] : sizes_)
    if (!point.sizes().contains(name))
      throw Error("unknown-size", "`{}` has a size, but no shape names it", name).usage();
  return point;
}

std::vector<NamedTensor> InputOptions::make_example() const {
  if (inputs_.empty())
    throw Error("usage", "the factory gives no example, and there is no `--input` to make one from")
        .help("add one like `--input x:B,3,H,W`, or return `(model, args)` from the factory")
        .usage();
  const Point sizes = example_sizes();
  Random random;  // default seed: the same command gives the same file
  return mapped(inputs_, [&](const Input& input) {
    const Ints shape = sizes.integers(input.shape);
    const bool negative = std::ranges::any_of(shape, [](int64_t length) { return length < 0; });
    if (negative ||
        std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies()) > kMostExampleElements)
      throw Error("usage", "cannot make an example of shape {} for `{}`",
                  to_string({shape.begin(), shape.end()}), input.name)
          .help("choose other sizes with `--size`")
          .usage();
    return NamedTensor{input.name,
                       random_tensor(input.dtype.value_or(DType::Float32), shape, random)};
  });
}

}  // namespace onnxport
