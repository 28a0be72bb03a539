#include "native/host.h"

#include "native/arrays.h"
#include "support/faults.h"
#include "support/mapped_file.h"

namespace onnxport {
namespace {

Error needs_python() {
  return Error("no-python", "exporting needs PyTorch, which the native program cannot load")
      .help("use the `onnxport` command of the Python package")
      .usage();
}

}  // namespace

bool NativeHost::build_model(const std::string&, const std::optional<std::filesystem::path>&) {
  throw needs_python();
}

std::vector<std::string> NativeHost::parameters() { throw needs_python(); }

Report NativeHost::export_model(const std::vector<NamedTensor>&, const ExportOptions&) {
  throw needs_python();
}

void NativeHost::interrupt() {
  if (should_stop_ && should_stop_()) throw Interrupted();
}

Feed NativeHost::load_arrays(const std::filesystem::path& path) {
  try {
    return with_faults_as_errors([&] { return parse_arrays(MappedFile(path).bytes()); });
  } catch (const Error& error) {
    throw Error("bad-example", "cannot read `{}`: {}", path.string(), error.what())
        .help("save it with `numpy.save` or `numpy.savez`")
        .usage();
  }
}

}  // namespace onnxport
