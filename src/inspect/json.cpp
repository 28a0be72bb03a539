#include "inspect/changes.h"
#include "inspect/json_parts.h"

namespace onnxport {
namespace {

using Json = nlohmann::ordered_json;

Json own_port_json(const Inspection::Port& port) { return port_json(port.name, port.type); }

Json quantity_json(const Quantity& quantity) {
  return {{"formula", quantity.formula},
          {"rough", quantity.rough},
          {"value", quantity.value ? Json(*quantity.value) : Json()},
          {"is_lower_bound", quantity.is_lower_bound}};
}

Json problem_json(const Problem& problem) {
  return {{"code", problem.diagnostic.code},
          {"message", problem.diagnostic.message},
          {"warning", problem.is_warning},
          {"node", or_null(problem.node)},
          {"op", or_null(problem.op)}};
}

Json inspection_json(const Inspection& file) {
  Json sizes = Json::object(), types = Json::object(), targets = Json::object();
  for (const auto& [name, size] : file.sizes) sizes[name] = size ? Json(*size) : Json();
  for (const auto& [dtype, count] : file.parameters) types[std::string(name_of(dtype))] = count;
  for (const auto& [target, obstacles] : file.targets) targets[target] = obstacles;
  // The names are distinct already, and inserting one by one would search them all each time.
  const Json::object_t operators(file.operators.begin(), file.operators.end());
  return {{"ok", true},
          {"path", file.path.string()},
          {"bytes", file.bytes},
          {"nodes", file.nodes},
          {"opset", file.opset},
          {"producer", or_null(file.producer)},
          {"sizes", sizes},
          {"inputs", mapped(file.inputs, own_port_json)},
          {"outputs", mapped(file.outputs, own_port_json)},
          {"requirements", file.requirements},
          {"operators", operators},
          {"parameters",
           {{"count", file.parameter_count()}, {"bytes", file.parameter_bytes}, {"types", types}}},
          {"flops", quantity_json(file.flops)},
          {"memory", quantity_json(file.memory)},
          {"targets", targets},
          {"problems", mapped(file.problems, problem_json)},
          {"notes", file.notes}};
}

Json change_json(const Change& change) {
  return {{"topic", change.topic},
          {"name", or_null(change.name)},
          {"before", or_null(change.before)},
          {"after", or_null(change.after)}};
}

Json node_json(const NodeChange& change) {
  return {{"change", name_of(change.kind)},
          {"name", change.name},
          {"op", change.op},
          {"details", change.details}};
}

}  // namespace

std::string to_json(const Inspection& inspection) { return dumped(inspection_json(inspection)); }

std::string to_json(const Changes& changes) {
  return dumped({{"ok", true},
                 {"before", inspection_json(changes.before)},
                 {"after", inspection_json(changes.after)},
                 {"changes", mapped(changes.summary, change_json)},
                 {"nodes", mapped(changes.nodes, node_json)},
                 {"notes", changes.notes}});
}

}  // namespace onnxport
