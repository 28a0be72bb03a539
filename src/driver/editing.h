// The edits that `convert` makes before it simplifies, and how their result is verified.
#pragma once

#include "driver/convert.h"
#include "edit/free.h"
#include "onnx/reader.h"

namespace onnxport {

class Editing {
 public:
  Editing(const ConvertOptions& options, const Interrupt& interrupt)
      : options_(options), interrupt_(interrupt) {}

  /// Settles the inputs and outputs, and returns notes for the report.
  std::vector<std::string> apply(Loaded& source);
  /// Holds the staged file against the part of the source that it stands for. `runs_file` runs
  /// the first, and `runtime` the second.
  Verification verify(const Staging& staging, Runtime& runtime, Runtime& runs_file) const;
  /// From now on, the source's nearest samples are placed exactly, whatever a runtime would do.
  void place_samples_exactly() { exact_samples_ = true; }

 private:
  using Shapes = std::map<std::string, std::string>;
  class Scratch;

  /// The source once more, edited to other shapes.
  std::unique_ptr<Model> variant(const Shapes& shapes) const;
  /// The shapes that were asked for, with the freed sizes as they were, or else open.
  Shapes shapes_with_freed(bool as_they_were) const;
  std::vector<Trial> compare_with_source(const std::filesystem::path& file, const Staging& staging,
                                         Runtime& runtime) const;

  const ConvertOptions& options_;
  const Interrupt& interrupt_;
  bool exact_samples_ = false;
  std::vector<edit::FreedSize> freed_;
  std::map<std::string, size_t> positions_;  // of the inputs, by the keys of the shapes
};

}  // namespace onnxport
