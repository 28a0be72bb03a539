#include "saved/replay.h"

#include "aten/complex.h"
#include "saved/aliases.h"
#include "saved/numbers.h"
#include "saved/steps.h"
#include "trace/finish.h"

namespace onnxport::saved {
namespace {

using Args = Interpreter::Args;

/// The leaves that are no tensors.
std::vector<std::string> plain_paths(const std::vector<Leaf>& leaves, const Body& body) {
  std::vector<std::string> paths;
  for (const auto& [path, value] : leaves)
    if (!body.metas.contains(value.name) && !(value.name.empty() && value.constant.is_none()))
      paths.push_back(path);
  return paths;
}

std::vector<std::string> notes_on(const Program& program) {
  std::vector<std::string> notes;
  if (const auto fixed = plain_paths(program.inputs, program.body); !fixed.empty())
    notes.push_back("not tensors, so fixed in the file: " + join(fixed));
  if (const auto left_out = plain_paths(program.outputs, program.body); !left_out.empty())
    notes.push_back("not tensors, so not among the outputs: " + join(left_out));
  return notes;
}

/// The tensors that the program takes, by name.
Names place_inputs(const Program& program, const std::vector<const Weight*>& state,
                   Recorder& recorder) {
  Names names;
  auto input = recorder.inputs().begin();
  const auto take = [&](const std::string& name) {
    const Val value = *input++;
    const bool is_pairs = is_complex(program.body.meta_of(name).dtype);
    names[name] = {recorder.memory().fresh(is_pairs ? from_pairs(value) : value)};
    set_layout(*names[name].place, program.body.meta_of(name));
  };
  for (const Leaf& leaf : program.inputs)
    if (!leaf.value.name.empty()) take(leaf.value.name);
  for (const Weight* weight : state) take(weight->name);
  for (const Weight& weight : program.weights) {
    if (contains(state, &weight)) continue;
    const PlacePtr place = recorder.memory().constant([&] { return weight.tensor; }, true);
    place->name = weight.path;
    place->shape = {weight.tensor.shape().begin(), weight.tensor.shape().end()};
    place->strides = weight.tensor.strides();
    place->layout = weight.tensor.is_contiguous() ? Layout::RowMajor : Layout::Permuted;
    names[weight.name] = {place};
  }
  return names;
}

/// Each as (its name in the file, its name in the program).
std::vector<std::pair<std::string, std::string>> outputs_of(
    const Program& program, const std::vector<const Weight*>& state) {
  std::vector<std::pair<std::string, std::string>> outputs;
  for (const auto& [path, value] : program.outputs)
    if (program.body.metas.contains(value.name)) outputs.emplace_back(path, value.name);
  if (outputs.empty()) throw Error("no-outputs", "the saved program returns no tensor");
  for (const Weight* weight : state)
    outputs.emplace_back(state_name(*weight) + ".next",
                         weight->next.empty() ? weight->name : weight->next);
  return outputs;
}

}  // namespace

std::string state_name(const Weight& weight) { return "state." + weight.path; }

Capture replay(const Program& program, const Sizes& sizes, const std::vector<const Weight*>& state,
               const Signature& signature, const Interrupt& interrupt) {
  Capture capture{.model = std::make_unique<Model>(),
                  .facts = std::make_unique<Facts>(signature.ranges, signature.example),
                  .notes = sizes.notes + notes_on(program)};
  Recorder recorder(capture, signature, {[] {}, [] { return false; }});
  for (const Cond cond : sizes.conditions) recorder.require(cond);

  const auto outputs = outputs_of(program, state);
  Interpreter interpreter(recorder, sizes.is_at_hints, interrupt);
  const Args results = interpreter.each_way([&] {
    const Names names = interpreter.run(program.body, place_inputs(program, state, recorder));
    return mapped(outputs, [&](const auto& output) {
      const Val value = tensor_from(held_in(names, output.second).read());
      return Arg{is_complex(value.dtype()) ? to_pairs(value) : value};
    });
  });
  finish_capture(recorder, mapped(iota(0, std::ssize(outputs)), [&](size_t i) {
                   return std::pair(outputs[i].first, tensor_from(results[i]));
                 }));
  return capture;
}

}  // namespace onnxport::saved
