#include "onnx/reader.h"

#include "onnx/graph_reader.h"
#include "support/ordering.h"

namespace onnxport {
namespace {

constexpr int64_t kFirstIrWithOpsets = 3;

Error not_a_model(std::string_view what, std::string help) {
  return Error("bad-file", "the file is {}, not an ONNX model", what).help(std::move(help)).usage();
}

/// Names the things that are often found where a model should be.
void reject_lookalikes(std::string_view bytes) {
  const std::string_view head = bytes.substr(0, 256);
  const std::string_view text =
      head.substr(std::min(head.find_first_not_of(" \t\r\n\xef\xbb\xbf"), head.size()));
  const auto has_at = [&](size_t at, std::string_view mark) {
    return head.size() > at && head.substr(at).starts_with(mark);
  };
  if (bytes.empty()) throw not_a_model("empty", "if it was downloaded or copied, do that again");
  if (is_lfs_pointer(bytes))
    throw not_a_model("a Git LFS pointer", "fetch the real file with `git lfs pull`");
  if (text.starts_with("<!") || text.starts_with("<h") || text.starts_with("<H") ||
      text.starts_with("<?xml"))
    throw not_a_model("an HTML page", "download the file itself, not the page that shows it");
  if (has_at(0, "PK\3\4"))
    throw not_a_model("a ZIP archive", "unpack it; for a PyTorch checkpoint, use `export`");
  if (has_at(0, "\x1f\x8b")) throw not_a_model("compressed with gzip", "unpack it first");
  if (has_at(4, "ORTM"))
    throw not_a_model("in ONNX Runtime's own format", "use the .onnx file that it was made from");
  if (bytes.size() > INT32_MAX)
    throw Error("too-large", "the file has {} bytes, and an ONNX file less than 2 GB", bytes.size())
        .help("save the model with its weights as external data")
        .usage();
}

/// Whoever follows calls may then recurse.
void check_calls(const std::vector<Function>& functions) {
  std::map<std::pair<std::string, std::string>, size_t> positions;
  for (size_t i = 0; i < functions.size(); ++i)
    if (!positions.try_emplace({functions[i].op, functions[i].overload}, i).second)
      throw Error("defined-twice", "the function `{}` is defined twice", functions[i].op);
  const auto calls = mapped(functions, [&](const Function& function) {
    std::vector<size_t> called;
    for_each_node(function.graph, [&](const Node& node) {
      const auto found = positions.find({node.op, node.overload});
      if (found != positions.end()) called.push_back(found->second);
    });
    return called;
  });
  const auto [order, cycle] = order_by_needs(calls);
  if (!cycle.empty())
    throw Error("cycle", "the function `{}` calls itself", functions[cycle[0]].op);
  std::vector<size_t> depths(functions.size(), 1);
  for (const size_t caller : order) {
    for (const size_t called : calls[caller])
      depths[caller] = std::max(depths[caller], depths[called] + 1);
    if (depths[caller] > kDeepestNesting)
      throw Error("too-deep", "calls of functions are nested more than {} deep", kDeepestNesting);
  }
}

Loaded read_bytes(std::string_view bytes, TensorReader tensors, const Interrupt& interrupt,
                  Findings* findings = nullptr) {
  reject_lookalikes(bytes);
  using Proto = onnx::ModelProto;
  Proto proto;
  const Fields held =
      parse_except(bytes, proto, {Proto::kGraphFieldNumber, Proto::kFunctionsFieldNumber});
  const auto graph = one_of(held, Proto::kGraphFieldNumber);
  if (!graph) throw malformed("it has no graph");
  if (proto.ir_version() <= 0) throw malformed("it has no IR version");

  Loaded loaded{.model = std::make_unique<Model>(),
                .bytes = bytes.size(),
                .has_training_info = proto.training_info_size() > 0};
  Model& model = *loaded.model;
  model.ir_version = proto.ir_version();
  model.opsets = read_opsets(proto.opset_import());
  if (model.opsets.empty() && model.ir_version < kFirstIrWithOpsets) model.opsets[""] = 1;
  if (model.opsets.empty()) throw malformed("it imports no opset, so it may be cut short");
  GraphReader reader(model, tensors, model.opsets, interrupt, findings);
  model.graph = reader.graph(*graph, loaded.has_training_info);
  loaded.nodes = reader.nodes_read();
  for (const auto function : all_of(held, Proto::kFunctionsFieldNumber))
    model.functions.push_back(
        GraphReader(model, tensors, model.opsets, interrupt, findings).function(function));
  try {
    check_calls(model.functions);
  } catch (const Error& error) {
    reader.fail(error);
  }
  proto.clear_ir_version(), proto.clear_opset_import();
  model.extras = std::make_shared<const Extras>(Extras{proto.SerializeAsString()});

  loaded.data_paths = tensors.external().paths();
  for (const auto& path : loaded.data_paths) loaded.bytes += file_size(path);
  return loaded;
}

}  // namespace

Loaded read_model(const std::filesystem::path& path, const Interrupt& interrupt,
                  Findings* findings) {
  const auto file = std::make_shared<const MappedFile>(path);
  try {
    return read_bytes(file->bytes(), {file, path}, interrupt, findings);
  } catch (Error& error) {
    throw error.note(fmt::format("while reading `{}`", path.string()));
  }
}

Loaded parse_model(std::string bytes) {
  const auto held = std::make_shared<const std::string>(std::move(bytes));
  return read_bytes(*held, {held, {}}, [] {});
}

Function read_function(std::string_view message, Model& model) {
  TensorReader tensors(nullptr, {});
  return GraphReader(model, tensors, model.opsets, [] {}).function(message);
}

}  // namespace onnxport
