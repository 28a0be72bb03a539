#include "verify/locate.h"

#include "onnx/origin.h"
#include "onnx/reader.h"
#include "support/faults.h"
#include "support/progress.h"
#include "verify/bisection.h"
#include "verify/search.h"
#include "verify/wording.h"

namespace onnxport {
namespace {

/// The runtime is at fault if the file as written is this many times nearer to the reference.
constexpr double kMuchNearer = 10;

std::unique_ptr<Model> read_with_origins(const Dispute& dispute, const Interrupt& interrupt) {
  std::unique_ptr<Model> model = read_model(dispute.file, interrupt).model;
  read_origins(*model);
  if (dispute.written_from == nullptr) return model;
  std::map<std::string, std::shared_ptr<const Location>> places;
  for_each_node(*dispute.written_from, [&](const Node& node) { places[node.name] = node.where; });
  for_each_node(model->graph, [&](Node& node) {
    if (!node.name.empty() && places.contains(node.name)) node.where = places.at(node.name);
  });
  return model;
}

bool is_right_as_written(const Dispute& dispute) {
  Tensors written;
  try {
    dispute.trusted.load_as_written(dispute.file);
    const std::vector<Tensors> results = dispute.trusted.run_nested(dispute.feed);
    if (!dispute.output) return true;
    written = results.at(*dispute.output);
  } catch (const Error&) {
    return false;
  }
  if (written.size() != 1 || dispute.got.size() != 1 || dispute.expected.size() != 1) return false;
  return kMuchNearer * error_of(written[0], dispute.expected[0]) <
         error_of(dispute.got[0], dispute.expected[0]);
}

Divergence search(const Dispute& dispute, const Interrupt& interrupt) {
  const auto model = read_with_origins(dispute, interrupt);
  if (is_right_as_written(dispute)) return {.culprit = bisect_runtime(*model, dispute, interrupt)};
  return search_graph(*model, dispute, interrupt);
}

}  // namespace

Divergence locate(const Dispute& dispute, Error& error, const Interrupt& interrupt) {
  show_step("looking for the node at fault");
  Divergence found;
  try {
    found = with_faults_as_errors([&] { return search(dispute, interrupt); });
  } catch (const Error& failure) {
    error.note("the node at fault was not found: " + failure.diagnostic.message);
    return found;
  }
  if (!found.culprit) {
    error.note("the node at fault was not found: run a few at a time, all nodes are right");
    return found;
  }
  error.diagnostic.where = found.culprit->where;
  error.diagnostic.notes = found.culprit->notes + error.diagnostic.notes;
  return found;
}

std::vector<NodeError> errors_along(const Dispute& run, const Interrupt& interrupt) {
  return search_graph(*read_with_origins(run, interrupt), run, interrupt).errors;
}

}  // namespace onnxport
