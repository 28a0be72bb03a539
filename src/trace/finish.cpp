#include "trace/finish.h"

#include <set>

#include "ops/ops.h"
#include "passes/simplify.h"
#include "trace/entry.h"
#include "trace/schedule.h"

namespace onnxport {
namespace {

bool depends_on_values(const Requirement& requirement) { return is_anonymous(requirement.whole()); }

void check_example(Facts& facts, const Point& example) {
  for (const Requirement& requirement : facts.essential_requirements())
    if (requirement.whole().is_false())
      throw Error("unsupported-operator", "onnxport cannot export this operator at these sizes")
          .at(requirement.where)
          .help("compute this with other operators, or outside the exported model");
    else if (!example.satisfies(requirement.whole()))
      throw Error("unsupported-operator", "onnxport can export this only where `{}`",
                  requirement.cond.str())
          .at(requirement.where)
          .note(fmt::format("the example has {}", example.str()))
          .help("give these sizes fixed values in the shapes");
}

/// Requirements on values cannot be checked at the entry, so the first output waits for them.
void check_values(Recorder& recorder, Vals& outputs) {
  std::vector<Requirement> late = recorder.facts().requirements();
  std::erase_if(late, std::not_fn(depends_on_values));
  const Val zero = recorder.checked(late);
  if (!zero || outputs.empty()) return;
  const DType dtype = outputs[0].dtype();
  outputs[0] = recorder
                   .typed_node(tying_operator(dtype), {outputs[0], cast(zero, dtype)}, {},
                               {outputs[0]->type})
                   ->outputs[0];
}

void name_outputs(Graph& graph, const std::vector<std::string>& names) {
  std::set<std::string> taken;
  for (const Value* input : graph.inputs) taken.insert(input->name);
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    std::string name = names[i];
    while (!taken.insert(name).second) name += ".out";
    graph.outputs[i]->name = name;
  }
}

}  // namespace

void finish_capture(Recorder& recorder, const std::vector<std::pair<std::string, Val>>& outputs) {
  Capture& capture = recorder.capture();
  Vals values = mapped(outputs, [](const auto& output) { return output.second; });
  check_values(recorder, values);
  Graph scheduled = schedule(recorder, values);
  capture.facts->forget(0, depends_on_values);
  capture.facts->move_to(recorder.signature().example);
  check_example(*capture.facts, recorder.signature().example);
  Graph& graph = capture.model->graph;
  graph.nodes = std::move(scheduled.nodes);
  graph.outputs = std::move(scheduled.outputs);
  simplify_captured(*capture.model, *capture.facts);
  for_each_node(graph, [&](const Node& node) {
    if (node.op == kCheck) capture.value_checks.push_back(*node.where);
  });
  name_outputs(graph, mapped(outputs, [](const auto& output) { return output.first; }));
  add_entry(capture, recorder.signature());
}

}  // namespace onnxport
