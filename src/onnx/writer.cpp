#include "onnx/writer.h"

#include "onnx/messages.h"
#include "onnx/tensors.h"
#include "onnx/wire.h"
#include "onnx/writable.h"

namespace onnxport {
namespace {

/// Smaller constants stay in the model, where shape inference can read them.
constexpr size_t kSmallestExternal = 1024;
/// Weights that start on a page can be mapped instead of read.
constexpr size_t kPageSize = 4096;
constexpr size_t kBytesBetweenInterrupts = size_t{1} << 24;

/// A stretch of a file: some bytes, then a tensor's if there is one.
struct Piece {
  std::string head;
  const Tensor* tensor = nullptr;

  size_t size() const { return head.size() + (tensor != nullptr ? tensor->byte_size() : 0); }
};
using Pieces = std::vector<Piece>;

size_t total_size(const Pieces& pieces) {
  return std::transform_reduce(pieces.begin(), pieces.end(), size_t{0}, std::plus(),
                               std::mem_fn(&Piece::size));
}

struct Layout {
  Pieces model;
  Pieces data;
};

/// With a `data_name`, large constants go to that file.
Layout lay_out(const Model& model, std::string_view structure,
               const std::optional<std::string>& data_name) {
  Layout layout;
  size_t offset = 0;
  for (const Value* value : initializers(model)) {
    const Extras* extras = value->extras.get();
    const Tensor* tensor = value->constant ? &*value->constant : value->fallback.get();
    Piece message;
    if (tensor == nullptr) {
      message = {whole_tensor(*value->sparse, value->name, extras)};
    } else if (tensor->dtype() == DType::String) {
      message = {whole_tensor(*tensor, value->name, extras)};
    } else if (data_name && tensor->byte_size() >= kSmallestExternal) {
      const size_t padding = (kPageSize - offset % kPageSize) % kPageSize;
      message = {external_tensor(*tensor, value->name, extras, *data_name, offset + padding)};
      offset += layout.data.emplace_back(Piece{std::string(padding, '\0'), tensor}).size();
    } else {
      message = {tensor_head(*tensor, value->name, extras), tensor};
    }
    const int field = tensor != nullptr ? onnx::GraphProto::kInitializerFieldNumber
                                        : onnx::GraphProto::kSparseInitializerFieldNumber;
    layout.model.push_back({field_prefix(field, message.size()) + message.head, message.tensor});
  }
  const size_t graph_size = structure.size() + total_size(layout.model);
  std::string head = model_header(model);
  head.append(field_prefix(onnx::ModelProto::kGraphFieldNumber, graph_size)).append(structure);
  layout.model.insert(layout.model.begin(), Piece{std::move(head)});
  return layout;
}

void write_pieces(const Pieces& pieces, OutputFile file, const Interrupt& interrupt) {
  const auto write = [&](std::string_view bytes) {
    for (size_t at = 0; at < bytes.size(); at += kBytesBetweenInterrupts) {
      interrupt();
      file.write(bytes.substr(at, kBytesBetweenInterrupts));
    }
  };
  for (const Piece& piece : pieces) {
    write(piece.head);
    if (piece.tensor != nullptr) piece.tensor->stream(write);
  }
  file.close();
}

}  // namespace

Written write_model(const Model& model, const Staging& staging, const Interrupt& interrupt,
                    size_t limit) {
  const std::string structure = graph_structure(model);
  Layout layout = lay_out(model, structure, std::nullopt);
  if (total_size(layout.model) > limit)
    layout = lay_out(model, structure, staging.data().filename());
  if (total_size(layout.model) > kLargestSingleFile)
    throw Error("too-large", "even without its weights, the model exceeds ONNX's limit of 2 GB");

  write_pieces(layout.model, OutputFile(staging.model(), staging.destination()), interrupt);
  if (!layout.data.empty())
    write_pieces(layout.data, OutputFile(staging.data(), staging.destination()), interrupt);
  return {total_size(layout.model) + total_size(layout.data), !layout.data.empty()};
}

}  // namespace onnxport
