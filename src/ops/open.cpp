#include "ops/open.h"

#include <unordered_set>

#include "ops/ops.h"
#include "ops/rules.h"
#include "ops/size_nodes.h"
#include "support/setting.h"

namespace onnxport {
namespace {

constexpr int kMostStepsBack = 16;

/// Knowing this spares every slice by the number its handling of negative ends.
bool is_never_negative(const Value& x, int steps = kMostStepsBack) {
  static const std::unordered_set<std::string_view> counting = {"ArgMax", "ArgMin", "NonZero",
                                                                "Shape"};
  static const std::unordered_set<std::string_view> like_first = {
      "CumSum",    "Expand",  "Gather", "GatherElements", "GatherND",  "ReduceMax", "ReduceMin",
      "ReduceSum", "Reshape", "Slice",  "Squeeze",        "Transpose", "Unsqueeze"};
  if (x.type.dtype == DType::Bool) return true;
  if (x.elements)
    return std::ranges::all_of(*x.elements, [](Expr e) { return ge(e, 0).is_true(); });
  if (x.producer == nullptr || steps == 0) return false;
  const Node& node = *x.producer;
  const auto holds = [&](size_t i) { return is_never_negative(*node.inputs[i], steps - 1); };
  if (node.op == "Cast") return node.inputs[0]->type.dtype == DType::Bool;
  if (node.op == "Add") return holds(0) && holds(1);
  return counting.contains(node.op) || (like_first.contains(node.op) && holds(0));
}

/// The most that an operator can select.
std::optional<Dim> most_results(const std::string& op, const Vals& inputs) {
  if (op == "NonZero" || op == "Unique") return inputs[0].numel();
  if (op == "Compress" || op == "NonMaxSuppression") return inputs[1].numel();
  return std::nullopt;
}

}  // namespace

OpenBuilder& OpenBuilder::current() {
  auto* builder = dynamic_cast<OpenBuilder*>(&Builder::current());
  if (builder == nullptr)
    throw Error("data-dependent-shape", "the shape of this result depends on tensor values");
  return *builder;
}

std::string OpenBuilder::next_name() { return model().unknown_size().name(); }

Vals OpenBuilder::node(const std::string& op, const Vals& inputs, Attributes attributes,
                       size_t results) {
  Opening opening{op, inputs, attributes, {}};
  const Setting<Opening*> building(opening_, &opening);
  Vals built = Builder::node(op, inputs, attributes, results);
  if (!opening.sizes.empty()) define_sizes(opening, built);
  return built;
}

Dim OpenBuilder::open_size() {
  if (opening_ == nullptr) return Builder::open_size();
  // The symbols are part of the node's type, so a node without results stands for its identity.
  const Node* request = typed_node(opening_->op, opening_->inputs, opening_->attributes, {});
  const auto [entry, is_new] = sizes_.try_emplace({request, opening_->sizes.size()});
  if (is_new) entry->second = Expr::symbol(next_name());
  return opening_->sizes.emplace_back(entry->second);
}

void OpenBuilder::define_sizes(const Opening& opening, const Vals& results) {
  for (const Dim size : opening.sizes) {
    const auto holder =
        std::ranges::find_if(results, [&](Val x) { return contains(x.shape(), size); });
    if (holder == results.end()) continue;
    const int64_t axis = std::ranges::find(holder->shape(), size) - holder->shape().begin();
    sources_[size] =
        typed_node("Shape", {*holder}, {{"start", axis}, {"end", axis + 1}}, {{DType::Int64, {1}}})
            ->outputs[0];
    if (const auto most = most_results(opening.op, opening.inputs)) facts().know(le(size, *most));
  }
}

Expr OpenBuilder::read(Val tensor, bool is_size) {
  const auto step = [&](const std::string& op, const Vals& inputs, Attributes attributes,
                        DType dtype) -> Val {
    return typed_node(op, inputs, std::move(attributes), {{dtype, {1}}})->outputs[0];
  };
  const DType wide = is_float(tensor.dtype()) ? DType::Float64 : DType::Int64;
  is_size = wide == DType::Int64 && (is_size || is_never_negative(*tensor.get()));
  Val source = tensor;
  if (source.shape() != Dims{1}) source = step("Reshape", {source, ints({1})}, {}, source.dtype());
  if (source.dtype() != wide)
    source = step("Cast", {source}, {{"to", static_cast<int64_t>(wide)}}, wide);
  const auto [entry, is_new] = symbols_.try_emplace({source.get(), is_size});
  if (is_new)
    entry->second = is_size ? Expr::symbol(next_name())
                            : Expr::variable(next_name(), is_float(wide) ? Sort::Real : Sort::Int);
  sources_[entry->second] = source;
  return tensor.dtype() == DType::Bool ? ge(entry->second, 1) : entry->second;
}

Val OpenBuilder::symbolic(const TensorType& type, const std::vector<Expr>& elements) {
  if (std::ranges::none_of(elements, is_anonymous)) return Builder::symbolic(type, elements);
  SizeNodes nodes(*this);
  std::unordered_set<Expr> seen;
  const std::function<void(Expr)> define_parts = [&](Expr e) {
    if (e.is_constant() || !seen.insert(e).second) return;
    std::ranges::for_each(e.args(), define_parts);
    // What the inputs' sizes give is computed once, at the entry.
    if (!is_anonymous(e)) return nodes.define(e, Builder::symbolic({dtype_of(e.sort()), {1}}, {e}));
    if (e.kind() != Kind::Symbol) return;
    const auto source = sources_.find(e);
    if (source == sources_.end())
      throw Error("lost-size", "this uses a number that left a loop or a branch out of sight")
          .at(*where())
          .help("hand it on in a local variable, or return it");
    nodes.define(e, source->second);
    const Node* widening = source->second->producer;
    if (widening != nullptr && widening->op == "Cast" &&
        widening->inputs[0]->type.dtype == DType::Bool)
      nodes.define_flag(ge(e, 1), widening->inputs[0]);
  };
  std::ranges::for_each(elements, define_parts);
  const Val computed = nodes.tensor_of({.type = type, .elements = elements});
  return typed_node(kComputedSizes, {computed}, {}, {type}, elements)->outputs[0];
}

Val OpenBuilder::checked(const std::vector<Requirement>& requirements) {
  std::map<std::string, std::vector<Requirement>> by_line;
  for (const Requirement& requirement : requirements)
    if (!requirement.is_given) by_line[requirement.where.brief()].push_back(requirement);
  Val zero;
  for (const auto& [line, listed] : by_line) {
    // A reading that is not known here was made on a way that other requirements rule out.
    const Cond holds = substitute(all_of(mapped(listed, &Requirement::whole)), [&](Expr symbol) {
      return is_anonymous(symbol) && !sources_.contains(symbol) ? Expr(0) : symbol;
    });
    if (holds.is_true()) continue;
    locate(std::make_shared<Location>(listed[0].where));
    const Location& at = listed[0].where;
    const std::string text =
        fmt::format("the model fails on these inputs at {}:{}", at.file, at.line);
    const Val check = typed_node(kCheck, {sizes(DType::Bool, {1}, {holds})}, {{"text", text}},
                                 {{DType::Int64, {}}})
                          ->outputs[0];
    zero = zero ? zero + check : check;
  }
  return zero;
}

Expr number_in(Val tensor) {
  require(eq(tensor.numel(), 1));
  if (tensor->elements && !tensor->elements->empty()) return tensor->elements->front();
  return OpenBuilder::current().read(tensor);
}

bool is_sizes(Val value) {
  return value->elements && (value->producer == nullptr || value->producer->op == kComputedSizes);
}

}  // namespace onnxport
