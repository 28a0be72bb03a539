#include "inspect/inspect.h"

#include <onnx-ml.pb.h>

#include "inspect/costs.h"
#include "inspect/listing.h"
#include "inspect/shapes.h"
#include "onnx/reader.h"
#include "onnx/writable.h"
#include "support/faults.h"
#include "targets/catalog.h"
#include "targets/objections.h"

namespace onnxport {
namespace {

using namespace inspect;

/// What is wrong with the file is for `check_model` to say.
Loaded read_leniently(const std::filesystem::path& path, const Interrupt& interrupt) {
  Findings ignored;
  return read_model(path, interrupt, &ignored);
}

std::string producer_of(const Model& model) {
  onnx::ModelProto header;
  if (model.extras == nullptr || !header.ParseFromString(model.extras->fields)) return "";
  const std::string& version = header.producer_version();
  return header.producer_name() + (version.empty() ? "" : " " + version);
}

std::vector<std::pair<std::string, size_t>> count_operators(const Loaded& loaded) {
  const Model& model = *loaded.model;
  std::map<std::string, size_t> counts;
  for_each_node(model.graph, [&](const Node& node) { ++counts[node.op]; });
  // The reader makes values of Constant nodes.
  if (const size_t others = count_nodes(model.graph); loaded.nodes > others)
    counts["Constant"] += loaded.nodes - others;
  std::vector<std::pair<std::string, size_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
  return sorted;
}

/// Scalars and short lists of integers are operands, such as an epsilon or a shape.
bool is_parameter(const Tensor& tensor) {
  const bool may_list_sizes = tensor.dtype() == DType::Int64 || tensor.dtype() == DType::Int32;
  return !tensor.shape().empty() && !(may_list_sizes && tensor.numel() <= kMostAxes);
}

void count_parameters(const Model& model, Inspection& found) {
  for (const Value* value : initializers(model)) {
    const Tensor* tensor = stored_tensor(*value);
    if (tensor == nullptr || !is_parameter(*tensor)) continue;
    found.parameters[tensor->dtype()] += tensor->numel();
    found.parameter_bytes += tensor->byte_size();
  }
}

void describe_ports(const Graph& graph, Inspection& found) {
  for (const Value* input : graph.inputs)
    if (input->fallback == nullptr) found.inputs.push_back({input->name, shown(input->type)});
  for (size_t i = 0; i < graph.outputs.size(); ++i)
    found.outputs.push_back({graph.ports[i].name, shown(graph.outputs[i]->type)});
}

std::vector<Inspection::Fit> fits_of(const std::filesystem::path& path, bool is_sound,
                                     const Interrupt& interrupt) {
  const Loaded loaded = read_leniently(path, interrupt);
  std::optional<targets::Audit> audit;
  if (is_sound) audit.emplace(*loaded.model);
  return mapped(targets::shipped_targets(), [&](const targets::Target& target) {
    interrupt();
    if (!audit) return Inspection::Fit{target->name, {"the file is not valid ONNX"}};
    Inspection::Fit fit{target->name};
    std::set<std::string> seen;
    for (const targets::Objection& each : audit->objections(*target)) {
      const std::string text = (each.node != nullptr ? each.node->op + ": " : "") + each.reason;
      if (!each.is_tolerated && seen.insert(text).second) fit.obstacles.push_back(text);
    }
    return fit;
  });
}

/// A frozen size leaves a file that loads.
bool breaks_the_format(const Problem& problem) {
  return !problem.is_warning && problem.diagnostic.code != "frozen-size";
}

Inspection examine(const std::filesystem::path& path, const GivenSizes& sizes,
                   const Interrupt& interrupt) {
  Loaded loaded = read_leniently(path, interrupt);
  Model& model = *loaded.model;
  Inspection found{.path = path,
                   .bytes = loaded.bytes,
                   .nodes = loaded.nodes,
                   .opset = model.opsets.contains("") ? model.opsets.at("") : 0,
                   .producer = producer_of(model),
                   .operators = count_operators(loaded),
                   .problems = check_model(path, interrupt).problems};
  found.listing = std::make_shared<Listing>(std::move(loaded.model));
  count_parameters(model, found);

  const Sizing sizing =
      infer_shapes(model, sizes, found.producer.starts_with("onnxport "), interrupt);
  for (const std::string& name : sizing.sizes)
    found.sizes[name] = sizes.contains(name) ? std::optional(sizes.at(name)) : std::nullopt;
  found.requirements = sizing.requirements;
  found.notes = sizing.notes;
  describe_ports(model.graph, found);
  found.flops = count_flops(model.graph, found.notes);
  found.memory = peak_memory(model.graph, found.notes);
  found.targets = fits_of(path, std::ranges::none_of(found.problems, breaks_the_format), interrupt);
  return found;
}

}  // namespace

int64_t Inspection::parameter_count() const {
  int64_t total = 0;
  for (const auto& [dtype, count] : parameters) total += count;
  return total;
}

Inspection inspect_model(const std::filesystem::path& path, const GivenSizes& sizes,
                         const Interrupt& interrupt) {
  return with_faults_as_errors([&] { return examine(path, sizes, interrupt); });
}

}  // namespace onnxport
