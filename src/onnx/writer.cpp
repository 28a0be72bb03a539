#include "onnx/writer.h"

#include <unordered_set>

#include "onnx/messages.h"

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

/// In the order of first use, those of bodies included.
std::vector<const Value*> constants_of(const Graph& graph) {
  std::vector<const Value*> constants;
  std::unordered_set<const Value*> seen;
  for_each_node(graph, [&](const Node& node) {
    for (const Value* input : node.inputs)
      if (input != nullptr && input->constant && seen.insert(input).second)
        constants.push_back(input);
  });
  return constants;
}

struct Layout {
  Pieces model;
  Pieces data;
};

/// With a `data_name`, large constants go to that file.
Layout lay_out(const Model& model, const std::string& structure,
               const std::optional<std::string>& data_name) {
  Pieces graph = {{structure}}, data;
  size_t offset = 0;
  for (const Value* constant : constants_of(model.graph)) {
    const Tensor& tensor = *constant->constant;
    Piece message;
    if (data_name && tensor.byte_size() >= kSmallestExternal) {
      const size_t padding = (kPageSize - offset % kPageSize) % kPageSize;
      message = {external_tensor(*constant, *data_name, offset + padding)};
      data.push_back({std::string(padding, '\0'), &tensor});
      offset += data.back().size();
    } else {
      message = {tensor_header(*constant) + raw_data_prefix(tensor.byte_size()), &tensor};
    }
    graph.push_back({initializer_prefix(message.size()) + message.head, message.tensor});
  }
  return {Pieces{{model_header(model) + graph_prefix(total_size(graph))}} + graph, data};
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
  const std::string structure = graph_structure(model.graph);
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
