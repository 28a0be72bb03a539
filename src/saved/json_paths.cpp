// The names of the inputs and outputs, from the trees of containers that PyTorch flattened.
#include "saved/json.h"

namespace onnxport::saved {
namespace {

using Names = std::vector<std::string>;

constexpr int kDeepestTree = 64;

const Json& children_of(const Json& tree) { return tree.at("children_spec"); }

/// Those of a dict, a named tuple or a dataclass; otherwise the positions.
Names keys_of(const Json& tree, const Json& module) {
  const size_t count = children_of(tree).size();
  const std::string context = tree.at("context").is_string() ? tree.at("context") : "";
  const Json parsed = Json::parse(context, nullptr, false);
  const Json* keys = &parsed;
  const auto tuples = module.find("treespec_namedtuple_fields");
  if (tuples != module.end() && tuples->contains(context))
    keys = &tuples->at(context).at("field_names");
  // A dataclass lists its fields, and then those that are None.
  if (keys->is_array() && !keys->empty() && keys->front().is_array()) keys = &keys->front();
  const bool has_keys = keys->is_array() && keys->size() == count &&
                        std::ranges::all_of(items_of(*keys), &Json::is_primitive);
  return mapped(iota(0, static_cast<int64_t>(count)), [&](int64_t i) {
    if (!has_keys) return std::to_string(i);
    return keys->at(i).is_string() ? keys->at(i).get<std::string>() : keys->at(i).dump();
  });
}

void add_paths(const Json& tree, const std::string& path, const Json& module, Names& paths,
               int depth = 0) {
  if (depth > kDeepestTree) throw damaged("its inputs or outputs are nested too deeply");
  if (tree.at("type").is_null()) paths.push_back(path);
  for (size_t i = 0; const std::string& key : keys_of(tree, module))
    add_paths(children_of(tree).at(i++), path.empty() ? key : fmt::format("{}.{}", path, key),
              module, paths, depth + 1);
}

const Json& signature_of(const Json& module) {
  return module.at("module_call_graph").at(0).at("signature");
}

}  // namespace

Names input_paths(const Json& module) {
  const Json& signature = signature_of(module);
  const Json spec = Json::parse(signature.at("in_spec").get<std::string>());
  const Json &args = children_of(spec.at(1)).at(0), &kwargs = children_of(spec.at(1)).at(1);
  const auto parameters = signature.find("forward_arg_names");
  const bool is_named = parameters != signature.end() && parameters->is_array();
  Names paths;
  for (size_t i = 0; i < children_of(args).size(); ++i)
    add_paths(children_of(args).at(i),
              is_named && i < parameters->size() ? parameters->at(i).get<std::string>()
                                                 : fmt::format("args.{}", i),
              module, paths);
  add_paths(kwargs, "", module, paths);
  return paths;
}

Names output_paths(const Json& module) {
  const Json spec = Json::parse(signature_of(module).at("out_spec").get<std::string>());
  const Json& type = spec.at(1).at("type");
  const bool is_numbered = type.is_null() || type == "builtins.tuple" || type == "builtins.list";
  Names paths;
  add_paths(spec.at(1), is_numbered ? "output" : "", module, paths);
  return paths;
}

}  // namespace onnxport::saved
