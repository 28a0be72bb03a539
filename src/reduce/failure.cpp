#include "reduce/failure.h"

#include <cmath>
#include <sstream>

#include "reduce/npz.h"
#include "reduce/process.h"
#include "verify/noise.h"
#include "verify/wording.h"

namespace onnxport::reduce {
namespace fs = std::filesystem;
namespace {

constexpr int kNoisyRuns = 2;
constexpr size_t kLongestLine = 600;
/// A difference must keep this share of its size, or of a large one. A slighter one has another
/// cause.
constexpr double kShareOfError = 0.1, kLargeError = 0.1;

std::vector<std::string> words_of(const std::string& message, bool with_numbers) {
  std::istringstream stream(message);
  std::vector<std::string> words;
  for (std::string word; stream >> word;)
    if (word.find_first_of(with_numbers ? "/" : "/0123456789") == std::string::npos)
      words.push_back(word);
  return words;
}

/// The last line that is not blank and has `part`.
std::string last_line(const std::string& text, const std::string& part) {
  std::istringstream stream(text);
  std::string last;
  for (std::string line; std::getline(stream, line);)
    if (line.find_first_not_of(" \t\r") != std::string::npos &&
        line.find(part) != std::string::npos)
      last = line;
  return last.substr(0, kLongestLine);
}

/// Whether there was anything to replace.
bool replace_all(std::string& text, std::string_view mark, const std::string& path) {
  const bool has_mark = text.find(mark) != std::string::npos;
  for (size_t at = 0; (at = text.find(mark, at)) != std::string::npos; at += path.size())
    text.replace(at, mark.size(), path);
  return has_mark;
}

}  // namespace

Expected run_as_written(const fs::path& file, const Feed& feed, const Runner& trusted) {
  try {
    trusted.load(file);
    return trusted.runtime.run_nested(feed);
  } catch (const Error& error) {
    if (error.diagnostic.fault == Fault::Usage) throw;
    return std::nullopt;
  }
}

std::string Oracle::name() const {
  return options_.command.empty() ? tested_.name() : options_.command[0];
}

std::optional<Failure> Oracle::test(const fs::path& file, const Feed& feed,
                                    const Expected& expected) const {
  if (!options_.command.empty()) return under_command(file, feed);
  auto failure = on_runtime(file, feed, expected);
  if (failure && failure->message.find(options_.match.value_or("")) == std::string::npos)
    return std::nullopt;
  return failure;
}

bool Oracle::are_alike(const Failure& a, const Failure& b, bool strict) const {
  if (a.what != b.what) return false;
  if (a.kind == "differs") return a.error >= kShareOfError * std::min(b.error, kLargeError);
  return (options_.match && !strict) || words_of(a.message, strict) == words_of(b.message, strict);
}

std::optional<Failure> Oracle::under_command(const fs::path& file, const Feed& feed) const {
  const Staging inputs(fs::temp_directory_path() / "onnxport-inputs.npz");
  std::vector<std::string> words = options_.command;
  bool takes_file = false, takes_inputs = false;
  for (std::string& word : words) {
    takes_file |= replace_all(word, "{file}", file);
    takes_inputs |= replace_all(word, "{inputs}", inputs.model());
  }
  if (!takes_file) words.push_back(file);
  if (takes_inputs) write_npz(feed, inputs);
  const Ended ended = run_process(words, options_.timeout, trusted_.interrupt);
  const std::string match = options_.match.value_or("");
  std::string line = last_line(ended.err, match);
  if (line.empty()) line = last_line(ended.out, match);
  if (ended.failure.empty() || (line.empty() && !match.empty())) return std::nullopt;
  replace_all(line, file.string(), "{file}");
  return Failure{"command", ended.failure, line};
}

std::optional<Failure> Oracle::on_runtime(const fs::path& file, const Feed& feed,
                                          const Expected& expected) const {
  Failure failure{"load", "cannot load it"};
  std::vector<Tensors> got;
  try {
    tested_.load(file);
    failure = {"run", "cannot run it"};
    got = tested_.run_nested(feed);
  } catch (const Error& error) {
    if (error.diagnostic.fault == Fault::Usage) throw;
    failure.message = error.diagnostic.message;
    replace_all(failure.message, file.string(), "{file}");
    return failure;
  }
  return expected ? difference(file, feed, got, *expected) : std::nullopt;
}

std::optional<Failure> Oracle::difference(const fs::path& file, const Feed& feed,
                                          const std::vector<Tensors>& got,
                                          const std::vector<Tensors>& expected) const {
  const std::string other =
      &tested_ == &trusted_.runtime ? "its own unoptimized run" : trusted_.runtime.name();
  const auto differs = [&](std::string how, double error = HUGE_VAL) {
    return Failure{"differs", "differs from " + other, std::move(how), error};
  };
  if (got.size() != expected.size()) return differs("it gives another number of outputs");
  std::optional<Failure> worst;
  for (size_t output = 0; output < got.size(); ++output) {
    const Tensors &ours = got[output], &theirs = expected[output];
    if (!std::ranges::equal(ours, theirs, same_type))
      return differs(fmt::format("it gives ({}) in place of ({})", join(mapped(ours, type_text)),
                                 join(mapped(theirs, type_text))));
    for (size_t i = 0; i < ours.size(); ++i) {
      const Comparison plain = compare_any(ours[i], theirs[i]);
      if (plain.wrong == 0 || (worst && plain.error <= worst->error)) continue;
      // Otherwise a fault could give way to a node that only magnifies rounding.
      Tensors noisy;
      Random random;
      for (int run = 0; run < kNoisyRuns; ++run)
        if (const Expected results = run_as_written(file, shaken(feed, random), trusted_);
            results && std::ranges::equal(results->at(output), theirs, same_type))
          noisy.push_back(results->at(output)[i]);
      if (const Comparison result = compare_any(ours[i], theirs[i], noisy); result.wrong > 0)
        worst = differs(extent_text(result, ours[i]), result.error);
    }
  }
  return worst;
}

}  // namespace onnxport::reduce
