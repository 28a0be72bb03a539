#include "saved/program.h"

#include "saved/json.h"

namespace onnxport::saved {
namespace {

constexpr int kSchemaVersion = 8;
constexpr size_t kLongestJson = size_t{256} << 20;
constexpr size_t kLongestLabel = 64;

Error unknown_version(std::string_view what) {
  return Error("unknown-version", "onnxport cannot read this saved program: {}", what)
      .help("save it again with the PyTorch that onnxport is installed with, or update onnxport")
      .usage();
}

Error needs_pickle(std::string_view what) {
  return Error("pickled", "{} is pickled, and onnxport runs no pickled code", what)
      .help("make it a plain tensor, and save the program again with a recent PyTorch");
}

std::string program_entry(const Archive& archive) {
  std::vector<std::string> found;
  for (const std::string& name : archive.names())
    if (name.starts_with("models/") && name.ends_with(".json")) found.push_back(name);
  if (found.size() == 1) return found[0];
  throw Error("no-model", "the archive holds {} exported programs, and onnxport converts one",
              found.size())
      .help("write it with `torch.export.save`; code that AOTInductor compiled cannot be converted")
      .usage();
}

class Reader {
 public:
  Reader(const std::filesystem::path& path, const Interrupt& interrupt)
      : archive_(path), interrupt_(interrupt) {}

  Program read() {
    expect("archive_format", "pt2");
    expect("archive_version", "0");
    if (archive_.has("byteorder")) expect("byteorder", "little");
    const std::string entry = program_entry(archive_);
    program_.text = archive_.read(entry, kLongestJson);
    const Json json = Json::parse(program_.text.view);
    if (const int major = json.at("schema_version").at("major"); major != kSchemaVersion)
      throw unknown_version(fmt::format("its schema is version {}, not {}", major, kSchemaVersion));

    const std::string model = std::filesystem::path(entry).stem();
    list_payloads("weights", model);
    list_payloads("constants", model);
    const Json& module = json.at("graph_module");
    program_.body = read_body(module.at("graph"));
    read_inputs(module);
    read_outputs(module);
    for (const auto& [symbol, range] : json.at("range_constraints").items()) {
      const Json &low = range.at("min_val"), &high = range.at("max_val");
      program_.ranges[symbol] = {low.is_null() ? INT64_MIN : low.get<int64_t>(),
                                 high.is_null() ? INT64_MAX : high.get<int64_t>()};
    }
    program_.guards = json.value("guards_code", std::vector<std::string>());
    return std::move(program_);
  }

 private:
  struct Payload {
    std::string entry;
    Json description;
  };

  void expect(const std::string& entry, std::string_view wanted) {
    if (const Bytes found = archive_.read(entry, kLongestLabel); found.view != wanted)
      throw unknown_version(fmt::format("its `{}` is `{}`, not `{}`", entry, found.view, wanted));
  }

  void list_payloads(std::string_view kind, const std::string& model) {
    const std::string folder = fmt::format("data/{}/", kind);
    if (archive_.has(folder + model + ".pt")) throw needs_pickle("every weight in this program");
    Json config = Json::parse(
        archive_.read(fmt::format("{}{}_{}_config.json", folder, model, kind), kLongestJson).view);
    for (const auto& [path, description] : config.at("config").items()) {
      const std::string entry = folder + description.at("path_name").get<std::string>();
      payloads_.emplace(path, Payload{entry, std::move(description)});
    }
  }

  Weight weight(const std::string& path, const std::string& name) {
    if (!payloads_.contains(path)) throw damaged(fmt::format("it lacks the weight `{}`", path));
    const auto& [entry, description] = payloads_.at(path);
    if (description.at("use_pickle")) throw needs_pickle(fmt::format("`{}`", path));
    interrupt_();
    if (!storages_.contains(entry)) storages_.emplace(entry, archive_.read(entry));
    const Bytes& bytes = storages_.at(entry);

    const Json& described = description.at("tensor_meta");
    const Meta meta = read_meta(described);
    const Ints shape = mapped(meta.shape, [](const Size& n) { return n.hint.value_or(-1); });
    const Ints strides = meta.strides.value_or(Ints(shape.size(), -1));
    const int64_t offset = described.at("storage_offset").at("as_int");
    const auto width = static_cast<int64_t>(size_of(meta.dtype));
    // Doubles cannot overflow here, and are exact as far as any file goes.
    double last = static_cast<double>(offset), count = 1;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      last += (static_cast<double>(shape[axis]) - 1) * static_cast<double>(strides[axis]);
      count *= static_cast<double>(shape[axis]);
    }
    if (std::ranges::min(shape + strides + Ints{offset}) < 0 || count > 0x1p53 ||
        (count > 0 &&
         (last + 1) * static_cast<double>(width) > static_cast<double>(bytes.view.size())))
      throw damaged(
          fmt::format("the weight `{}` reaches outside its {} bytes", path, bytes.view.size()))
          .note("a model on the meta device, or of fake tensors, is saved without its values");
    const char* data = bytes.view.data() + (count > 0 ? offset * width : 0);
    const Tensor tensor(meta.dtype, shape, strides, data, bytes.owner);
    return {path, name, is_plain(meta.dtype) ? tensor : tensor.copy(), entry};
  }

  void read_inputs(const Json& module) {
    const std::vector<std::string> paths = input_paths(module);
    const auto& specs = items_of(module.at("signature").at("input_specs"));
    if (specs.size() != program_.body.inputs.size()) throw damaged("its inputs do not add up");
    for (size_t i = 0; i < specs.size(); ++i) {
      const auto [kind, spec] = alternative(specs[i]);
      const Argument& input = program_.body.inputs[i];
      if (kind == "user_input" || kind == "constant_input") {
        if (program_.inputs.size() == paths.size()) throw damaged("its inputs do not add up");
        program_.inputs.push_back({paths[program_.inputs.size()], input});
      } else if (kind == "parameter" || kind == "buffer" || kind == "tensor_constant") {
        program_.weights.push_back(weight(spec.at(kind + "_name"), input.name));
      } else {
        throw Error("unsupported-program", "the saved program has an input of the kind `{}`", kind)
            .help("export the model itself, with `onnxport export`");
      }
    }
  }

  void read_outputs(const Json& module) {
    const std::vector<std::string> paths = output_paths(module);
    const auto& specs = items_of(module.at("signature").at("output_specs"));
    if (specs.size() != program_.body.outputs.size()) throw damaged("its outputs do not add up");
    for (size_t i = 0; i < specs.size(); ++i) {
      const auto [kind, spec] = alternative(specs[i]);
      const Argument& output = program_.body.outputs[i];
      if (kind == "user_output") {
        if (program_.outputs.size() == paths.size()) throw damaged("its outputs do not add up");
        program_.outputs.push_back({paths[program_.outputs.size()], output});
      } else if (kind == "buffer_mutation" || kind == "parameter_mutation") {
        const std::string path = spec.at(kind.substr(0, kind.find('_')) + "_name");
        const auto changed = std::ranges::find(program_.weights, path, &Weight::path);
        if (changed == program_.weights.end()) throw damaged("it changes a weight that it lacks");
        changed->next = output.name;
      } else if (kind != "user_input_mutation") {
        throw Error("unsupported-program", "the saved program has an output of the kind `{}`", kind)
            .help("export it for inference, with no gradients");
      }
    }
  }

  Archive archive_;
  const Interrupt& interrupt_;
  Program program_;
  std::map<std::string, Payload> payloads_;
  std::map<std::string, Bytes> storages_;
};

}  // namespace

std::vector<Argument> flattened(const std::vector<Argument>& arguments) {
  std::vector<Argument> flat;
  for (const Argument& argument : arguments)
    std::ranges::move(argument.items ? flattened(*argument.items) : std::vector{argument},
                      std::back_inserter(flat));
  return flat;
}

const Argument* Step::input(std::string_view keyword) const {
  const auto found = std::ranges::find(keywords, keyword);
  return found == keywords.end() ? nullptr : &inputs[found - keywords.begin()];
}

const Meta& Body::meta_of(const std::string& name) const {
  if (!metas.contains(name)) throw damaged(fmt::format("`{}` is not a tensor", name));
  return metas.at(name);
}

Program read_program(const std::filesystem::path& path, const Interrupt& interrupt) {
  try {
    return Reader(path, interrupt).read();
  } catch (const Json::exception& error) {
    const std::string_view said = error.what();
    throw damaged("its JSON is not as PyTorch writes it").note(std::string(said.substr(0, 200)));
  }
}

}  // namespace onnxport::saved
