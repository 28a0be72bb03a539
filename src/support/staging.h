// Writing a model so that an older one survives any failure.
#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string_view>

namespace onnxport {

/// A private folder beside the destination. Files are written and verified there, and `commit`
/// renames them into place. Without a commit, the folder is removed and nothing else changes.
class Staging {
 public:
  explicit Staging(const std::filesystem::path& destination);
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging();

  std::filesystem::path model() const { return folder_ / destination_.filename(); }
  std::filesystem::path data() const { return model() += ".data"; }
  const std::filesystem::path& destination() const { return destination_; }
  void commit();

 private:
  std::filesystem::path destination_;
  std::filesystem::path folder_;
};

/// A new file, written front to back. Errors name `shown_as`, the path that the user gave.
class OutputFile {
 public:
  OutputFile(const std::filesystem::path& path, std::filesystem::path shown_as);

  void write(std::string_view bytes);
  void close();
  size_t size() const { return size_; }

 private:
  std::filesystem::path shown_as_;
  std::unique_ptr<FILE, int (*)(FILE*)> file_;
  size_t size_ = 0;
};

}  // namespace onnxport
