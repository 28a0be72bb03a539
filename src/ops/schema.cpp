#include "ops/schema.h"

#include <array>
#include <charconv>
#include <mutex>

namespace onnxport {
namespace {

using std::string_view_literals::operator""sv;

struct Row {
  std::string_view op;
  int since;
  std::string_view record;
};

struct Release {
  int ir_version;
  int opset;
};

#include "schemas.inc"

/// Reads the fields that cmake/schemas.py wrote, in order.
class Record {
 public:
  explicit Record(std::string_view bytes) : rest_(bytes) {}

  OpSchema schema(const Row& row) {
    return {row.op,
            row.since,
            flag(),
            number<int>(),
            number<int>(),
            number<int>(),
            number<int>(),
            list(&Record::parameter),
            list(&Record::parameter),
            list(&Record::attribute),
            list(&Record::body)};
  }

 private:
  template <typename Number>
  static Number parse(std::string_view digits) {
    Number value{};
    std::from_chars(digits.data(), digits.data() + digits.size(), value);
    return value;
  }

  std::string_view text() {
    const std::string_view field = rest_.substr(rest_.find(':') + 1, parse<size_t>(rest_));
    rest_.remove_prefix(field.data() + field.size() - rest_.data());
    return field;
  }
  std::string string() { return std::string(text()); }
  template <typename Number>
  Number number() {
    return parse<Number>(text());
  }
  bool flag() { return number<int>() != 0; }
  template <typename Item>
  std::vector<Item> list(Item (Record::*read)()) {
    std::vector<Item> items(number<size_t>());
    for (Item& item : items) item = (this->*read)();
    return items;
  }

  OpSchema::Parameter parameter() {
    return {text(), text(), OpSchema::Arity{number<uint8_t>()}, flag(), number<uint64_t>(), text()};
  }
  OpSchema::Body body() { return {number<int>(), text()}; }
  OpSchema::AttributeSpec attribute() {
    OpSchema::AttributeSpec spec{text(), AttributeKind{number<uint8_t>()}, flag()};
    if (flag()) spec.default_value = value(spec.kind);
    return spec;
  }
  Attribute value(AttributeKind kind) {
    switch (kind) {
      case AttributeKind::Float: return number<double>();
      case AttributeKind::Int: return number<int64_t>();
      case AttributeKind::Floats: return list(&Record::number<double>);
      case AttributeKind::Ints: return list(&Record::number<int64_t>);
      case AttributeKind::Strings: return list(&Record::string);
      default: return string();
    }
  }

  std::string_view rest_;
};

/// A row is decoded when it is first asked for.
const OpSchema* schema_in(const Row& row) {
  static std::array<std::once_flag, std::size(kRows)> once;
  static std::array<std::unique_ptr<const OpSchema>, std::size(kRows)> schemas;
  const size_t i = &row - kRows;
  std::call_once(once[i],
                 [&] { schemas[i] = std::make_unique<OpSchema>(Record(row.record).schema(row)); });
  return schemas[i].get();
}

std::span<const Row> rows_of(std::string_view op) {
  return std::ranges::equal_range(kRows, op, {}, &Row::op);
}

const OpSchema::Parameter* parameter_at(const std::vector<OpSchema::Parameter>& parameters,
                                        size_t position) {
  if (position < parameters.size()) return &parameters[position];
  const bool repeats = !parameters.empty() && parameters.back().arity == OpSchema::Arity::Variadic;
  return repeats ? &parameters.back() : nullptr;
}

}  // namespace

AttributeKind kind_of(const Attribute& attribute) {
  if (const auto* reference = std::get_if<AttributeReference>(&attribute))
    return static_cast<AttributeKind>(reference->kind);
  using Is = AttributeKind;
  constexpr std::array<Is, std::variant_size_v<Attribute>> kByAlternative = {
      Is::Int,    Is::Float,   Is::String,  Is::Ints,         Is::Floats,
      Is::Tensor, Is::Strings, Is::Tensors, Is::SparseTensor, Is::SparseTensors};
  return kByAlternative[attribute.index()];
}

bool OpSchema::Parameter::allows(DType dtype) const {
  const auto bit = static_cast<unsigned>(dtype);
  return bit < 64 && ((dtypes >> bit) & 1) != 0;
}

const OpSchema::Parameter* OpSchema::input(size_t position) const {
  return parameter_at(inputs, position);
}

const OpSchema::Parameter* OpSchema::output(size_t position) const {
  return parameter_at(outputs, position);
}

const OpSchema::AttributeSpec* OpSchema::attribute(std::string_view name) const {
  const auto found = std::ranges::find(attributes, name, &AttributeSpec::name);
  return found == attributes.end() ? nullptr : &*found;
}

const OpSchema* find_schema(std::string_view op, int opset) {
  const size_t separator = op.find("::");
  if (opset > newest_opset(separator == op.npos ? "" : op.substr(0, separator))) return nullptr;
  const std::span<const Row> rows = rows_of(op);
  const auto younger = std::ranges::upper_bound(rows, opset, {}, &Row::since);
  return younger == rows.begin() ? nullptr : schema_in(*std::prev(younger));
}

std::vector<const OpSchema*> schema_history(std::string_view op) {
  return mapped(rows_of(op), schema_in);
}

std::vector<std::string_view> schema_ops() {
  std::vector<std::string_view> ops = mapped(std::span(kRows), &Row::op);
  ops.erase(std::unique(ops.begin(), ops.end()), ops.end());
  return ops;
}

int newest_opset(std::string_view domain) {
  for (const auto& [candidate, version] : kNewestOpsets)
    if (candidate == domain) return version;
  return 0;
}

int ir_version_of(int opset) {
  for (const Release& release : kReleases)
    if (release.opset >= opset) return release.ir_version;
  return std::span(kReleases).back().ir_version;
}

}  // namespace onnxport
