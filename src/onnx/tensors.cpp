#include "onnx/tensors.h"

#include <bit>
#include <charconv>

#include "onnx/limits.h"
#include "onnx/wire.h"

namespace onnxport {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX's bytes are borrowed as they are");

using Proto = onnx::TensorProto;

struct Bytes {
  std::string_view view;
  std::shared_ptr<const void> owner;
};

Bytes owning(std::string bytes) {
  const auto held = std::make_shared<const std::string>(std::move(bytes));
  return {*held, held};
}

int64_t element_count(const Ints& shape) {
  if (std::ssize(shape) > kMostAxes)
    throw Error("too-large", "a tensor has {} axes; the limit is {}", shape.size(), kMostAxes);
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0) throw Error("bad-tensor", "a tensor has the negative size {}", size);
    if (size > kMostStoredElements / count)
      throw Error("bad-tensor", "a tensor has more elements than any file can hold");
    count *= std::max<int64_t>(size, 1);
  }
  return contains(shape, 0) ? 0 : count;
}

/// The low `bits` of each number, one after the other.
template <typename Numbers>
Bytes packed(const Numbers& numbers, size_t bits) {
  std::string bytes((numbers.size() * bits + 7) / 8, '\0');
  for (size_t at = 0; const uint64_t number : numbers) {
    if (bits % 8 == 0) {
      std::memcpy(&bytes[at / 8], &number, bits / 8);
    } else {
      for (size_t i = 0; i < bits; ++i)
        bytes[(at + i) / 8] |= static_cast<char>((number >> i & 1) << (at + i) % 8);
    }
    at += bits;
  }
  return owning(std::move(bytes));
}

/// Floats are stored as they lie in memory, so a single run of them can be borrowed.
Bytes joined(const std::vector<std::string_view>& runs, const std::shared_ptr<const void>& owner) {
  if (runs.size() == 1) return {runs[0], owner};
  std::string bytes;
  for (const std::string_view run : runs) bytes += run;
  return owning(std::move(bytes));
}

Bytes inline_bytes(const Proto& proto, const Fields& held, DType dtype,
                   const std::shared_ptr<const void>& owner) {
  if (const auto raw = one_of(held, Proto::kRawDataFieldNumber); raw && !raw->empty())
    return {*raw, owner};
  const size_t bits = bits_of(dtype);
  if (bits == 0)
    throw Error("bad-tensor", "a tensor has the unknown element type {}", proto.data_type());
  switch (dtype) {
    case DType::Float32:
    case DType::Complex64: return joined(all_of(held, Proto::kFloatDataFieldNumber), owner);
    case DType::Float64:
    case DType::Complex128: return joined(all_of(held, Proto::kDoubleDataFieldNumber), owner);
    case DType::Int64: return packed(proto.int64_data(), bits);
    case DType::UInt32:
    case DType::UInt64: return packed(proto.uint64_data(), bits);
    default:  // types of 2 and 4 bits come packed in bytes already
      return packed(proto.int32_data(), bits <= 4 ? 8 : bits);
  }
}

std::optional<std::string> entry(const Proto& proto, std::string_view key) {
  for (const auto& pair : proto.external_data())
    if (pair.key() == key) return pair.value();
  return std::nullopt;
}

size_t number_entry(const Proto& proto, std::string_view key) {
  const std::string text = entry(proto, key).value_or("0");
  size_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size())
    throw Error("bad-external-data", "the external data has the {} `{}`", key, text).usage();
  return number;
}

Bytes external_bytes(const Proto& proto, size_t needed, ExternalData& external) {
  const std::string location = entry(proto, "location").value_or("");
  const size_t offset = number_entry(proto, "offset"), stated = number_entry(proto, "length");
  const size_t length = stated > 0 ? stated : needed;
  const auto& file = external.open(location);
  const size_t size = file->bytes().size();
  if (offset > size || length > size - offset)
    throw Error(
        "bad-external-data",
        "the external data `{}` is cut short: it has {} bytes, and {} are needed from {} on",
        location, size, length, offset)
        .help("if it was downloaded or copied, do that again")
        .usage();
  return {file->bytes().substr(offset, length), file};
}

Tensor decode(const Proto& proto, const Fields& held, const std::shared_ptr<const void>& owner,
              ExternalData& external) {
  const DType dtype = dtype_numbered(proto.data_type());
  const Ints shape(proto.dims().begin(), proto.dims().end());
  const int64_t count = element_count(shape);
  if (dtype == DType::Unknown) throw Error("bad-tensor", "a tensor has no element type");
  const auto mismatch = [&](size_t stored, size_t needed, std::string_view unit) {
    return Error("bad-tensor", "a tensor has too {} {}: {}, where {} needs {}",
                 stored < needed ? "few" : "many", unit, stored,
                 TensorType{dtype, {shape.begin(), shape.end()}}.str(), needed);
  };
  if (dtype == DType::String) {
    const auto& strings = proto.string_data();
    if (strings.size() != count) throw mismatch(strings.size(), count, "strings");
    return Tensor::of_strings(shape, {strings.begin(), strings.end()});
  }
  const size_t needed = (count * bits_of(dtype) + 7) / 8;
  const Bytes bytes = proto.data_location() == Proto::EXTERNAL
                          ? external_bytes(proto, needed, external)
                          : inline_bytes(proto, held, dtype, owner);
  if (bits_of(dtype) > 0 && bytes.view.size() != needed)
    throw mismatch(bytes.view.size(), needed, "bytes");
  return Tensor::of_bytes(dtype, shape, bytes.view, bytes.owner);
}

std::string remaining_fields(Proto& proto) {
  proto.clear_name(), proto.clear_dims(), proto.clear_data_type();
  proto.clear_int32_data(), proto.clear_int64_data(), proto.clear_uint64_data();
  proto.clear_string_data(), proto.clear_data_location(), proto.clear_external_data();
  return proto.SerializeAsString();
}

Proto describe(const Tensor& tensor, const std::string& name, const Extras* extras) {
  Proto proto;
  if (extras != nullptr) proto.MergeFromString(extras->fields);
  if (!name.empty()) proto.set_name(name);
  proto.set_data_type(static_cast<int>(tensor.dtype()));
  proto.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
  return proto;
}

}  // namespace

std::shared_ptr<const Extras> extras_of(std::string fields) {
  return fields.empty() ? nullptr : std::make_shared<const Extras>(Extras{std::move(fields)});
}

DType dtype_numbered(int number) {
  if (number < 0 || number > UINT8_MAX)
    throw Error("bad-tensor", "there is no element type {}", number);
  return static_cast<DType>(number);
}

Stored<Tensor> TensorReader::dense(std::string_view message) {
  Proto proto;
  const Fields held = parse_except(
      message, proto,
      {Proto::kRawDataFieldNumber, Proto::kFloatDataFieldNumber, Proto::kDoubleDataFieldNumber});
  try {
    return {decode(proto, held, owner_, external_), proto.name(),
            extras_of(remaining_fields(proto))};
  } catch (Error& error) {
    if (!proto.name().empty()) error.note(fmt::format("in the tensor `{}`", proto.name()));
    throw;
  }
}

Stored<SparseTensor> TensorReader::sparse(std::string_view message) {
  using Sparse = onnx::SparseTensorProto;
  Sparse proto;
  const Fields held =
      parse_except(message, proto, {Sparse::kValuesFieldNumber, Sparse::kIndicesFieldNumber});
  const Ints shape(proto.dims().begin(), proto.dims().end());
  element_count(shape);
  auto [values, name, extras] = dense(one_of(held, Sparse::kValuesFieldNumber).value_or(""));
  const auto indices = one_of(held, Sparse::kIndicesFieldNumber);
  return {
      {values, indices ? dense(*indices).content : Tensor::of(DType::Int64, {0}, Ints{}), shape},
      name,
      extras};
}

std::string tensor_head(const Tensor& tensor, const std::string& name, const Extras* extras) {
  return describe(tensor, name, extras).SerializeAsString() +
         field_prefix(Proto::kRawDataFieldNumber, tensor.byte_size());
}

std::string external_tensor(const Tensor& tensor, const std::string& name, const Extras* extras,
                            const std::string& location, size_t offset) {
  Proto proto = describe(tensor, name, extras);
  proto.set_data_location(Proto::EXTERNAL);
  const auto add = [&](const char* key, const std::string& text) {
    onnx::StringStringEntryProto& pair = *proto.add_external_data();
    pair.set_key(key);
    pair.set_value(text);
  };
  add("location", location);
  add("offset", std::to_string(offset));
  add("length", std::to_string(tensor.byte_size()));
  return proto.SerializeAsString();
}

std::string whole_tensor(const Tensor& tensor, const std::string& name, const Extras* extras) {
  if (tensor.dtype() == DType::String) {
    Proto proto = describe(tensor, name, extras);
    for (const std::string& text : tensor.strings()) proto.add_string_data(text);
    return proto.SerializeAsString();
  }
  std::string message = tensor_head(tensor, name, extras);
  tensor.stream([&](std::string_view piece) { message += piece; });
  return message;
}

std::string whole_tensor(const SparseTensor& sparse, const std::string& name,
                         const Extras* extras) {
  using Sparse = onnx::SparseTensorProto;
  Sparse proto;
  proto.mutable_dims()->Add(sparse.shape.begin(), sparse.shape.end());
  std::string message = proto.SerializeAsString();
  append_field(message, Sparse::kValuesFieldNumber, whole_tensor(sparse.values, name, extras));
  append_field(message, Sparse::kIndicesFieldNumber, whole_tensor(sparse.indices));
  return message;
}

}  // namespace onnxport
