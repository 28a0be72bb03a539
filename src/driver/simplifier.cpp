#include "driver/simplifier.h"

#include "onnx/writable.h"
#include "onnx/writer.h"
#include "opset/opset.h"

namespace onnxport {

void Simplifier::operator()(int opset, double added_bytes) {
  SimplifyOptions how = options_;
  how.opset = opset;
  how.most_added_bytes = std::max(how.most_added_bytes, added_bytes);
  if (runtime_ != nullptr)
    how.evaluate = [&](Model& part) { return evaluate(part, std::max(newest_opset_, opset)); };
  changed_rounding_ |= simplify(model_, facts_, how);
}

std::optional<Tensors> Simplifier::evaluate(Model& part, int opset) {
  const Staging scratch(staging_->model().replace_filename("constants.onnx"));
  try {
    Facts facts({}, {});
    part.opsets = model_.opsets;
    opset::lower(part, facts, opset);
    part.ir_version = lowest_ir_version(part);
    make_writable(part);
    write_model(part, scratch, options_.interrupt);
    runtime_->load_as_written(scratch.model());
    return runtime_->run({});
  } catch (const Error&) {
    return std::nullopt;  // the nodes then stay
  }
}

}  // namespace onnxport
