// The two sides of `verify_file`. Private to this layer.
#pragma once

#include "verify/files.h"

namespace onnxport {

/// The tensors in each output.
using Results = std::vector<Tensors>;

/// What is taken to be right. Runs throw Error if it rejects the inputs.
class Reference {
 public:
  virtual ~Reference() = default;
  virtual Results run(const Feed& feed) = 0;
  /// With noise of the size of rounding errors.
  virtual Results run_with_noise(const Feed& feed, int seed) = 0;
  /// Without the optimizations of a runtime, where there is one.
  virtual Results run_as_written(const Feed& feed) { return run(feed); }
};

class ModelReference : public Reference {
 public:
  explicit ModelReference(Source& source) : source_(source) {}
  Results run(const Feed& feed) override;
  Results run_with_noise(const Feed& feed, int seed) override;

 private:
  Source& source_;
};

/// A runtime holds one file at a time, so that two large models need not fit in memory.
class Session {
 public:
  /// A runtime's random operators start from their seeds only when the file is loaded, so with
  /// `is_random` every run loads it anew.
  Session(Runtime& runtime, bool is_random) : runtime_(runtime), is_random_(is_random) {}
  void load(const std::filesystem::path& file, bool as_written);
  Results run(const std::filesystem::path& file, bool as_written, const Feed& feed);

 private:
  Runtime& runtime_;
  bool is_random_;
  std::optional<std::pair<std::filesystem::path, bool>> loaded_;
};

class RunnableFile : public Reference {
 public:
  /// `order` gives, for each result, the position of its output in the file.
  RunnableFile(Session& session, std::filesystem::path path, Ints order)
      : session_(session), path_(std::move(path)), order_(std::move(order)) {}
  void load() { session_.load(path_, false); }
  Results run(const Feed& feed) override { return ordered(session_.run(path_, false, feed)); }
  Results run_with_noise(const Feed& feed, int seed) override;
  Results run_as_written(const Feed& feed) override {
    return ordered(session_.run(path_, true, feed));
  }

 private:
  Results ordered(const Results& results) const;

  Session& session_;
  std::filesystem::path path_;
  Ints order_;
};

}  // namespace onnxport
