// The two sides of `verify_file`. Private to this layer.
#pragma once

#include "verify/stepping.h"

namespace onnxport {

/// The tensors in each output.
using Results = std::vector<Tensors>;

/// What is taken to be right. Runs throw Error if it rejects the inputs.
class Reference {
 public:
  virtual ~Reference() = default;
  virtual Results run(const Feed& feed) = 0;
  /// As written, with noise of the size of rounding errors.
  virtual Results run_with_noise(const Feed& feed, int seed) = 0;
  /// Without the optimizations of a runtime, where there is one.
  virtual Results run_as_written(const Feed& feed) { return run(feed); }
  /// Null if its inner results cannot be seen.
  virtual Watchable* watchable() = 0;
};

class ModelReference : public Reference {
 public:
  explicit ModelReference(Source& source) : source_(source) {}
  Results run(const Feed& feed) override;
  Results run_with_noise(const Feed& feed, int seed) override;
  Watchable* watchable() override { return dynamic_cast<Watchable*>(&source_); }

 private:
  Source& source_;
};

/// A runtime holds one file at a time, so that two large models need not fit in memory.
class Session {
 public:
  /// A runtime's random operators start from their seeds only when the file is loaded, so with
  /// `is_random` every run loads it anew.
  Session(Runtime& runtime, bool is_random) : runtime_(runtime), is_random_(is_random) {}
  Runtime& runtime() const { return runtime_; }
  void load(const std::filesystem::path& file, bool as_written);
  Results run(const std::filesystem::path& file, bool as_written, const Feed& feed);

 private:
  Runtime& runtime_;
  bool is_random_;
  std::optional<std::pair<std::filesystem::path, bool>> loaded_;
};

class RunnableFile : public Reference {
 public:
  /// `model` is what the file holds. `order` gives, for each result, the position of its output.
  RunnableFile(Session& session, Model& model, std::filesystem::path path, Ints order,
               const Interrupt& interrupt);
  const std::filesystem::path& path() const { return path_; }
  const Graph& graph() const { return model_.graph; }
  Runtime& runtime() const { return session_.runtime(); }
  void load() { session_.load(path_, false); }
  Results run(const Feed& feed) override { return ordered(session_.run(path_, false, feed)); }
  Results run_with_noise(const Feed& feed, int seed) override;
  Results run_as_written(const Feed& feed) override {
    return ordered(session_.run(path_, true, feed));
  }
  Watchable* watchable() override;

 private:
  Results ordered(const Results& results) const;

  Session& session_;
  Model& model_;
  std::filesystem::path path_;
  Ints order_;
  const Interrupt& interrupt_;
  SteppedFile stepped_;
};

}  // namespace onnxport
