#include "onnx/origin.h"

#include <charconv>
#include <set>

#include "onnx/wire.h"

namespace onnxport {
namespace {

using Text = std::string_view;
constexpr size_t kNowhere = Text::npos;

bool is_number(Text text) {
  return !text.empty() && text.find_first_not_of("0123456789") == kNowhere;
}

int leading_number(Text text) {
  int number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return std::max(number, 0);
}

/// All of `text` if it lacks the mark.
Text after_last(Text text, Text mark) {
  const size_t at = text.rfind(mark);
  return at == kNowhere ? text : text.substr(at + mark.size());
}

std::vector<Text> split(Text text, Text separator) {
  std::vector<Text> pieces;
  for (size_t at = 0; (at = text.find(separator)) != kNowhere;) {
    pieces.push_back(text.substr(0, at));
    text.remove_prefix(at + separator.size());
  }
  pieces.push_back(text);
  return pieces;
}

void set_line(Location& where, Text path, int line) {
  std::string plain(path);
  std::ranges::replace(plain, '\\', '/');
  const Text in_package = after_last(plain, "-packages/");
  const bool is_absolute = in_package.starts_with('/') || in_package.find(":/") != kNowhere;
  where.path = path;
  where.file = is_absolute ? after_last(in_package, "/") : in_package;
  where.line = line;
}

/// Python's traceback, outermost first. The innermost line outside PyTorch is the user's.
void read_traceback(Text trace, Location& where) {
  bool is_users = false;
  for (const Text frame : split(trace, "File \"")) {
    constexpr Text kLine = "\", line ";
    const size_t end = frame.find(kLine);
    if (end == kNowhere) continue;
    const Text path = frame.substr(0, end);
    const bool in_torch = path.find("/torch/") != kNowhere || path.find("\\torch\\") != kNowhere;
    if (in_torch && is_users) continue;
    is_users = !in_torch;
    set_line(where, path, leading_number(frame.substr(end + kLine.size())));
  }
}

/// ": Net/layer1: Sequential/layer1.0: Block/add: aten.add.Tensor" is in "layer1.0".
Text module_in_namespace(Text text) {
  const std::vector<Text> scopes = split(text, "/");
  const Text scope = scopes.size() > 1 ? scopes[scopes.size() - 2] : "";
  return scope.substr(0, scope.find(':'));
}

/// "/layer1/layer1.0/conv1/Conv" and "/layer1/0/conv1/Conv" are in "layer1.0.conv1".
std::string module_in_name(Text name) {
  std::string module;
  Text last;
  for (const Text scope : part(split(name, "/"), 1, -1)) {
    // The child of a list is named with the list's own name in front.
    const bool repeats = scope.starts_with(last) && scope.substr(last.size()).starts_with('.');
    module += repeats ? std::string(scope.substr(last.size()))
                      : fmt::format("{}{}", module.empty() ? "" : ".", scope);
    last = scope;
  }
  return module;
}

std::optional<Location> from_metadata(const Node& node) {
  onnx::NodeProto proto;
  if (node.extras == nullptr || !proto.ParseFromString(node.extras->fields)) return std::nullopt;
  Location where;
  bool names_module = false;
  for (const auto& entry : proto.metadata_props()) {
    const Text key = entry.key(), text = entry.value();
    if (key == "module" || key == "namespace") {
      where.module = key == "module" ? text : module_in_namespace(text);
      names_module = true;
    } else if (const size_t colon = text.rfind(':'); key == "source" && colon != kNowhere) {
      set_line(where, text.substr(0, colon), leading_number(text.substr(colon + 1)));
    } else if (key == "pkg.torch.onnx.stack_trace") {
      read_traceback(text, where);
    }
  }
  return names_module || where.line > 0 ? std::optional(where) : std::nullopt;
}

}  // namespace

void read_origins(Model& model) {
  std::map<Node*, std::string> by_name;
  std::set<std::string, std::less<>> called, with_weights;
  const auto read = [&](Node& node) {
    if (const auto where = from_metadata(node)) {
      node.where = std::make_shared<const Location>(*where);
    } else if (node.name.starts_with('/')) {
      called.insert(by_name[&node] = module_in_name(node.name));
      for (const Value* input : node.inputs)
        if (input != nullptr && input->constant)
          with_weights.insert(input->name.substr(0, input->name.rfind('.')));
    }
  };
  for_each_node(model.graph, read);
  for (const Function& function : model.functions) for_each_node(function.graph, read);
  for (auto& [node, module] : by_name) {
    // The second call of "relu" is named "relu_1", but a module may also be called "ln_1".
    const size_t mark = module.rfind('_');
    if (mark != kNowhere && is_number(Text(module).substr(mark + 1)) &&
        called.contains(Text(module).substr(0, mark)) && !with_weights.contains(module))
      module.resize(mark);
    node->where = std::make_shared<const Location>(Location{.module = module});
  }
}

}  // namespace onnxport
