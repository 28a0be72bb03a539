// How a file fails, and whether another fails in the same way.
#pragma once

#include "reduce/reduce.h"
#include "verify/part.h"

namespace onnxport::reduce {

struct Failure {
  /// As in `Reduction::kind`.
  std::string kind;
  /// "cannot load it", "exits with status 1"
  std::string what;
  /// The runtime's own words, or the command's last line.
  std::string message;
  /// Of the output that differs most.
  double error = 0;
};

/// The tensors in each output, if ONNX Runtime runs the file as it is written.
using Expected = std::optional<std::vector<Tensors>>;

Expected run_as_written(const std::filesystem::path& file, const Feed& feed, const Runner& trusted);

class Oracle {
 public:
  Oracle(const ReduceOptions& options, Runtime& tested, const Runner& trusted)
      : options_(options), tested_(tested), trusted_(trusted) {}

  std::string name() const;
  /// Unset if the file works, or fails without the text to match.
  std::optional<Failure> test(const std::filesystem::path& file, const Feed& feed,
                              const Expected& expected) const;
  /// Whether `a` is still `b`. Paths in the messages may differ, and unless it is `strict`, numbers
  /// too.
  bool are_alike(const Failure& a, const Failure& b, bool strict) const;

 private:
  std::optional<Failure> under_command(const std::filesystem::path& file, const Feed& feed) const;
  std::optional<Failure> on_runtime(const std::filesystem::path& file, const Feed& feed,
                                    const Expected& expected) const;
  std::optional<Failure> difference(const std::filesystem::path& file, const Feed& feed,
                                    const std::vector<Tensors>& got,
                                    const std::vector<Tensors>& expected) const;

  const ReduceOptions& options_;
  Runtime& tested_;
  Runner trusted_;
};

}  // namespace onnxport::reduce
