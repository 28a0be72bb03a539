#include "saved/steps.h"

#include "aten/common.h"
#include "aten/complex.h"
#include "saved/aliases.h"
#include "saved/numbers.h"
#include "saved/schemas.h"
#include "support/errors.h"
#include "trace/aliasing.h"
#include "trace/region.h"

namespace onnxport::saved {
namespace {

constexpr std::string_view kCond = "higher_order::cond", kWhile = "higher_order::while_loop";

bool can_run(const Step& step) {
  if (is_number_step(step.op) || step.op == kCond || step.op == kWhile) return true;
  if (wrapped_body(step) != nullptr || step.op == "aten::detach_") return true;
  const Schema* schema = Schema::find(step.op);
  return schema != nullptr && schema->memory != kWritesOthers && has_lowering(schema->functional);
}

void find_missing(const Body& body, std::map<std::string, const Step*>& missing) {
  for (const Step& step : body.steps) {
    if (!can_run(step)) missing.try_emplace(step.op, &step);
    for (const Argument& input : flattened(step.inputs))
      if (input.body) find_missing(*input.body, missing);
  }
}

Arg join_runs(Region& region, const std::vector<Arg>& by_run) {
  if (by_run[0].is_none()) return {};
  if (by_run[0].get<Expr>() != nullptr)
    return {region.join(mapped(by_run, [](const Arg& n) { return std::optional(number_from(n)); }),
                        Role::Number)};
  const Vals tensors = mapped(by_run, tensor_from);
  for (const Val x : tensors)
    if (x.dtype() != tensors[0].dtype() || x.rank() != tensors[0].rank())
      throw damaged("the sides of a branch give tensors of different kinds");
  return {region.join(tensors)};
}

/// No schema says that these write to their running statistics.
bool updates_statistics(const Step& step) {
  const Argument *mean = step.input("running_mean"), *mode = step.input("training");
  if (mode == nullptr) mode = step.input("use_input_stats");
  return mean != nullptr && !mean->name.empty() && mode != nullptr &&
         number_from(mode->constant).is_true();
}

}  // namespace

const Held& held_in(const Names& names, const std::string& name) {
  if (!names.contains(name)) throw damaged(fmt::format("`{}` is used before it is made", name));
  return names.at(name);
}

void check_operators(const Body& body) {
  std::map<std::string, const Step*> missing;
  find_missing(body, missing);
  if (missing.empty()) return;
  throw Errors(mapped(missing, [](const auto& entry) {
    return Error("unsupported-operator", "the operator `{}` is not supported", entry.first)
        .at(*entry.second->where)
        .help(
            "call `run_decompositions()` on the program before saving it, or export the model "
            "itself")
        .diagnostic;
  }));
}

struct Interpreter::Frame {
  const Body& body;
  Names names;

  void bind(const std::vector<Argument>& targets, const std::vector<Held>& values) {
    if (values.size() < targets.size()) throw damaged("a step lacks a value");
    for (size_t i = 0; i < targets.size(); ++i) names[targets[i].name] = values[i];
  }
  Held held(const Argument& argument) const {
    if (argument.items) return {.plain = {read_all(*argument.items)}};
    if (argument.complex) return {.plain = {std::apply(complex_number, *argument.complex)}};
    return argument.name.empty() ? Held{.plain = argument.constant} : held_in(names, argument.name);
  }
  std::vector<Held> held_all(const std::vector<Argument>& arguments) const {
    return mapped(flattened(arguments), [&](const Argument& each) { return held(each); });
  }
  Args read_all(const std::vector<Argument>& arguments) const {
    return mapped(arguments, [&](const Argument& each) { return held(each).read(); });
  }

  PlacePtr first_place(const Step& step) const {
    const PlacePtr place = step.inputs.empty() ? nullptr : held(step.inputs[0]).place;
    if (!place) throw damaged("a step lacks a tensor");
    return place;
  }

  Call call_for(const Step& step, const Schema& schema) const {
    Call call{.op = schema.functional, .in_place = schema.memory == kInPlace};
    size_t given = 0;
    for (const Schema::Parameter& parameter : schema.parameters) {
      const Argument* argument = step.input(parameter.name);
      given += argument != nullptr ? 1 : 0;
      call.args.push_back(argument != nullptr ? held(*argument).read() : parameter.otherwise);
      if (call.args.back().is_none() && !parameter.may_be_none)
        throw damaged(fmt::format("`{}` lacks its `{}`", step.op, parameter.name));
    }
    if (given != step.inputs.size())
      throw Error("unknown-version", "`{}` has an argument that onnxport does not know", step.op)
          .help("update onnxport, or export the model itself");
    call.dtype = body.meta_of(step.outputs.at(0).name).dtype;
    return call;
  }
};

Names Interpreter::run(const Body& body, Names names) {
  Frame frame{body, std::move(names)};
  for (const Step& step : body.steps) {
    interrupt_();
    recorder_.locate(step.where);
    try {
      frame.bind(step.outputs, perform(step, frame));
    } catch (Error& error) {
      throw error.at(*step.where);
    }
  }
  return std::move(frame.names);
}

std::vector<Held> Interpreter::enter(const Body& body, const std::vector<Held>& inputs) {
  Frame frame{body};
  frame.bind(body.inputs, inputs);
  frame.names = run(body, std::move(frame.names));
  return frame.held_all(body.outputs);
}

Interpreter::Args Interpreter::each_way(const std::function<std::optional<Args>()>& work) {
  Region region(recorder_);
  std::vector<Args> runs;
  while (region.start_run()) {
    if (std::optional<Args> results = work()) {
      region.finish_run();
      runs.push_back(std::move(*results));
    } else {
      region.fail_run();
    }
  }
  if (runs.empty())
    throw Error("internal", "onnxport's results here are not of the kind that PyTorch saved")
        .help("please report this");
  Args joined = runs[0];
  for (size_t i = 0; runs.size() > 1 && i < joined.size(); ++i)
    joined[i] = join_runs(region, mapped(runs, [&](const Args& run) { return run.at(i); }));
  region.close();
  return joined;
}

Held Interpreter::hold(const Arg& arg) {
  if (const Val* tensor = arg.get<Val>()) return {recorder_.memory().fresh(*tensor)};
  return {.plain = arg};
}

std::vector<Held> Interpreter::perform(const Step& step, const Frame& frame) {
  if (const Argument* inner = wrapped_body(step))
    return enter(*inner->body, frame.held_all(part(step.inputs, inner - step.inputs.data() + 1)));
  if (step.op == kCond || step.op == kWhile) {
    if (step.inputs.size() != 4) throw damaged("a branch or a loop lacks a part");
    const std::vector<Held> others = frame.held_all({step.inputs[3]});
    const Args results = step.op == kCond
                             ? branch(step, frame.held(step.inputs[0]).read(), others)
                             : loop(step, frame.read_all(flattened({step.inputs[2]})), others);
    return mapped(results, [&](const Arg& result) { return hold(result); });
  }
  if (step.op == "aten::detach_") return frame.held_all(step.inputs);
  if (!is_number_step(step.op)) return apply(step, frame);
  const Args args = frame.read_all(step.inputs);
  return {hold(each_way([&] { return Args{number_step(step.op, args)}; })[0])};
}

std::vector<Held> Interpreter::apply(const Step& step, const Frame& frame) {
  if (updates_statistics(step))
    throw unsupported("normalising in training mode", "call `eval()` before `torch.export.export`");
  const Schema& schema = *Schema::find(step.op);
  const Call call = frame.call_for(step, schema);
  const Vals values = lower_checked(call, step, frame.body);
  if (!call.in_place)
    return mapped(iota(0, std::ssize(values)),
                  [&](size_t i) { return place_result(step, frame, call, i, values[i]); });

  const PlacePtr target = frame.first_place(step);
  if (Memory::touches_preexisting(*target))
    throw Error("state", "this may write into a weight, by way of an operator that may copy it")
        .help("write to the weight itself, or to a `clone()`");
  recorder_.memory().prepare_write(*target, true);
  recorder_.memory().write(*target, values[0]);
  return {{target}};
}

Vals Interpreter::lower_checked(const Call& call, const Step& step, const Body& body) {
  const auto is_as_saved = [&](Val value, const Argument& output) {
    if (!value || output.name.empty()) return true;
    const Meta& saved = body.meta_of(output.name);
    if (value.dtype() != saved.dtype || value.rank() != std::ssize(saved.shape)) return false;
    for (int64_t axis = 0; is_at_hints_ && recorder_.epoch() == 0 && axis < value.rank(); ++axis)
      if (const auto& hint = saved.shape[axis].hint;
          hint && !is_anonymous(value.dim(axis)) &&
          !facts().point().satisfies(eq(value.dim(axis), *hint)))
        return false;
    return true;
  };
  const Args results = each_way([&]() -> std::optional<Args> {
    Vals values = lower(call);
    if (call.in_place) values = {stored_in(tensor_from(call.args[0]), values.at(0))};
    if (!std::ranges::equal(values, step.outputs, is_as_saved)) return std::nullopt;
    return mapped(values, [](Val value) { return value ? Arg{value} : Arg(); });
  });
  return mapped(results,
                [](const Arg& result) { return result.is_none() ? Val() : tensor_from(result); });
}

Held Interpreter::place_result(const Step& step, const Frame& frame, const Call& call, size_t index,
                               Val value) {
  Memory& memory = recorder_.memory();
  const std::string& name = step.outputs[index].name;
  if (name.empty()) return {};
  if (!value) {  // a lowering may leave out a by-product
    const PlacePtr place = memory.fresh({});
    place->storage->unknown = std::make_shared<Error>(
        unsupported(fmt::format("result {} of `{}`", index, step.op), "leave it unused"));
    return {place};
  }
  const Sharing sharing = sharing_of(frame.body, step);
  if (sharing == Sharing::Always)
    return {Memory::view(frame.first_place(step), call, index, value, nullptr)};
  if (sharing == Sharing::ByStrides)
    return {memory.view_or_copy(frame.first_place(step), call, value)};
  const PlacePtr place = memory.fresh(value);
  set_layout(*place, frame.body.meta_of(name));
  const bool may_be_operand = Schema::find(step.op)->memory == kComposite;
  for (const Held& operand : frame.held_all(step.inputs))
    if (operand.place &&
        (sharing == Sharing::Maybe || (may_be_operand && Memory::read(*operand.place).is(value))))
      Memory::make_twins(*operand.place, *place);
  return {place};
}

}  // namespace onnxport::saved
