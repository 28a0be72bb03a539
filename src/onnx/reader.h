// Reading an ONNX file. Weights are borrowed from the mapped file, and never copied.
#pragma once

#include "onnx/writer.h"

namespace onnxport {

struct Loaded {
  std::unique_ptr<Model> model;
  /// The files of external data, with links resolved.
  std::vector<std::filesystem::path> data_paths;
  size_t bytes = 0;  // of all files
  size_t nodes = 0;  // as the file counts them: with Constant nodes, and with those of bodies
  /// Whether it describes how to train the initializers, which then are not constants.
  bool has_training_info = false;
};

/// Something that is wrong with a file, and the node at fault, if any.
struct Finding {
  Finding(const Error& error, const Node* node = nullptr)  // NOLINT: implicit
      : diagnostic(error.diagnostic), node(node) {}

  Diagnostic diagnostic;
  const Node* node;
};
using Findings = std::vector<Finding>;

/// Nodes come out sorted. It checks what the graph's structure needs, but no operator's schema; a
/// node whose domain the file does not import has opset 0. What cannot be read at all is a usage
/// error, and a broken graph an ordinary one. With `findings`, those go there, and so does what
/// ONNX forbids but does no harm; the model then has stand-ins for what is broken.
Loaded read_model(
    const std::filesystem::path& path, const Interrupt& interrupt = [] {},
    Findings* findings = nullptr);
/// The same for bytes in memory, which cannot have external data.
Loaded parse_model(std::string bytes);

/// A serialised FunctionProto, such as a schema's body. Its nodes and values belong to `model`, but
/// the function is not added to it. The bytes must outlive the model.
Function read_function(std::string_view message, Model& model);

}  // namespace onnxport
