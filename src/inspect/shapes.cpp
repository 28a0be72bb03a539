#include "inspect/shapes.h"

#include <unordered_set>

#include "dims/parse.h"
#include "inspect/costs.h"
#include "ops/element.h"
#include "ops/survey.h"
#include "opset/opset.h"
#include "support/setting.h"

namespace onnxport::inspect {
namespace {

constexpr size_t kNodesBetweenInterrupts = 256;
// Each requirement is held against all others, so their number bounds the time.
constexpr size_t kMostConditions = 1024;
constexpr size_t kMostRequirements = 48;
constexpr std::string_view kGuardName = "the inputs must meet: ";

/// Empty unless `text` is just how that expression is printed: "batch-size" is no difference.
std::optional<Dim> formula_in(const std::string& text) {
  try {
    const Dims dims = parse_shape(text);
    if (dims.size() == 1 && dims[0].str() == text) return dims[0];
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is a plain label
  }
  return std::nullopt;
}

std::optional<Cond> comparison_in(const std::string& text) {
  static const std::pair<std::string_view, Cond (*)(Expr, Expr)> kComparisons[] = {
      {" >= ", ge}, {" <= ", le}, {" == ", eq}, {" != ", ne}};
  for (const auto& [sign, compare] : kComparisons) {
    const size_t at = text.find(sign);
    if (at == std::string::npos) continue;
    const auto a = formula_in(text.substr(0, at)), b = formula_in(text.substr(at + sign.size()));
    if (a && b) return compare(*a, *b);
  }
  return std::nullopt;
}

/// The conditions that an exported file checks, which its guard has for a name.
std::vector<std::string> guarded_in(const Graph& graph) {
  std::vector<std::string> conditions;
  for (const Node* node : graph.nodes) {
    if (!node->name.starts_with(kGuardName)) continue;
    for (size_t begin = kGuardName.size(), end = 0; end != std::string::npos; begin = end + 2) {
      end = node->name.find("; ", begin);
      conditions.push_back(node->name.substr(begin, end - begin));
    }
  }
  return conditions;
}

/// Turns the labels of axes into expressions.
class Labels {
 public:
  explicit Labels(const GivenSizes& given) : given_(given) {}

  Dim of_input(const Value& input, size_t axis) {
    const std::string& label = (*input.declared->shape)[axis].label;
    const bool is_named = !label.empty() && !label.starts_with('?');
    const Dim size = is_named ? read(label) : Expr::symbol(unnamed(input, axis));
    for (const Dim symbol : size.symbols()) names_.insert(symbol.name());
    return with_given(size);
  }

  /// Empty unless the label says how the axis follows from the inputs' sizes.
  std::optional<Dim> formula(const std::string& label) {
    if (label.empty() || !is_of_inputs(read(label))) return std::nullopt;
    return with_given(read(label));
  }

  bool is_of_inputs(Expr e) const {
    return std::ranges::all_of(e.symbols(), [&](Dim s) { return names_.contains(s.name()); });
  }

  Expr with_given(Expr e) const {
    return substitute(e, [&](Expr symbol) {
      const auto found = given_.find(symbol.name());
      return found != given_.end() ? Expr(found->second) : symbol;
    });
  }

  const std::set<std::string>& names() const { return names_; }

 private:
  static std::string unnamed(const Value& input, size_t axis) {
    return fmt::format("{}{}.shape[{}]", input.name.starts_with('?') ? "_" : "", input.name, axis);
  }

  Dim read(const std::string& label) {
    const auto [entry, is_new] = read_.try_emplace(label);
    return is_new ? entry->second = formula_in(label).value_or(Expr::symbol(label)) : entry->second;
  }

  const GivenSizes& given_;
  std::set<std::string> names_;
  std::unordered_map<std::string, Dim> read_;
};

std::optional<Expr> clip_or_power(const Node& node) {
  if (node.op != "Clip" && node.op != "Pow") return std::nullopt;
  std::optional<Expr> x = known_number(node.inputs[0]);
  for (size_t i = 1; x && i < node.inputs.size(); ++i) {
    if (node.inputs[i] == nullptr) continue;
    const std::optional<Expr> y = known_number(node.inputs[i]);
    if (!y || (node.op == "Pow" && !(x->is_constant() && y->is_constant()))) return std::nullopt;
    x = node.op == "Pow" ? power(*x, *y) : element_of(i == 1 ? "Max" : "Min", {*x, *y});
  }
  return x;
}

class Shapes : public Survey {
 public:
  Shapes(Model& model, Facts& facts, Labels& labels, bool is_exported, const Interrupt& interrupt)
      : Survey(model, facts), labels_(labels), is_exported_(is_exported), interrupt_(interrupt) {}

  void visit(Graph& graph) override {
    const Setting inside(is_in_body_, &graph != &model().graph);
    if (is_in_body_)
      for (Value* input : graph.inputs) complete(*input, input->declared.get());
    Survey::visit(graph);
    for (size_t i = 0; i < graph.ports.size(); ++i)
      complete(*graph.outputs[i], graph.ports[i].declared.get());
  }

  void visit(Node& node) override {
    if (++visited_ % kNodesBetweenInterrupts == 0) interrupt_();
    const Setting<const Node*> here(node_, &node);
    Survey::visit(node);
    follow_branch(node);
    refine_elements(node);
    for (Value* result : node.outputs) complete(*result, result->declared.get());
  }

  void require(Cond cond) override {
    // A body may not run at all.
    if (cond.is_false() && !is_in_body_ && first_failure == nullptr) first_failure = node_;
    Survey::require(cond);
    if (is_in_body_ || is_guarded || cond.is_true() || is_anonymous(cond)) return;
    if (seen_.size() < kMostConditions && facts().requirements().size() < kMostRequirements) {
      if (seen_.insert(cond).second) facts().require(cond, {});
    } else if (!seen_.contains(cond)) {
      missed_requirements = true;
    }
  }

  Dim broadcast_size(Dim a, Dim b) override {
    if (is_anonymous(a) || is_anonymous(b)) return Survey::broadcast_size(a, b);
    require(eq(a, b) | eq(a, 1) | eq(b, 1));
    if (a.is_constant() || b.is_constant()) return a.is_constant() ? a : b;
    if (a.kind() == Kind::Symbol && b.kind() == Kind::Symbol) return max(a, b);
    // Nested maxima would soon be unreadable, and the two are equal unless one is 1.
    return value_of(b, typical_size) > value_of(a, typical_size) ? b : a;
  }

  /// The file lists its requirements, so none need be worked out.
  bool is_guarded = false;
  bool missed_requirements = false;
  const Node* first_failure = nullptr;

 private:
  /// An If that the sizes decide gives just what that side does.
  void follow_branch(Node& node) {
    for (const auto& [name, body] : node.bodies) {
      const std::optional<Cond> cond = condition_of(node, name);
      if (!cond || body.outputs.size() != node.outputs.size() || !facts().prove(*cond)) continue;
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        node.outputs[i]->type = body.outputs[i]->type;
        node.outputs[i]->elements = body.outputs[i]->elements;
      }
    }
  }

  /// Exporters compute sizes with more operators than `convert` may fold, and with choices that
  /// the requirements decide.
  void refine_elements(const Node& node) {
    if (node.outputs.size() != 1 || !is_current(node)) return;
    Value& result = *node.outputs[0];
    try {
      if (const auto number = result.elements ? std::nullopt : clip_or_power(node))
        if (const auto element = stored(*number, result.type.dtype)) result.elements = {*element};
      if (result.elements)
        result.elements = mapped(*result.elements, [&](Expr e) { return decided(e); });
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the elements stay as they are
    }
  }

  Expr decided(Expr e) {
    if (e.args().empty() || is_anonymous(e)) return e;
    e = facts().simplify(e);
    if (e.args().empty()) return e;
    return rebuild(e, mapped(e.args(), [&](Expr arg) { return decided(arg); }));
  }

  /// Takes from the declaration what the rules could not tell.
  void complete(Value& value, const Declaration* declared) {
    if (declared == nullptr || !declared->shape) return;
    const std::vector<Declaration::Axis>& axes = *declared->shape;
    if (!value.type.ranked)
      value.type = {value.type.dtype, mapped(axes, [&](const auto&) { return open_size(); })};
    if (value.type.shape.size() != axes.size()) return;
    for (size_t i = 0; i < axes.size(); ++i) {
      Dim& size = value.type.shape[i];
      if (size.is_constant() || !(is_exported_ || is_anonymous(size))) continue;
      size = axes[i].size ? *axes[i].size : labels_.formula(axes[i].label).value_or(size);
    }
  }

  Labels& labels_;
  bool is_exported_;
  const Interrupt& interrupt_;
  bool is_in_body_ = false;
  size_t visited_ = 0;
  const Node* node_ = nullptr;
  std::unordered_set<Cond> seen_;
};

void label_inputs(Graph& graph, Labels& labels) {
  for (Value* input : graph.inputs) {
    if (input->declared == nullptr || !input->declared->shape) continue;
    for (size_t axis = 0; axis < input->type.shape.size(); ++axis)
      if (is_anonymous(input->type.shape[axis]))
        input->type.shape[axis] = labels.of_input(*input, axis);
  }
}

Facts facts_about(const std::set<std::string>& names) {
  Ranges ranges;
  Point point;
  for (const std::string& name : names) {
    ranges[name] = {};
    // Sizes that differ refute most false claims with no search.
    point.set(name, 1000 + 37 * std::ssize(ranges));
  }
  return {ranges, point};
}

/// `n == min(n, 512)` reads better as `n <= 512`.
Cond plainly(Cond cond) {
  if (cond.kind() != Kind::Zero) return cond;
  for (const Dim least : cond.arg(0).args())
    for (size_t i = 0; i < 2 && least.kind() == Kind::Min; ++i)
      if (cond == eq(least.arg(i), least)) return le(least.arg(i), least.arg(1 - i));
  return cond;
}

}  // namespace

Sizing infer_shapes(Model& model, const GivenSizes& sizes, bool is_exported,
                    const Interrupt& interrupt) {
  Labels labels(sizes);
  const std::vector<std::string> guarded = guarded_in(model.graph);
  opset::raise(model);
  label_inputs(model.graph, labels);
  Facts facts = facts_about(labels.names());
  for (const std::string& text : guarded) {
    const auto cond = comparison_in(text);
    if (!cond || !labels.is_of_inputs(*cond)) continue;
    if (!cond->is_false() && labels.with_given(*cond).is_false())
      throw Error("usage", "these sizes break the file's requirement `{}`", text).usage();
    facts.know(labels.with_given(*cond));
  }
  Shapes shapes(model, facts, labels, is_exported, interrupt);
  shapes.is_guarded = !guarded.empty();
  shapes.visit(model.graph);
  Sizing sizing{.requirements = guarded, .sizes = labels.names()};
  for (const Requirement& each : facts.essential_requirements())
    sizing.requirements.push_back(plainly(each.cond).str());
  if (shapes.missed_requirements) sizing.notes.emplace_back("the file may have more requirements");
  if (!sizes.empty() && shapes.first_failure != nullptr)
    sizing.notes.push_back(shapes.first_failure->label() + " cannot run at these sizes");
  return sizing;
}

}  // namespace onnxport::inspect
