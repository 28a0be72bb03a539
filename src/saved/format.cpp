#include "saved/format.h"

#include "saved/archive.h"
#include "support/mapped_file.h"

namespace onnxport::saved {
namespace {

using namespace std::string_view_literals;

Error only_weights(const std::filesystem::path& path, std::string_view what) {
  return Error("no-model", "`{}` holds no model: {}", path.string(), what)
      .help(fmt::format("write a function that builds the model, and run `onnxport export "
                        "file.py:function OUT --weights {} --input ...`",
                        path.string()))
      .usage();
}

Error pickled(const std::filesystem::path& path) {
  return only_weights(path, "it is from `torch.save`, which keeps weights but no code")
      .note(
          "if a whole module was pickled, save its `state_dict()`: onnxport runs no pickled code");
}

/// The length of a JSON header, and then the header.
bool is_safetensors(std::string_view bytes) {
  return bytes.size() > 10 && bytes.substr(4, 6) == "\0\0\0\0{\""sv;
}

/// Before its ZIP format, `torch.save` began with this pickled number.
bool is_old_checkpoint(std::string_view bytes) {
  return bytes.starts_with('\x80') &&
         bytes.substr(0, 32).find("\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19") !=
             std::string_view::npos;
}

}  // namespace

Format format_of(const std::filesystem::path& path) {
  const MappedFile file(path);
  if (is_safetensors(file.bytes())) throw only_weights(path, "safetensors keeps only weights");
  if (is_old_checkpoint(file.bytes())) throw pickled(path);
  if (!file.bytes().starts_with("PK\3\4")) return Format::Other;
  const Archive archive(path);
  if (archive.has("archive_format")) return Format::Exported;
  if (archive.has("serialized_exported_program.json"))
    throw Error("unknown-version", "`{}` is in an older format of `torch.export.save`",
                path.string())
        .help("load it with `torch.export.load` if you trust it, and save it with a newer PyTorch")
        .usage();
  if (archive.has("constants.pkl")) return Format::Script;
  if (archive.has("data.pkl")) throw pickled(path);
  return Format::Other;
}

}  // namespace onnxport::saved
