#include "saved/aliases.h"

#include <set>

#include "saved/schemas.h"
#include "trace/aliasing.h"

namespace onnxport::saved {
namespace {

std::string_view stem_of(std::string_view op) { return op.substr(0, op.find('.')); }

/// Whether the elements fill their memory, with the axes in this order from the inside.
bool is_dense(const Meta& meta, const Ints& order) {
  int64_t inside = 1;
  return meta.strides && std::ranges::all_of(order, [&](int64_t axis) {
           const int64_t size = meta.shape[axis].hint.value_or(0), before = inside;
           return size == 1 || (!__builtin_mul_overflow(before, size, &inside) &&
                                meta.strides->at(axis) == before);
         });
}

Ints row_major_order(const Meta& meta) {
  const Ints axes = iota(0, std::ssize(meta.shape));
  return {axes.rbegin(), axes.rend()};
}

bool is_row_major(const Meta& meta) { return is_dense(meta, row_major_order(meta)); }

/// A copy is contiguous, and a view is so exactly if its base is.
bool is_view_in_example(const Body& body, const Step& step) {
  const Sharing sharing = sharing_of(body, step);
  if (sharing != Sharing::ByStrides) return sharing == Sharing::Always;
  return is_row_major(body.meta_of(step.inputs.at(0).name)) ==
         is_row_major(body.meta_of(step.outputs.at(0).name));
}

bool is_true(const Argument* argument) {
  return argument != nullptr && argument->constant.get<Expr>() != nullptr &&
         argument->constant.get<Expr>()->is_true();
}

/// Follows each tensor back to the weight that it may be a view of.
class Writes {
 public:
  using Bases = std::map<std::string, const Weight*>;

  /// Returns the base of each output.
  std::vector<const Weight*> scan(const Body& body, Bases bases) {
    for (const Step& step : body.steps) {
      if (const Argument* inner = wrapped_body(step)) {
        Bases passed;
        const auto given = part(step.inputs, inner - step.inputs.data() + 1);
        for (size_t i = 0; i < std::min(given.size(), inner->body->inputs.size()); ++i)
          passed[inner->body->inputs[i].name] = bases[given[i].name];
        const auto results = scan(*inner->body, passed);
        for (size_t i = 0; i < std::min(results.size(), step.outputs.size()); ++i)
          bases[step.outputs[i].name] = results[i];
      }
      const Schema* schema = Schema::find(step.op);
      const Weight* base = step.inputs.empty() ? nullptr : bases[step.inputs[0].name];
      if (schema == nullptr || base == nullptr) continue;
      if (schema->memory == kInPlace) written.insert(base);
      if (is_view_in_example(body, step))
        for (const Argument& output : step.outputs) bases[output.name] = base;
    }
    return mapped(body.outputs, [&](const Argument& output) { return bases[output.name]; });
  }

  std::set<const Weight*> written;
};

}  // namespace

Sharing sharing_of(const Body& body, const Step& step) {
  static const std::set<std::string_view> undeclared_views = {
      "aten::atleast_1d", "aten::atleast_2d",     "aten::atleast_3d", "aten::broadcast_tensors",
      "aten::einsum",     "aten::cartesian_prod", "aten::meshgrid",   "aten::sum_to_size"};
  const std::string_view stem = stem_of(step.op);
  if (undeclared_views.contains(stem)) return Sharing::Maybe;
  const MemoryUse use = Schema::find(step.op)->memory;
  const bool converts = stem == "aten::to" || stem == "aten::type_as";
  if (use != kView && use != kInPlace && use != kChangesView && !converts) return Sharing::Never;
  if (!converts) return copies_by_layout(step.op) ? Sharing::ByStrides : Sharing::Always;
  if (body.meta_of(step.inputs.at(0).name).dtype != body.meta_of(step.outputs.at(0).name).dtype ||
      is_true(step.input("copy")))
    return Sharing::Never;
  return step.input("memory_format") == nullptr ? Sharing::Always : Sharing::Maybe;
}

void set_layout(Place& place, const Meta& meta) {
  // An axis of one element does not show its place in the order.
  const auto is_hidden = [](const Size& size) { return !size.formula.empty() && size.hint <= 1; };
  if (!meta.strides || std::ranges::any_of(meta.shape, is_hidden)) return;
  place.strides = *meta.strides;
  Ints order = row_major_order(meta);
  std::ranges::stable_sort(order, {}, [&](int64_t axis) { return place.strides[axis]; });
  if (is_dense(meta, order))
    place.layout = is_row_major(meta) ? Layout::RowMajor : Layout::Permuted;
}

const Argument* wrapped_body(const Step& step) {
  if (step.op != "higher_order::wrap_with_set_grad_enabled" &&
      step.op != "higher_order::wrap_with_autocast")
    return nullptr;
  const auto found = std::ranges::find_if(
      step.inputs, [](const Argument& input) { return input.body != nullptr; });
  if (found == step.inputs.end()) throw damaged("a step lacks its body");
  if (step.op.ends_with("autocast") && is_true(&step.inputs.at(2)))
    throw Error("unsupported-program", "the saved program leaves its types to `torch.autocast`")
        .at(*step.where)
        .help("call `run_decompositions()` on the program before saving it");
  return &*found;
}

std::vector<const Weight*> changed_weights(const Program& program) {
  Writes::Bases bases;
  for (const Weight& weight : program.weights) bases[weight.name] = &weight;
  Writes writes;
  writes.scan(program.body, bases);
  std::vector<const Weight*> changed;
  for (const Weight& weight : program.weights) {
    if (weight.next.empty() && !writes.written.contains(&weight)) continue;
    if (std::ranges::count(program.weights, weight.storage, &Weight::storage) > 1)
      throw Error("state", "the program changes `{}`, whose memory another weight shares",
                  weight.path)
          .help("give it memory of its own with `clone()`");
    if (!is_plain(weight.tensor.dtype()))
      throw Error("state", "the program changes `{}`, which is complex", weight.path)
          .help("keep it as pairs of real numbers");
    changed.push_back(&weight);
  }
  return changed;
}

}  // namespace onnxport::saved
