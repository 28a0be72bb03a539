// The rows that the terminal and the page both show. Private to this layer.
#pragma once

#include "inspect/changes.h"

namespace onnxport::inspect {

struct Row {
  std::string label;
  std::vector<std::string> lines;
};

/// Neither has a row with no lines.
std::vector<Row> rows_of(const Inspection& file);
std::vector<Row> rows_of(const Changes& changes);

/// Whether the lines of such a row are short items that belong side by side.
bool is_list(const std::string& label);

/// "102.2 MB, 122 nodes, opset 20"
std::string headline(const Inspection& file);
std::string flops_text(const Quantity& flops);
std::string memory_text(const Quantity& memory);

}  // namespace onnxport::inspect
