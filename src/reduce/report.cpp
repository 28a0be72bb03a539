// What `reduce` did, as text and as JSON.
#include "inspect/json_parts.h"
#include "reduce/reduce.h"

namespace onnxport {
namespace {

using Json = nlohmann::ordered_json;

Json extent_json(const Reduction::Extent& file) {
  return {{"path", file.path.string()}, {"bytes", file.bytes}, {"nodes", file.nodes}};
}

Json input_json(const Port& input) {
  return {{"name", input.name},
          {"dtype", name_of(input.type.dtype)},
          {"shape", mapped(input.type.shape, [](Dim dim) { return dim.integer(); })}};
}

}  // namespace

std::string to_text(const Reduction& reduction) {
  const Reduction::Extent &source = reduction.source, &result = reduction.result;
  std::vector<std::string> lines{fmt::format(
      "Wrote {}: {} of {} nodes, {} of {} bytes, after {} attempts", result.path.string(),
      result.nodes, source.nodes, result.bytes, source.bytes, reduction.attempts)};
  const auto add = [&](std::string_view label, const std::string& text) {
    if (!text.empty()) lines.push_back(fmt::format("  {:<10} {}", label, text));
  };
  add("failure", reduction.failing + " " + reduction.message);
  add("found at",
      join(mapped(reduction.sizes,
                  [](const auto& size) { return fmt::format("{}={}", size.first, size.second); }),
           " "));
  add("operators", join(mapped(reduction.operators, [](const auto& op) {
        return op.second > 1 ? fmt::format("{} {}", op.second, op.first) : op.first;
      })));
  add("inputs", reduction.inputs_path.string());
  for (const Port& input : reduction.inputs) add("", input.name + ": " + input.type.str());
  if (!reduction.finished)
    add("note", "the time ran out, so reducing this file may shrink it further");
  for (const std::string& note : reduction.notes) add("note", note);
  return join(mapped(lines, printable), "\n");
}

std::string to_json(const Reduction& reduction) {
  const Json json = {{"ok", true},
                     {"source", extent_json(reduction.source)},
                     {"result", extent_json(reduction.result)},
                     {"inputs_path", reduction.inputs_path.string()},
                     {"inputs", mapped(reduction.inputs, input_json)},
                     {"operators", reduction.operators},
                     {"failing", reduction.failing},
                     {"kind", reduction.kind},
                     {"message", reduction.message},
                     {"sizes", reduction.sizes},
                     {"attempts", reduction.attempts},
                     {"finished", reduction.finished},
                     {"notes", reduction.notes}};
  return dumped(json);
}

}  // namespace onnxport
