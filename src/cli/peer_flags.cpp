#include "cli/peer_flags.h"

#include <charconv>
#include <cmath>

#include "cli/peer_passes.h"
#include "ops/schema.h"

namespace onnxport {
namespace {

using Words = PeerFlag::Words;
using Request = PeerFlag::Request;
using enum PeerFlag::Takes;

int64_t count_in(const std::string& word) {
  int64_t count = -1;
  const char* end = word.data() + word.size();
  if (std::from_chars(word.data(), end, count).ptr != end || count < 0)
    throw Error("usage", "`{}` is not a whole number", word).usage();
  return count;
}

/// "2048", "1KB" or "1.5 GB", in powers of 1024.
double bytes_in(const std::string& word) {
  static const std::map<std::string, int> kPowers = {{"", 0},   {"B", 0},  {"KB", 1},
                                                     {"MB", 2}, {"GB", 3}, {"TB", 4}};
  double number = -1;
  const char* end = word.data() + word.size();
  std::string unit;
  for (const char c : std::string_view(std::from_chars(word.data(), end, number).ptr, end))
    if (c != ' ') unit += static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  if (!(number >= 0) || !kPowers.contains(unit))
    throw Error("usage", "`{}` is not a size", word).help("write one like `1.5MB`").usage();
  return number * std::pow(1024, kPowers.at(unit));
}

void append(Words& list, const Words& more) { list = std::move(list) + more; }

void skip(const std::vector<std::string_view>& rules, Request& to) {
  for (const std::string_view rule : rules) to.options.rewriting.skipped.emplace(rule);
}

void skip_passes(const Words& passes, Request& to) {
  for (const std::string& pass : passes) skip(rules_of_pass(pass), to);
}

void fix_shapes(const Words& shapes, Request& to) {
  for (const std::string& shape : shapes)
    if (("," + shape.substr(shape.rfind(':') + 1) + ",").find(",0,") != std::string::npos)
      throw Error("unsupported-option", "0 in `{}` could mean an open axis or an empty one", shape)
          .help("give an open axis a name, such as `B`, or fix an empty one with `--input`")
          .usage();
  append(to.files.inputs, shapes);
}

void check_on(const Words& inputs, Request& to) {
  to.options.must_verify = true;
  for (const std::string& input : inputs)
    (input.ends_with(".npy") ? to.files.examples : to.test_shapes).push_back(input);
}

void always_so(const Words&, Request&) {}

const PeerFlag kFlags[] = {
    {"check_n", One, "N", "If above 0, the same as --model-check",
     [](const Words& n, Request& to) { to.options.must_verify |= count_in(n[0]) > 0; }},
    {"--model-check", Nothing, "", "Fail if the result cannot be verified", check_on},
    {"--test-input-shape,--input-data-path,--model-check-inputs", Some,
     "[NAME:]SHAPE|NAME:FILE.npy ...", "The same, on these inputs", check_on},
    {"--overwrite-input-shape,--input-shape,--input-shapes", Some, "[NAME:]SHAPE ...", "As --input",
     fix_shapes},
    {"--inputs", Some, "NAME ...", "Cut the model so that it starts at these tensors",
     [](const Words& names, Request& to) { append(to.options.edits.inputs, names); }},
    {"--outputs", Some, "NAME ...", "Cut the model so that it ends at these tensors",
     [](const Words& names, Request& to) { append(to.options.edits.outputs, names); }},
    {"--unused-output", Some, "NAME ...", "Leave out these outputs",
     [](const Words& names, Request& to) { append(to.options.edits.dropped, names); }},
    {"--target-opset", One, "N|latest", "As --opset",
     [](const Words& n, Request& to) {
       if (to.options.opset) throw Error("usage", "the opset is given twice").usage();
       to.options.opset = n[0] == "latest" ? newest_opset() : count_in(n[0]);
     }},
    {"--mutable-initializer", Nothing, "", "As --keep-weight-inputs",
     [](const Words&, Request& to) { to.options.keep_weight_inputs = true; }},
    {"--skip-optimization", Any, "[PASS ...]", "Skip these passes, or all but constant folding",
     [](const Words& passes, Request& to) {
       passes.empty() ? skip(optimizing_rules(), to) : skip_passes(passes, to);
     }},
    {"--skip-optimizer,--skip-optimizations,--skip-fusion-patterns", Some, "PASS ...",
     "Skip these passes", skip_passes},
    {"--skip-fuse-bn", Nothing, "", "Keep BatchNormalization nodes",
     [](const Words&, Request& to) { skip_passes({"fuse_bn_into_conv"}, to); }},
    {"--skip-constant-folding", Nothing, "", "Keep nodes whose inputs are constants",
     [](const Words&, Request& to) { skip_passes({"constant_folding"}, to); }},
    {"--no-large-tensor", AtMostOne, "[SIZE]", "Let no fold add more than this; 1KB if left out",
     [](const Words& size, Request& to) {
       double& limit = to.options.rewriting.most_added_bytes;
       limit = std::min(limit, bytes_in(size.empty() ? "1KB" : size[0]));
     }},
    {"--size-threshold", One, "SIZE", "Fold no constant larger than this",
     [](const Words& size, Request& to) {
       to.options.rewriting.most_folded_bytes = bytes_in(size[0]);
     }},
    {"--external-data-threshold", One, "SIZE", "Put the weights of a larger model in OUT.data",
     [](const Words& size, Request& to) {
       size_t& limit = to.options.largest_single_file;
       limit = static_cast<size_t>(std::min<double>(limit, bytes_in(size[0])));
     }},
    {"--save-as-external-data", Nothing, "", "Put the weights in OUT.data",
     [](const Words&, Request& to) { to.options.largest_single_file = 0; }},
    {"--include-subgraph,--dynamic-input-shape,--enable-fuse-bn", Nothing, "",
     "What onnxport always does", always_so},

    {"--skip-shape-inference,--no-shape-infer", Nothing, "", "the rules need inferred shapes"},
    {"--dtype", One, "",
     "use `--precision fp16`, with `--half-ports` for float16 inputs and outputs"},
    {"--check-rtol,--check-atol", One, "", "the tolerance follows from the element type"},
    {"--input-fill", One, "", "give the values with `--example`"},
    {"--custom-lib", One, "", "onnxport loads no custom operators"},
    {"--providers,--cuda", Any, "", "files are run on the CPU"},
    {"--enable-onnxruntime-optimization,--enable-optimization", Any, "",
     "onnxport runs only its own rules"},
    {"--initializers-as-non-constants", Nothing, "",
     "only weights that are listed as inputs can stay variable, with `--keep-weight-inputs`"},
    {"--inline-functions", Nothing, "", "local functions are kept"},
    {"--inspect,--dump-to-disk,--verbose", Nothing, "", "`--json` gives the whole report"}};

}  // namespace

std::span<const PeerFlag> peer_flags() { return kFlags; }

}  // namespace onnxport
