#include "trace/signature.h"

#include "aten/complex.h"
#include "dims/parse.h"
#include "trace/declared_ports.h"

namespace onnxport {
namespace {

/// Runtimes index with 64 bits, so products of larger sizes could not be held.
constexpr int64_t kLargestLowEnd = int64_t{1} << 31;

std::string quoted(const std::vector<std::string>& names) {
  return join(mapped(names, [](const std::string& name) { return "`" + name + "`"; }));
}

Dims fixed_shape(const Tensor& tensor) { return {tensor.shape().begin(), tensor.shape().end()}; }

bool is_under(const std::string& name, const std::string& path) {
  return name == path || name.starts_with(path + ".");
}

void check_path(const std::string& path, const std::vector<std::string>& names,
                const std::vector<std::string>& parameters) {
  if (std::ranges::any_of(names, [&](const auto& name) { return is_under(name, path); })) return;
  Error error =
      contains(parameters, path)
          ? Error("unknown-input", "`{}` has a shape, but the example gives it no tensor", path)
          : Error("unknown-input", "the model has no input `{}`", path);
  throw error.note("the parameters of `forward` are " + quoted(parameters))
      .help("give shapes only for the example's tensors: " + quoted(names))
      .usage();
}

Port port_for(const NamedTensor& input, const std::map<std::string, std::string>& shapes) {
  // A path sorts before the paths under it, so the last match is the longest.
  const auto match = std::find_if(shapes.rbegin(), shapes.rend(), [&](const auto& entry) {
    return is_under(input.name, entry.first);
  });
  const Tensor stored = as_stored(input.tensor);
  Dims shape = match == shapes.rend() ? fixed_shape(stored) : parse_shape(match->second);
  if (is_complex(input.tensor.dtype()) && shape.size() == input.tensor.shape().size())
    shape.emplace_back(2);
  return {input.name, {stored.dtype(), shape}};
}

Error mismatch(const Port& port, const Tensor& tensor, const std::string& why) {
  return Error("shape-mismatch", "the shape {} does not fit `{}`, which is {} in the example: {}",
               to_string(port.type.shape), port.name, to_string(fixed_shape(tensor)), why)
      .help("correct the shape, or give an example that fits it")
      .usage();
}

/// How `dim` gives the one size in it that is not `known`, if it does.
std::optional<SizeOrigin> origin_in(Dim dim, const Dims& known) {
  Dims unknown = dim.symbols();
  std::erase_if(unknown, [&](Dim symbol) { return contains(known, symbol); });
  if (unknown.size() != 1) return std::nullopt;
  const Dim symbol = unknown[0];
  int64_t factor = 1;
  for (size_t i = 0; dim.kind() == Kind::Sum && i < dim.args().size(); ++i)
    if (dim.arg(i) == symbol) factor = dim.coefficients()[i];
  const Dim rest = dim - factor * symbol;
  if (factor < 1 || contains(rest.symbols(), symbol)) return std::nullopt;
  return SizeOrigin{.symbol = symbol, .factor = factor, .rest = rest};
}

std::vector<SizeOrigin> find_origins(const std::vector<Port>& inputs) {
  std::vector<SizeOrigin> origins;
  Dims known;
  const auto scan = [&](bool only_bare_names) {
    const size_t before = known.size();
    for (size_t input = 0; input < inputs.size(); ++input)
      for (size_t axis = 0; const Dim dim : inputs[input].type.shape) {
        const auto origin = origin_in(dim, known);
        if (origin && (!only_bare_names || dim.kind() == Kind::Symbol)) {
          origins.push_back({origin->symbol, input, axis, origin->factor, origin->rest});
          known.push_back(origin->symbol);
        }
        ++axis;
      }
    return known.size() > before;
  };
  scan(true);
  while (scan(false)) continue;

  for (const Port& port : inputs)
    for (const Dim dim : port.type.shape)
      for (const Dim symbol : dim.symbols())
        if (!contains(known, symbol))
          throw Error("undetermined-size", "no axis determines `{}`, which `{}` has in `{}`",
                      symbol.name(), port.name, dim.str())
              .help(fmt::format("give that axis a name of its own, or write some axis like `{0}`, "
                                "`32*{0}` or `{0}+1`",
                                symbol.name()))
              .usage();
  return origins;
}

Ranges complete_ranges(const Ranges& given, const std::vector<SizeOrigin>& origins) {
  const auto names = mapped(origins, [](const SizeOrigin& origin) { return origin.symbol.name(); });
  Ranges ranges = given;
  for (const auto& [name, range] : given) {
    if (!contains(names, name))
      throw Error("unknown-size", "`{}` has a range, but no shape names it", name)
          .help(names.empty() ? "name it in an input's shape" : "the shapes name " + quoted(names))
          .usage();
    const auto refuse = [&](std::string_view why) {
      throw Error("bad-range", "the range {} of `{}` {}", range.str(), name, why)
          .help("give the lowest size and then the highest; both are included")
          .usage();
    };
    if (range.low < 0) refuse("is negative");
    if (range.low > range.high) refuse("is empty");
    if (range.low > kLargestLowEnd) refuse("is too large");
  }
  for (const std::string& name : names) ranges.try_emplace(name);
  return ranges;
}

void check_types(const Signature& signature, const std::vector<NamedTensor>& inputs) {
  const auto wanted = mapped(signature.inputs, &Port::name),
             given = mapped(inputs, &NamedTensor::name);
  if (given != wanted)
    throw Error("bad-example", "an example has the tensors {}, but the model's inputs are {}",
                quoted(given), quoted(wanted))
        .usage();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = signature.inputs[i];
    const Tensor& tensor = inputs[i].tensor;
    if (tensor.dtype() != port.type.dtype)
      throw Error("bad-example", "`{}` is {} in one example and {} in another", port.name,
                  name_of(port.type.dtype), name_of(tensor.dtype()))
          .usage();
    if (tensor.shape().size() != port.type.shape.size())
      throw mismatch(
          port, tensor,
          fmt::format("the rank is {}, not {}", tensor.shape().size(), port.type.shape.size()));
  }
}

Point read_sizes(const Signature& signature, const std::vector<NamedTensor>& inputs) {
  Point point;
  for (const SizeOrigin& origin : signature.origins) {
    const Port& port = signature.inputs[origin.input];
    const Tensor& tensor = inputs[origin.input].tensor;
    const int64_t length = tensor.shape()[origin.axis],
                  multiple = length - point.integer(origin.rest);
    if (multiple < 0 || multiple % origin.factor != 0)
      throw mismatch(port, tensor,
                     fmt::format("no whole `{}` makes `{}` equal {}", origin.symbol.name(),
                                 port.type.shape[origin.axis].str(), length));
    point.set(origin.symbol.name(), multiple / origin.factor);
  }
  return point;
}

void check_axes(const Signature& signature, size_t input, const Tensor& tensor,
                const Point& point) {
  const Port& port = signature.inputs[input];
  for (size_t axis = 0; axis < port.type.shape.size(); ++axis) {
    const Dim dim = port.type.shape[axis];
    if (point.satisfies(eq(dim, tensor.shape()[axis]))) continue;
    Error error = mismatch(
        port, tensor, fmt::format("axis {} is {}, not {}", axis, tensor.shape()[axis], dim.str()));
    for (const SizeOrigin& origin : signature.origins)
      if (contains(dim.symbols(), origin.symbol))
        error.note(fmt::format("axis {} of `{}` makes `{}` {}", origin.axis,
                               signature.inputs[origin.input].name, origin.symbol.name(),
                               point.integer(origin.symbol)));
    throw std::move(error);
  }
}

}  // namespace

std::vector<Port> declared_ports(const std::vector<NamedTensor>& example,
                                 const std::vector<std::string>& parameters,
                                 const std::map<std::string, std::string>& shapes) {
  const auto names = mapped(example, &NamedTensor::name);
  for (const auto& [path, shape] : shapes) check_path(path, names, parameters);
  return mapped(example, [&](const NamedTensor& input) { return port_for(input, shapes); });
}

Signature make_signature(const std::vector<NamedTensor>& example,
                         const std::vector<std::string>& parameters,
                         const std::map<std::string, std::string>& shapes, const Ranges& ranges) {
  Signature signature{declared_ports(example, parameters, shapes)};
  signature.origins = find_origins(signature.inputs);
  signature.ranges = complete_ranges(ranges, signature.origins);
  signature.example = sizes_of(signature, example);
  return signature;
}

Point sizes_of(const Signature& signature, const std::vector<NamedTensor>& given) {
  const auto inputs = mapped(given, [](const NamedTensor& input) {
    return NamedTensor{input.name, as_stored(input.tensor)};
  });
  check_types(signature, inputs);
  Point point = read_sizes(signature, inputs);
  for (size_t i = 0; i < inputs.size(); ++i) check_axes(signature, i, inputs[i].tensor, point);
  for (const auto& [name, size] : point.sizes()) {
    const Range& range = signature.ranges.at(name);
    if (size < range.low || size > range.high)
      throw Error("outside-range", "the example has {}={}, outside its range {}", name, size,
                  range.str())
          .help("widen the range, or give an example inside it")
          .usage();
  }
  return point;
}

}  // namespace onnxport
