#include "driver/lineage.h"

#include "support/names.h"

namespace onnxport {

Lineage::Lineage(Model& model) {
  for_each_node(model.graph, [&](Node& node) {
    if (node.name.empty() || (node.extras == nullptr && !contains(node.name, '/'))) return;
    node.where = std::make_shared<const Location>(*node.where);
    parents_[node.where] = {node.name, node.extras};
  });
}

void Lineage::pass_on(Model& model) const {
  if (parents_.empty()) return;
  Names names;
  for_each_node(model.graph, [&](const Node& node) { names.take_if_free(node.name); });
  for_each_node(model.graph, [&](Node& node) {
    const auto found = parents_.find(node.where);
    if (!node.name.empty() || found == parents_.end()) return;
    const auto& [name, extras] = found->second;
    node.name = names.take(fmt::format("{}_{}", name, node.op_type()));
    if (extras != nullptr) node.extras = std::make_shared<const Extras>(Extras{extras->fields});
  });
}

}  // namespace onnxport
