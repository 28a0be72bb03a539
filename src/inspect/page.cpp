// The data of the page. page/main.js reads it.
#include "inspect/page.h"

#include <nlohmann/json.hpp>
#include <unordered_set>

#include "inspect/listing.h"
#include "inspect/wording.h"

namespace onnxport {
namespace {

using namespace inspect;
using Json = nlohmann::json;

constexpr char kBeforeData[] =
#include "page_before_data.inc"
    ;
constexpr char kAfterData[] =
#include "page_after_data.inc"
    ;

constexpr size_t kLongestText = 2000;
constexpr double kMostSizes = 64;

std::string replaced(std::string_view text, std::string_view what, std::string_view with) {
  std::string out;
  for (size_t at; (at = text.find(what)) != std::string_view::npos;) {
    out.append(text.substr(0, at)).append(with);
    text.remove_prefix(at + what.size());
  }
  return out.append(text);
}

bool is_small(const TensorType& type) {
  double elements = 1;
  for (const Dim size : type.shape) elements *= size.is_constant() ? size.number() : kMostSizes + 1;
  return type.ranked && elements <= kMostSizes;
}

class PageData {
 public:
  explicit PageData(const PageContent& content) : content_(content), file_(content.file) {
    for (const std::filesystem::path& path : content.paths + std::vector{file_.path})
      if (const auto folder = absolute(path).parent_path(); folder.has_relative_path())
        folders_.push_back((folder / "").string());
    std::ranges::sort(folders_, std::greater(), &std::string::size);
  }

  Json build() {
    add_nodes();
    add_marks();
    Json summaries = Json::array();
    if (const Changes* changes = content_.changes)
      summaries.push_back(summary("Changes from " + changes->before.path.filename().string(),
                                  rows_of(*changes) + further_rows(*changes)));
    summaries.push_back(summary(headline(file_), rows_of(file_)));
    return {{"title", text(file_.path.filename().string())},
            {"trace", content_.trace.errors.empty() ? "" : text(content_.trace.title)},
            {"summaries", std::move(summaries)},
            {"marks", std::move(marks_)},
            {"nodes", std::move(nodes_)},
            {"values", std::move(values_)}};
  }

 private:
  static std::string text(const std::string& raw) {
    return printable(raw.size() <= kLongestText ? raw : raw.substr(0, kLongestText) + "...");
  }

  /// A message of ours, which may name the files that the user gave.
  std::string message(std::string raw) const {
    for (const std::string& folder : folders_) raw = replaced(raw, folder, "");
    return text(raw);
  }

  Json messages(const std::vector<std::string>& all) const {
    return mapped(all, [&](const std::string& each) { return message(each); });
  }

  Json summary(const std::string& title, const std::vector<Row>& rows) const {
    Json listed = Json::array();
    for (const auto& [label, lines] : rows)
      if (!lines.empty()) listed.push_back(Json::array({label, messages(lines), is_list(label)}));
    return {{"title", text(title)}, {"rows", std::move(listed)}};
  }

  /// The graph has no place for nodes that are gone, and a failure says what the notes do.
  std::vector<Row> further_rows(const Changes& changes) const {
    std::vector<Row> rows;
    const auto removed =
        std::ranges::count(changes.nodes, NodeChange::Kind::Removed, &NodeChange::kind);
    if (removed > 0) rows.push_back({"removed", {fmt::format("{} of its nodes", removed)}});
    if (content_.failures.empty()) rows.push_back({"notes", changes.notes});
    return rows;
  }

  /// -1 for an operand that is left out.
  int64_t position_of(const Value* value) {
    if (value == nullptr || value->omitted) return -1;
    const auto [entry, is_new] = value_positions_.try_emplace(value, values_.size());
    if (!is_new) return entry->second;
    Json json = {{"name", text(value->name)}, {"type", text(shown(value->type).str())}};
    if (const std::string content = content_text(*value); !content.empty())
      json["content"] = text(content);
    if (stored_tensor(*value) != nullptr) json["is_stored"] = true;
    values_.push_back(std::move(json));
    return entry->second;
  }

  Json positions_of(const std::vector<Value*>& values) {
    return mapped(values, [&](const Value* value) { return position_of(value); });
  }

  /// Whether its results follow from stored tensors alone, or are a few numbers that follow from
  /// those and from shapes.
  bool is_auxiliary(const Node& node) {
    const auto is_constant = [&](const Value* value) {
      return value == nullptr || stored_tensor(*value) != nullptr || constants_.contains(value);
    };
    const auto is_size = [&](const Value* value) {
      return value == nullptr || sizes_.contains(value) ||
             (is_constant(value) && is_small(value->type));
    };
    const auto is_output = [&](const Value* value) { return graph_outputs_.contains(value); };
    if (node.inputs.empty() || std::ranges::any_of(node.outputs, is_output)) return false;
    if (std::ranges::all_of(node.inputs, is_constant)) {
      constants_.insert(node.outputs.begin(), node.outputs.end());
      return true;
    }
    const bool measures = node.op == "Shape" || node.op == "Size";
    if (!(measures || std::ranges::all_of(node.inputs, is_size)) ||
        !std::ranges::all_of(node.outputs, is_small, &Value::type))
      return false;
    sizes_.insert(node.outputs.begin(), node.outputs.end());
    return true;
  }

  Json node_json(const Listed& listed) {
    const auto& [node, body_results, owner, body] = listed;
    const Location& where = *node.where;
    Json json = {{"op", text(node.op)},
                 {"name", text(listed.name())},
                 {"inputs", positions_of(node.inputs)},
                 {"outputs", positions_of(node.outputs)}};
    if (!where.module.empty()) json["module"] = text(where.module);
    if (where.line > 0) json["source"] = text(where.brief());
    for (const auto& [key, value] : node.attributes)
      json["attributes"].push_back(Json::array({text(key), text(attribute_text(value))}));
    if (owner) {
      json["owner"] = first_node_ + *owner;
      json["body"] = text(body);
      nodes_with_bodies_.insert(&file_.listing->nodes[*owner]);
    }
    if (nodes_with_bodies_.contains(&listed)) json["has_bodies"] = true;
    if (!body_results.empty()) json["body_results"] = positions_of(body_results);
    if (!json.contains("has_bodies") && body_results.empty() && is_auxiliary(node))
      json["is_auxiliary"] = true;
    add_error(node, json);
    return json;
  }

  void add_error(const Node& node, Json& json) {
    const ErrorTrace& trace = content_.trace;
    std::optional<double> worst;
    for (const Value* result : node.outputs)
      if (const auto found = trace.errors.find(result->name); found != trace.errors.end())
        worst = std::max(found->second, worst.value_or(0));
    if (worst) json["error"] = *worst;
    if (trace.culprit != node.id || trace.notes.empty()) return;
    json["is_first_fault"] = true;
    mark(nodes_.size(), "error", "first difference", trace.notes[0], part(trace.notes, 1));
  }

  void add_nodes() {
    const Graph& graph = file_.listing->model->graph;
    graph_outputs_ = {graph.outputs.begin(), graph.outputs.end()};
    const auto add_port = [&](const char* kind, const std::string& name, const char* side,
                              Value* value) {
      nodes_.push_back(
          {{"kind", kind}, {"op", kind}, {"name", text(name)}, {side, positions_of({value})}});
    };
    for (Value* input : graph.inputs)
      if (input->fallback == nullptr) add_port("input", input->name, "outputs", input);
    first_node_ = nodes_.size();
    for (const Listed& listed : file_.listing->nodes) {
      node_positions_.try_emplace({listed.name(), listed.node.op}, nodes_.size());
      nodes_.push_back(node_json(listed));
    }
    for (size_t i = 0; i < graph.outputs.size(); ++i)
      add_port("output", graph.ports[i].name, "inputs", graph.outputs[i]);
  }

  void mark(std::optional<size_t> node, std::string_view level, std::string_view code,
            const std::string& what, const std::vector<std::string>& notes = {}) {
    marks_.push_back({{"node", node ? static_cast<int64_t>(*node) : -1},
                      {"level", level},
                      {"code", code},
                      {"message", message(what)},
                      {"notes", messages(notes)}});
  }

  void add_marks() {
    for (Diagnostic each : content_.failures) {
      std::erase_if(each.notes,
                    [&](const auto& note) { return contains(content_.trace.notes, note); });
      mark(std::nullopt, "error", each.code, each.message, each.notes);
    }
    for (const Problem& problem : file_.problems) {
      const auto found = node_positions_.find({problem.node, problem.op});
      const Diagnostic& each = problem.diagnostic;
      mark(found != node_positions_.end() ? std::optional(found->second) : std::nullopt,
           problem.is_warning ? "warning" : "error", each.code, each.message, each.notes);
    }
    if (content_.changes == nullptr) return;
    for (const NodeChange& change : content_.changes->nodes)
      if (change.position)
        mark(first_node_ + *change.position, "change", name_of(change.kind),
             change.op + " " + change.name, change.details);
  }

  const PageContent& content_;
  const Inspection& file_;
  std::vector<std::string> folders_;  // the longest first
  Json nodes_ = Json::array(), values_ = Json::array(), marks_ = Json::array();
  size_t first_node_ = 0;  // the inputs stand before it
  std::map<std::pair<std::string, std::string>, size_t> node_positions_;  // by name and operator
  std::unordered_map<const Value*, int64_t> value_positions_;
  std::unordered_set<const Value*> sizes_, constants_, graph_outputs_;
  std::unordered_set<const Listed*> nodes_with_bodies_;
};

}  // namespace

std::string page_of(const PageContent& content) {
  if (const size_t count = content.file.listing->nodes.size(); count > kMostPageNodes)
    throw Error("too-large", "the file has {} nodes; a page holds at most {}", count,
                kMostPageNodes)
        .help("cut a part out with `onnxport convert --from TENSOR --to TENSOR`");
  const std::string data =
      PageData(content).build().dump(-1, ' ', true, Json::error_handler_t::replace);
  // With no "<", nothing in the data can end the element that holds it.
  return std::string(kBeforeData).append(replaced(data, "<", "\\u003c")).append(kAfterData);
}

}  // namespace onnxport
