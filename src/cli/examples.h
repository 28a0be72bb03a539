// The examples at the end of each `--help`. The tests run them.
#pragma once

#include <fmt/core.h>

#include <CLI/CLI.hpp>

namespace onnxport {

struct HelpExample {
  std::string_view command;  // empty for the program's own help
  std::string_view purpose;
  std::string_view arguments;
};

inline constexpr HelpExample kHelpExamples[] = {
    {"", "Export what `build()` in net.py returns, for any batch size",
     "export net.py:build out.onnx --input x:B,8"},
    {"", "Simplify a file", "convert model.onnx out.onnx"},
    {"", "See a command's options and examples", "convert --help"},
    {"export", "Export what `build()` in net.py returns, for batches of 1 to 32",
     "net.py:build out.onnx --input x:B,8 --range B=1:32"},
    {"export", "Let onnxport find the axes that can vary",
     "net.py:build out.onnx --input x:2,8 --shapes auto"},
    {"export", "Load trained weights, and write opset 17",
     "net.py:build out.onnx --input x:B,8 --weights weights.pt --opset 17"},
    {"convert", "Simplify a file, and check that it computes the same", "model.onnx out.onnx"},
    {"convert", "Fix the batch size, and move to opset 13",
     "model.onnx out.onnx --input x:1,8 --opset 13"},
    {"convert", "Fit the file to TensorRT 8.6, in half precision",
     "model.onnx out.onnx --target tensorrt-8.6 --precision fp16"},
    {"convert", "Keep only the part up to a tensor", "model.onnx out.onnx --to hidden"},
    {"convert", "Convert what `torch.export.save` wrote", "model.pt2 out.onnx"},
    {"check", "List every problem, frozen sizes included", "model.onnx"},
    {"check", "The same, for a script to read", "model.onnx --json"},
    {"verify", "Compare two files on made-up inputs of several sizes",
     "model.onnx simplified.onnx"},
    {"verify", "Compare them on real inputs", "model.onnx simplified.onnx --example inputs.npz"},
    {"check", "Also list what TensorRT 8.6 would refuse", "model.onnx --target tensorrt-8.6"},
    {"verify", "Also write a page with the error along the graph",
     "model.onnx simplified.onnx --html errors.html"},
    {"inspect", "Show shapes, costs and the targets that the file fits", "model.onnx"},
    {"inspect", "Write the graph as a page, with costs for a batch of 4",
     "model.onnx --size B=4 --html model.html"},
    {"inspect", "Show what changed between two files", "model.onnx simplified.onnx"},
    {"reduce", "Shrink a file that ONNX Runtime fails on", "frozen.onnx small.onnx --input x:3,8"},
    {"reduce", "Shrink a file that a command fails on",
     "frozen.onnx small.onnx -- onnxport check {file}"},
    {"targets", "List the targets and their opsets", ""},
    {"explain", "Say what `error[frozen-size]` means", "frozen-size"},
    {"explain", "List all codes", ""},
};

inline void add_footer(CLI::App& app, std::string_view command) {
  std::string text = "Examples:";
  for (const HelpExample& example : kHelpExamples) {
    if (example.command != command) continue;
    text += fmt::format("\n  # {}\n  onnxport", example.purpose);
    for (const std::string_view words : {command, example.arguments})
      if (!words.empty()) text += fmt::format(" {}", words);
  }
  app.footer(text);
}

/// Call it once `app` has its commands.
inline void add_examples(CLI::App& app) {
  add_footer(app, "");
  for (CLI::App* command : app.get_subcommands({})) add_footer(*command, command->get_name());
}

}  // namespace onnxport
