#include "inspect/listing.h"

#include <fmt/format.h>

#include <set>

#include "onnx/origin.h"
#include "opset/calls.h"

namespace onnxport::inspect {
namespace {

constexpr int64_t kMostShownItems = 12;

/// Gives the positions of the graph's own nodes.
std::vector<size_t> list(const Graph& graph, std::vector<Listed>& listed) {
  std::vector<size_t> own;
  for (const Node* node : graph.nodes) {
    Listed entry{.node = {.op = node->op,
                          .inputs = node->inputs,
                          .outputs = node->outputs,
                          .attributes = node->attributes,
                          .where = node->where,
                          .name = node->name,
                          .id = node->id,
                          .opset = node->opset,
                          .domain = node->domain}};
    std::vector<size_t> inside;
    for (const auto& [key, body] : node->bodies) {
      for (const size_t position : list(body, listed)) {
        listed[position].body = key;
        inside.push_back(position);
      }
      entry.body_results = entry.body_results + body.outputs;
    }
    for (const size_t position : inside) listed[position].owner = listed.size();
    own.push_back(listed.size());
    listed.push_back(std::move(entry));
  }
  return own;
}

/// The nodes of each call get a module of their own.
void inline_functions(Model& model) {
  if (model.functions.empty()) return;
  std::set<std::string> defined;
  for (const Function& function : model.functions) defined.insert(function.op);
  for_each_node(model.graph, [&](Node& node) {
    if (!defined.contains(node.op)) return;
    Location where = *node.where;
    where.module += (where.module.empty() ? "" : ".") + std::string(node.op_type());
    node.where = std::make_shared<Location>(where);
  });
  opset::inline_all_calls(model);
}

Dim shown_size(Dim size) { return is_anonymous(size) ? Expr::symbol("?") : size; }

std::string text_of(int64_t number) { return std::to_string(number); }
std::string text_of(double number) { return fmt::format("{}", static_cast<float>(number)); }
std::string text_of(const std::string& text) { return '"' + text + '"'; }
std::string text_of(Expr element) { return shown_size(element).str(); }
std::string text_of(const Tensor& tensor);
std::string text_of(const SparseTensor&) { return "a sparse tensor"; }
std::string text_of(const AttributeReference& reference) { return "@" + reference.name; }
std::string text_of(const OpaqueAttribute&) { return "a type"; }

template <typename Item>
std::string text_of(const std::vector<Item>& items) {
  const auto first =
      mapped(part(items, 0, kMostShownItems), [](const Item& item) { return text_of(item); });
  return "[" + join(first) + (items.size() > first.size() ? ", ...]" : "]");
}

template <typename Item>
std::string elements_text(const std::vector<Item>& items, bool is_scalar) {
  return is_scalar ? text_of(items.at(0)) : text_of(items);
}

std::string elements_text(const Tensor& tensor) {
  if (!is_plain(tensor.dtype()) || tensor.numel() > kMostShownItems) return "";
  const bool is_scalar = tensor.shape().empty();
  return is_float(tensor.dtype()) ? elements_text(tensor.numbers(), is_scalar)
                                  : elements_text(tensor.integers(), is_scalar);
}

std::string text_of(const Tensor& tensor) {
  const std::string elements = elements_text(tensor);
  return fmt::format("{}{}{}{}", name_of(tensor.dtype()), text_of(tensor.shape()),
                     elements.empty() ? "" : " = ", elements);
}

}  // namespace

const std::string& Listed::name() const {
  return node.name.empty() && !node.outputs.empty() ? node.outputs[0]->name : node.name;
}

Listing::Listing(std::unique_ptr<Model> read) : model(std::move(read)) {
  read_origins(*model);
  inline_functions(*model);
  list(model->graph, nodes);
}

const Tensor* stored_tensor(const Value& value) {
  if (value.constant) return &*value.constant;
  return value.sparse != nullptr ? &value.sparse->values : value.fallback.get();
}

TensorType shown(const TensorType& type) {
  return {type.dtype, mapped(type.shape, shown_size), type.ranked};
}

std::string attribute_text(const Attribute& attribute) {
  return std::visit([](const auto& content) { return text_of(content); }, attribute);
}

std::string content_text(const Value& value) {
  if (const Tensor* tensor = stored_tensor(value)) return elements_text(*tensor);
  return value.elements ? elements_text(*value.elements, value.type.shape.empty()) : "";
}

}  // namespace onnxport::inspect
