#include "driver/report.h"

#include "onnx/declarations.h"

namespace onnxport {

void describe_model(const Model& model, Report& report) {
  const auto port_of = [](const Value* value) {
    return Port{value->name, shown_type(declaration_of(*value))};
  };
  report.nodes = count_nodes(model.graph);
  report.opset = model.opsets.contains("") ? model.opsets.at("") : 0;
  report.inputs = mapped(model.graph.inputs, port_of);
  report.outputs = mapped(model.graph.outputs, port_of);
}

void describe_files(const Written& written, const Staging& staging,
                    const std::filesystem::path& path, Report& report) {
  report.path = path;
  report.bytes = written.bytes;
  if (written.has_data_file)
    report.data_path = (is_symlink(path) ? staging.destination() : path).string() + ".data";
}

}  // namespace onnxport
