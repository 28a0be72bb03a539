#include "inspect/changes.h"

#include <deque>
#include <unordered_map>

#include "inspect/listing.h"
#include "inspect/wording.h"

namespace onnxport {
namespace {

using namespace inspect;

/// Texts by name, in the order of the file.
using Entries = std::vector<std::pair<std::string, std::string>>;

Entries port_entries(const std::vector<Inspection::Port>& ports) {
  return mapped(ports, [](const auto& port) { return std::pair(port.name, port.type.str()); });
}

/// Everything that is compared, by topic.
std::vector<std::pair<std::string, Entries>> facts_of(const Inspection& file) {
  const auto one = [](std::string text) { return Entries{{"", std::move(text)}}; };
  std::map<std::string, size_t> problems;
  for (const Problem& problem : file.problems) ++problems[problem.diagnostic.code];
  const auto count = [](const auto& entry) {
    return std::pair(std::string(entry.first), std::to_string(entry.second));
  };
  return {{"bytes", one(std::to_string(file.bytes))},
          {"nodes", one(std::to_string(file.nodes))},
          {"opset", one(std::to_string(file.opset))},
          {"producer", one(file.producer)},
          {"inputs", port_entries(file.inputs)},
          {"outputs", port_entries(file.outputs)},
          {"requires",
           mapped(file.requirements,
                  [](const std::string& text) { return std::pair(text, std::string("yes")); })},
          {"operators", mapped(file.operators, count)},
          {"parameters", mapped(file.parameters,
                                [&](const auto& entry) {
                                  return count(std::pair(name_of(entry.first), entry.second));
                                })},
          {"flops", one(flops_text(file.flops))},
          {"memory", one(memory_text(file.memory))},
          {"targets", mapped(file.targets,
                             [](const Inspection::Fit& fit) {
                               const std::string text =
                                   fit.obstacles.empty() ? "fits" : "does not fit";
                               return std::pair(fit.target, text);
                             })},
          {"problems", mapped(problems, count)}};
}

void compare(const std::string& topic, const Entries& before, const Entries& after,
             std::vector<Change>& changes) {
  const std::map<std::string, std::string> old_texts(before.begin(), before.end()),
      new_texts(after.begin(), after.end());
  for (const auto& [name, text] : before)
    if (const std::string now = new_texts.contains(name) ? new_texts.at(name) : ""; now != text)
      changes.push_back({topic, name, text, now});
  for (const auto& [name, text] : after)
    if (!old_texts.contains(name)) changes.push_back({topic, name, "", text});
}

/// Callers may pass inputs and take outputs by position.
void compare_order(const std::string& topic, const std::vector<Inspection::Port>& before,
                   const std::vector<Inspection::Port>& after, std::vector<Change>& changes) {
  const auto old_names = mapped(before, &Inspection::Port::name),
             new_names = mapped(after, &Inspection::Port::name);
  if (old_names != new_names && std::ranges::is_permutation(old_names, new_names))
    changes.push_back({"order", topic, join(old_names), join(new_names)});
}

std::string operand_text(const Value* value) {
  if (value == nullptr) return "nothing";
  const std::string content = stored_tensor(*value) != nullptr ? content_text(*value) : "";
  return content.empty() ? "`" + value->name + "`" : content;
}

class NodeComparer {
 public:
  std::vector<std::string> differences(const Node& a, const Node& b) {
    if (a.op != b.op) return {"it was " + a.op};
    std::vector<std::string> found;
    Attributes both = a.attributes;
    both.insert(b.attributes.begin(), b.attributes.end());
    for (const auto& [key, any] : both) {
      const auto text_in = [&, &name = key](const Attributes& attributes) {
        return attributes.contains(name) ? attribute_text(attributes.at(name)) : "nothing";
      };
      if (!a.attributes.contains(key) || !b.attributes.contains(key) || b.attributes.at(key) != any)
        found.push_back(arrow(key, text_in(a.attributes), text_in(b.attributes)));
    }
    for (size_t i = 0; i < std::max(a.inputs.size(), b.inputs.size()); ++i) {
      const Value* x = i < a.inputs.size() ? a.inputs[i] : nullptr;
      const Value* y = i < b.inputs.size() ? b.inputs[i] : nullptr;
      if (!is_same_operand(x, y))
        found.push_back(arrow(fmt::format("input {}", i), operand_text(x), operand_text(y)));
    }
    return found;
  }

 private:
  static std::string arrow(const std::string& what, const std::string& a, const std::string& b) {
    return a == b ? fmt::format("{}: {} has other contents", what, a)
                  : fmt::format("{}: {} -> {}", what, a, b);
  }

  /// Stored tensors are compared by their contents, since tools rename them freely.
  bool is_same_operand(const Value* x, const Value* y) {
    if (x == nullptr || y == nullptr) return x == y;
    const Tensor *a = stored_tensor(*x), *b = stored_tensor(*y);
    if (a == nullptr || b == nullptr) return a == b && x->name == y->name;
    const auto [entry, is_new] = same_tensors_.try_emplace({a, b});
    if (is_new) entry->second = *a == *b;
    return entry->second;
  }

  std::map<std::pair<const Tensor*, const Tensor*>, bool> same_tensors_;
};

std::vector<NodeChange> node_changes(const Listing& before, const Listing& after,
                                     const Interrupt& interrupt) {
  using enum NodeChange::Kind;
  std::unordered_map<std::string, std::deque<const Listed*>> unmatched;
  for (const Listed& each : before.nodes) unmatched[each.name()].push_back(&each);
  std::vector<NodeChange> changes;
  NodeComparer comparer;
  for (size_t i = 0; i < after.nodes.size(); ++i) {
    interrupt();
    const Listed& now = after.nodes[i];
    auto& namesakes = unmatched[now.name()];
    if (namesakes.empty()) {
      changes.push_back({Added, now.name(), now.node.op, {}, i});
      continue;
    }
    if (auto details = comparer.differences(namesakes.front()->node, now.node); !details.empty())
      changes.push_back({Changed, now.name(), now.node.op, std::move(details), i});
    namesakes.pop_front();
  }
  for (const Listed& each : before.nodes)
    if (const auto& left = unmatched[each.name()]; !left.empty() && left.front() <= &each)
      changes.push_back({Removed, each.name(), each.node.op});
  std::ranges::stable_sort(changes, {}, &NodeChange::kind);
  return changes;
}

}  // namespace

Changes changes_between(Inspection before, Inspection after, const Interrupt& interrupt) {
  Changes changes{.nodes = node_changes(*before.listing, *after.listing, interrupt)};
  const auto old_facts = facts_of(before), new_facts = facts_of(after);
  for (size_t i = 0; i < old_facts.size(); ++i)
    compare(old_facts[i].first, old_facts[i].second, new_facts[i].second, changes.summary);
  compare_order("inputs", before.inputs, after.inputs, changes.summary);
  compare_order("outputs", before.outputs, after.outputs, changes.summary);
  changes.before = std::move(before);
  changes.after = std::move(after);
  return changes;
}

std::string_view name_of(NodeChange::Kind kind) {
  static constexpr std::string_view kNames[] = {"changed", "added", "removed"};
  return kNames[static_cast<size_t>(kind)];
}

}  // namespace onnxport
