// Feeds damaged copies of the seeds to the readers, which may only succeed or throw Error.
// Each input is saved before it is read, so after a crash `last.*` is the one that caused it.
#include <unistd.h>

#include <chrono>
#include <fstream>

#include "dims/parse.h"
#include "mutator.h"
#include "native/arrays.h"
#include "onnx/reader.h"
#include "support/mapped_file.h"

namespace onnxport {
namespace fs = std::filesystem;
namespace {

constexpr unsigned kSecondsForOneInput = 10;

/// Reads every byte that the reader claims for a tensor.
void touch(const Tensor& tensor) {
  tensor.hash();
  if (tensor.dtype() == DType::String) tensor.strings();
  if (is_plain(tensor.dtype())) tensor.numbers();
}

void read_onnx(const std::string& bytes, const fs::path& file) {
  // The sanitizer sees the end of a string, but not that of a mapped file.
  const bool needs_folder = bytes.find("location") != std::string::npos;
  const Loaded loaded = needs_folder ? read_model(file) : parse_model(bytes);
  for_each_node(loaded.model->graph, [](const Node& node) {
    for (const Value* input : node.inputs)
      if (input != nullptr && input->constant) touch(*input->constant);
  });
}

void read_arrays(const std::string& bytes, const fs::path&) {
  for (const NamedTensor& array : parse_arrays(bytes)) touch(array.tensor);
}

struct Reader {
  std::string extension;
  double share;  // of the time
  void (*read)(const std::string& bytes, const fs::path& file);
  std::vector<std::string> seeds;
  size_t tried = 0, accepted = 0;
};

void try_one(Reader& reader, Mutator& mutator, const fs::path& folder) {
  std::string bytes = mutator.pick(reader.seeds);
  for (size_t count = 1 + mutator.below(3); count > 0; --count)
    bytes = reader.extension == ".onnx" && mutator.below(8) > 0 ? mutator.message(bytes)
                                                                : mutator.bytes(bytes);
  const fs::path file = folder / ("last" + reader.extension);
  fs::remove(file);  // overwriting would make some file systems wait for the disk
  std::ofstream(file, std::ios::binary) << bytes;
  alarm(kSecondsForOneInput);
  ++reader.tried;
  try {
    reader.read(bytes, file);
    ++reader.accepted;
    // Texts grow more intricate by building on those that were accepted.
    if (reader.extension == ".shape" && bytes.size() < 200) reader.seeds.push_back(bytes);
  } catch (const Error& error) {
    if (error.diagnostic.code == "internal") throw;
  }
  fs::remove(file);
}

void fuzz(const fs::path& folder, std::chrono::seconds time, uint64_t seed) {
  Reader readers[] = {
      {".onnx", 0.6, read_onnx},
      {".npy", 0.1, read_arrays},
      {".npz", 0.05, read_arrays},
      {".shape", 0.2,
       [](const std::string& text, const fs::path&) { to_string(parse_shape(text)); }},
      {".range", 0.05, [](const std::string& text, const fs::path&) { parse_range(text); }}};
  std::vector<fs::path> files{fs::directory_iterator(folder), fs::directory_iterator()};
  std::ranges::sort(files);
  for (Reader& reader : readers) {
    for (const fs::path& file : files)
      if (file.extension() == reader.extension) reader.seeds.emplace_back(MappedFile(file).bytes());
    Mutator mutator(seed);
    const auto end = std::chrono::steady_clock::now() + reader.share * time;
    while (std::chrono::steady_clock::now() < end) try_one(reader, mutator, folder);
    fmt::print("{}: {} inputs, of which {} were accepted\n", reader.extension, reader.tried,
               reader.accepted);
  }
}

}  // namespace
}  // namespace onnxport

int main(int argc, char** argv) {
  if (argc != 4) {
    fmt::print(stderr, "usage: onnxport_fuzz FOLDER SECONDS SEED\n");
    return 2;
  }
  onnxport::fuzz(argv[1], std::chrono::seconds(std::stoi(argv[2])), std::stoull(argv[3]));
}
