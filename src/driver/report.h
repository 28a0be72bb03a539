// What a command did, as data, as text and as JSON.
#pragma once

#include "onnx/writer.h"
#include "verify/verify.h"

namespace onnxport {

/// The file that was converted, or compared with.
struct SourceFile {
  std::filesystem::path path;
  size_t bytes = 0;
  size_t nodes = 0;
  int opset = 0;
};

struct CheckReport;
struct HalfReport;
struct TargetReport;

struct Report {
  std::filesystem::path path;
  std::optional<std::filesystem::path> data_path;
  size_t bytes = 0;
  size_t nodes = 0;
  int opset = kOpset;  // 0 if the file imports no standard operators
  std::string target;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  Ranges ranges;
  std::vector<Requirement> requirements;
  /// The ends of the ranges that the file checks.
  std::vector<Cond> guarded;
  std::vector<Branch> branches;
  std::vector<Repetition> loops;
  std::vector<Location> value_checks;
  std::vector<std::string> notes;
  std::optional<Verification> verification;
  /// Why nothing was run, although that was asked for.
  std::string unverified;
  std::optional<SourceFile> source;
  /// False if the file at `path` was only compared.
  bool written = true;
  /// Null for the default target.
  std::shared_ptr<const TargetReport> fit;
  /// Null at full precision.
  std::shared_ptr<const HalfReport> half;
};

/// Sets the nodes, the opset, and the inputs and outputs as a file declares them.
void describe_model(const Model& model, Report& report);
/// Sets the paths and the size. `path` is the destination as the user gave it.
void describe_files(const Written& written, const Staging& staging,
                    const std::filesystem::path& path, Report& report);

/// Long lists are cut short here; the JSON has everything.
std::string to_text(const Report& report);
std::string to_json(const Report& report);
std::string to_json(const CheckReport& report);
std::string to_json(const std::vector<Diagnostic>& diagnostics);

}  // namespace onnxport
