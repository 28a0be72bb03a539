#include "python/custom_node.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/arguments.h"
#include "python/dispatch.h"
#include "python/errors.h"
#include "python/numbers.h"
#include "python/tensors.h"

namespace onnxport::python {
namespace nb = nanobind;
namespace {

std::string domain_of(const std::string& op) {
  return contains(op, ':') ? op.substr(0, op.find(':')) : "";
}

Attribute attribute_from(const std::string& name, nb::handle given) {
  std::vector<std::string> texts;
  std::vector<Expr> numbers;
  for_each_leaf(given, [&](nb::handle leaf) {
    if (const auto number = expr_of(leaf))
      numbers.push_back(Builder::current().pin(*number, fmt::format("as attribute `{}`", name)));
    else if (nb::isinstance<nb::str>(leaf))
      texts.push_back(from_str(leaf));
    else
      throw Error("bad-substitute", "the attribute `{}` holds {}", name, shown(leaf))
          .help("attributes are numbers, strings, or lists of one of these");
  });
  if (!texts.empty() && !numbers.empty())
    throw Error("bad-substitute", "the attribute `{}` mixes numbers and strings", name);
  const auto fitted = [&](auto items) {
    return is_sequence(given) ? Attribute(items) : Attribute(items[0]);
  };
  if (!texts.empty()) return fitted(texts);
  if (std::ranges::any_of(numbers, [](Expr e) { return e.sort() == Sort::Real; }))
    return fitted(mapped(numbers, &Expr::number));
  return fitted(mapped(numbers, &Expr::integer));
}

void check_types(const std::string& op, const std::vector<TensorType>& declared,
                 const Objects& results) {
  const auto present = [](DType dtype, const Ints& shape) {
    return TensorType{dtype, {shape.begin(), shape.end()}}.str();
  };
  const auto ours = mapped(declared, [&](const TensorType& type) {
    return present(type.dtype, Builder::current().facts().point().integers(type.shape));
  });
  const auto theirs = mapped(
      results, [&](nb::handle x) { return present(dtype_from(x.attr("dtype")), shape_of(x)); });
  if (ours != theirs || ours.empty())
    throw Error("bad-substitute", "the substitute for `{}` returns ({}), but the original ({})", op,
                join(ours), join(theirs))
        .help("return tensors with the shapes and types of the original's results");
}

/// `like` has the types of the node's results, and `results` their present values.
Objects custom_node(Session& session, const std::string& op, int version, const nb::list& inputs,
                    const nb::dict& attributes, const Objects& like, const Objects& results) {
  return session.serve([&] {
    Tracker& tracker = session.tracker();
    Recorder& recorder = session.recorder();
    const int imported = recorder.model().opsets.try_emplace(domain_of(op), version).first->second;
    if (imported != version)
      throw Error("bad-substitute", "substitutes give the domain `{}` the versions {} and {}",
                  domain_of(op), imported, version);
    Vals operands =
        mapped(inputs, [&](nb::handle x) { return x.is_none() ? Val() : tracker.read(x); });
    while (!operands.empty() && !operands.back()) operands.pop_back();
    Attributes settings;
    for (const auto [name, value] : attributes)
      settings.emplace(from_str(name), attribute_from(from_str(name), value));
    const auto types = mapped(like, [&](nb::handle x) { return tracker.read(x)->type; });
    check_types(op, types, results);
    const Node* node = recorder.typed_node(op, operands, std::move(settings), types);
    Objects made = mapped(results, alias_of);
    for (size_t i = 0; i < made.size(); ++i)
      tracker.bind(made[i], recorder.memory().fresh(node->outputs[i]));
    return made;
  });
}

}  // namespace

void assign_domains(Model& model) {
  for_each_node(model.graph, [&](Node& node) {
    node.domain = domain_of(node.op);
    if (!node.domain.empty()) node.opset = model.opsets.at(node.domain);
  });
}

void bind_custom_node(nb::module_& module) { module.def("custom_node", custom_node); }

}  // namespace onnxport::python
