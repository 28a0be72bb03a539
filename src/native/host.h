// What the commands need from a process that has no Python.
#pragma once

#include "cli/cli.h"

namespace onnxport {

/// Null in a build without ONNX Runtime.
std::unique_ptr<Runtime> make_runtime();

class NativeHost : public Host {
 public:
  explicit NativeHost(std::function<bool()> should_stop = {})
      : should_stop_(std::move(should_stop)) {}

  bool build_model(const std::string& factory,
                   const std::optional<std::filesystem::path>& weights) override;
  std::vector<std::string> parameters() override;
  Report export_model(const std::vector<NamedTensor>& keywords,
                      const ExportOptions& options) override;

  Runtime* runtime() override { return runtime_.get(); }
  void interrupt() override;
  Feed load_arrays(const std::filesystem::path& path) override;

 private:
  std::function<bool()> should_stop_;
  std::unique_ptr<Runtime> runtime_ = make_runtime();
};

}  // namespace onnxport
