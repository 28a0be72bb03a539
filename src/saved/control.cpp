// `torch.cond` and `torch.while_loop`. PyTorch lets neither write to its operands.
#include "aten/common.h"
#include "aten/complex.h"
#include "ops/loop.h"
#include "saved/numbers.h"
#include "saved/steps.h"
#include "trace/aliasing.h"

namespace onnxport::saved {
namespace {

const Body& body_in(const Argument& argument) {
  if (!argument.body) throw damaged("a step lacks its body");
  return *argument.body;
}

}  // namespace

Interpreter::Args Interpreter::branch(const Step& step, const Arg& test,
                                      const std::vector<Held>& operands) {
  const Cond cond = truth(number_from(test));
  return each_way([&] {
    recorder_.locate(step.where);
    return mapped(enter(body_in(step.inputs[decide(cond) ? 1 : 2]), operands), &Held::read);
  });
}

Interpreter::Args Interpreter::loop(const Step& step, const Args& first,
                                    const std::vector<Held>& others) {
  if (std::ranges::any_of(first, [](const Arg& arg) {
        return arg.get<Val>() == nullptr || is_complex(arg.get<Val>()->dtype());
      }))
    throw unsupported("a `torch.while_loop` that carries a number or a complex tensor",
                      "carry real tensors");
  const auto call = [&](size_t part, const Args& carried) {
    const auto inputs = mapped(carried, [&](const Arg& arg) { return hold(arg); }) + others;
    Args results =
        each_way([&] { return mapped(enter(body_in(step.inputs[part]), inputs), &Held::read); });
    recorder_.locate(step.where);
    return results;
  };
  const auto goes_on = [&](const Args& carried) {
    return truth(number_from(call(0, carried).at(0)));
  };
  const Vals initial = mapped(first, tensor_from);
  const Ints slots = iota(0, std::ssize(first));

  const Cond is_entered = goes_on(first);
  return each_way([&] {
    if (!decide(is_entered)) return first;
    LoopBuilder builder(std::nullopt);
    const auto current = [&](int64_t i) { return builder.placeholder(i, initial[i]->type); };
    builder.start_pass();
    facts().assign(builder.index(), 0);
    const Args next = call(1, mapped(slots, [&](int64_t i) { return Arg{current(i)}; }));
    const auto carried = mapped(slots, [&](int64_t i) {
      return Carry{initial[i], current(i), stored_in(initial[i], tensor_from(next.at(i)))};
    });
    const Cond more = goes_on(next);
    builder.end_pass();
    Node* node = builder.finish(carried, more);
    keep_checks(builder.checks());
    return mapped(slots,
                  [&](int64_t i) { return Arg{LoopBuilder::result(node, i, initial[i]->type)}; });
  });
}

}  // namespace onnxport::saved
