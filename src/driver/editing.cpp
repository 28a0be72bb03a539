#include "driver/editing.h"

#include "dims/parse.h"
#include "driver/inputs.h"
#include "edit/ports.h"
#include "onnx/writable.h"
#include "ops/schema.h"
#include "ops/survey.h"
#include "opset/opset.h"
#include "targets/fit.h"

namespace onnxport {
namespace fs = std::filesystem;
namespace {

using edit::FreedSize;

/// How many times the source's batch a freed one is verified at.
constexpr int64_t kShares = 3;

struct Edited {
  std::vector<std::string> frozen_inputs;
  std::vector<FreedSize> freed;
  std::map<std::string, size_t> positions;
};

size_t position_of(const Graph& graph, const std::string& name) {
  return std::ranges::find(graph.inputs, &input_named(graph, name)) - graph.inputs.begin();
}

/// The fixed axes for which `shapes` ask for something else; batches come first.
std::vector<FreedSize> sizes_to_free(const Graph& graph,
                                     const std::map<std::string, std::string>& shapes) {
  std::vector<FreedSize> sizes;
  for (const auto& [name, text] : shapes) {
    const Dims wanted = parse_shape(text), &has = input_named(graph, name).type.shape;
    for (size_t axis = 0; axis < has.size() && has.size() == wanted.size(); ++axis) {
      if (!has[axis].is_constant() || has[axis] == wanted[axis]) continue;
      const int64_t old = has[axis].integer();
      if (old == 0 || (wanted[axis].is_constant() && wanted[axis].integer() < 1))
        throw Error("shape-mismatch", "axis {} of `{}` cannot go from {} to {}", axis,
                    input_named(graph, name).name, old, wanted[axis].str())
            .usage();
      const std::string label = wanted[axis].is_constant()
                                    ? fmt::format("from_{}_to_{}", old, wanted[axis].integer())
                                    : wanted[axis].str();
      auto size = std::ranges::find(sizes, label, &FreedSize::label);
      if (size == sizes.end()) size = sizes.insert(size, {label, old});
      if (size->old != old)
        throw Error("shape-mismatch", "`{}` stands for axes that are fixed at {} and at {}", label,
                    size->old, old)
            .usage();
      size->axes.emplace_back(position_of(graph, name), axis);
      size->is_batch |= old == 1 || (axis == 0 && has.size() > 1);
    }
  }
  std::ranges::stable_sort(sizes, std::greater(), &FreedSize::is_batch);
  return sizes;
}

/// Runs `work` on nodes in the form that shape rules know, and then forgets what was inferred.
void in_current_form(Model& model, const std::function<void()>& work) {
  const int opset = model.opsets.contains("") ? model.opsets.at("") : 0;
  const bool is_known = opset > 0 && opset <= newest_opset();
  if (is_known) opset::raise(model);
  work();
  Facts facts = facts_of_inputs(model.graph);
  if (is_known) opset::lower(model, facts, opset);
  for_each_node(model.graph, [](const Node& node) {
    for (Value* result : node.outputs) {
      result->type = TensorType::unknown(result->type.dtype);
      result->elements.reset();
    }
  });
}

Edited edit_model(Loaded& source, const ConvertOptions& options,
                  const std::map<std::string, std::string>& shapes) {
  Model& model = *source.model;
  const Edits& edits = options.edits;
  Edited done;
  if (!options.keep_weight_inputs && !source.has_training_info)
    done.frozen_inputs = freeze_weight_inputs(model);
  if (!edits.inputs.empty() || !edits.outputs.empty() || !edits.dropped.empty())
    in_current_form(model, [&] {
      Facts facts = facts_of_inputs(model.graph);
      Survey(model, facts).visit(model.graph);
      edit::cut(model, edits);
    });
  done.freed = sizes_to_free(model.graph, shapes);
  for (FreedSize& size : done.freed) in_current_form(model, [&] { edit::free_size(model, size); });
  if (source.has_training_info && (!edits.empty() || !done.freed.empty()))
    throw Error("cannot-edit", "the model cannot be edited: its training information refers to it");
  set_input_shapes(model, shapes);
  for (const auto& [name, text] : shapes) done.positions[name] = position_of(model.graph, name);
  edit::rename_ports(model.graph, edits.renamed);
  return done;
}

/// "`x` and 2 more"
std::string first_of(const std::vector<std::string>& items, std::string_view quote) {
  return fmt::format("{0}{1}{0}{2}", quote, items[0],
                     items.size() > 1 ? fmt::format(" and {} more", items.size() - 1) : "");
}

std::string note_on(const FreedSize& size, const Graph& graph) {
  const auto& [input, axis] = size.axes[0];
  return fmt::format(
      "axis {} of `{}` was fixed at {}; {}{}", axis, graph.inputs[input]->name, size.old,
      size.is_batch ? "each sample along it is computed as in the source"
                    : "at other sizes the same operators run, with the same kernels, pads and "
                      "factors, which the source cannot confirm",
      size.repaired.empty() ? "" : "; repaired " + first_of(size.repaired, ""));
}

}  // namespace

/// A model as a file that lasts as long as this does.
class Editing::Scratch {
 public:
  Scratch(const std::unique_ptr<Model>& model, const Staging& beside, const Interrupt& interrupt)
      : staging_(beside.model().replace_filename("reference.onnx")) {
    make_writable(*model);
    write_model(*model, staging_, interrupt);
  }
  fs::path path() const { return staging_.model(); }

 private:
  Staging staging_;
};

std::vector<std::string> Editing::apply(Loaded& source) {
  Edited done = edit_model(source, options_, options_.shapes);
  freed_ = std::move(done.freed);
  positions_ = std::move(done.positions);
  std::vector<std::string> notes;
  if (!done.frozen_inputs.empty())
    notes.push_back(
        fmt::format("inputs that have an initializer are now constants: {}; to keep them, use "
                    "`--keep-weight-inputs`",
                    first_of(done.frozen_inputs, "`")));
  for (const FreedSize& size : freed_) notes.push_back(note_on(size, source.model->graph));
  return notes;
}

std::unique_ptr<Model> Editing::variant(const Shapes& shapes) const {
  Loaded source = read_model(options_.source, interrupt_);
  edit_model(source, options_, shapes);
  if (exact_samples_) targets::spell_out_nearest(*source.model);
  return std::move(source.model);
}

Editing::Shapes Editing::shapes_with_freed(bool as_they_were) const {
  Shapes shapes;
  for (const auto& [name, text] : options_.shapes) {
    std::vector<std::string> sizes = mapped(parse_shape(text), &Expr::str);
    for (const FreedSize& size : freed_)
      for (const auto& [input, axis] : size.axes)
        if (input == positions_.at(name))
          sizes[axis] = as_they_were ? std::to_string(size.old) : size.label;
    shapes[name] = join(sizes, ",");
  }
  return shapes;
}

// The source runs only at its own sizes, so these are all the comparisons that it can take part in.
std::vector<Trial> Editing::compare_with_source(const fs::path& file, const Staging& staging,
                                                Runtime& runtime) const {
  std::vector<Trial> trials;
  const auto compare = [&](const std::unique_ptr<Model>& reference, const std::string& purpose) {
    try {
      const Scratch written(reference, staging, interrupt_);
      for (Trial trial : verify_file(written.path(), file, {}, runtime, interrupt_).trials) {
        trial.purpose += ", " + purpose;
        trials.push_back(std::move(trial));
      }
    } catch (const Error& error) {
      if (error.diagnostic.fault == Fault::Model) throw;
      trials.push_back({.purpose = purpose, .skipped = error.what()});
    }
  };
  compare(variant(shapes_with_freed(true)), "at the source's sizes");
  for (const FreedSize& size : freed_) {
    if (!size.is_batch) continue;
    const auto reference = variant(shapes_with_freed(true));
    edit::run_in_shares(*reference, size, kShares);
    compare(reference, fmt::format("a batch of {} against {} runs of the source",
                                   kShares * size.old, kShares));
  }
  return trials;
}

Verification Editing::verify(const Staging& staging, Runtime& runtime, Runtime& runs_file) const {
  // The written file declares the shapes that were asked for.
  const TrialOptions trials{options_.trial_shapes, options_.ranges, options_.examples, &runs_file};
  if (options_.edits.empty() && freed_.empty() && !exact_samples_)
    return verify_file(options_.source, staging.model(), trials, runtime, interrupt_);
  std::vector<Trial> against_source;
  if (!freed_.empty()) {
    // A file that is fixed at a new size cannot run at the source's.
    const Scratch open(variant(shapes_with_freed(false)), staging, interrupt_);
    against_source = compare_with_source(open.path(), staging, runtime);
  }
  const Scratch edited(variant(options_.shapes), staging, interrupt_);
  Verification done = verify_file(edited.path(), staging.model(), trials, runtime, interrupt_);
  if (!freed_.empty())
    for (Trial& trial : done.trials) trial.purpose += ", against the graph before simplifying";
  done.trials = against_source + done.trials;
  return done;
}

}  // namespace onnxport
