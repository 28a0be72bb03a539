#include "verify/references.h"

#include "onnx/origin.h"
#include "verify/noise.h"

namespace onnxport {
namespace {

Results one_each(const Tensors& outputs) {
  return mapped(outputs, [](const Tensor& output) { return Tensors{output}; });
}

}  // namespace

Results ModelReference::run(const Feed& feed) {
  return one_each(source_.run(mapped(feed, &NamedTensor::tensor)));
}

Results ModelReference::run_with_noise(const Feed& feed, int seed) {
  return one_each(source_.run_with_noise(mapped(feed, &NamedTensor::tensor), seed));
}

void Session::load(const std::filesystem::path& file, bool as_written) {
  if (loaded_ == std::pair(file, as_written)) return;
  loaded_.reset();
  as_written ? runtime_.load_as_written(file) : runtime_.load(file);
  loaded_ = {file, as_written};
}

Results Session::run(const std::filesystem::path& file, bool as_written, const Feed& feed) {
  load(file, as_written);
  if (is_random_) loaded_.reset();
  return runtime_.run_nested(feed);
}

RunnableFile::RunnableFile(Session& session, Model& model, std::filesystem::path path, Ints order,
                           const Interrupt& interrupt)
    : session_(session),
      model_(model),
      path_(std::move(path)),
      order_(std::move(order)),
      interrupt_(interrupt),
      stepped_(model, {session.runtime(), true, interrupt}) {}

Results RunnableFile::ordered(const Results& results) const {
  return mapped(order_, [&](int64_t position) { return results.at(position); });
}

Results RunnableFile::run_with_noise(const Feed& feed, int seed) {
  Random random(seed);
  const Feed noisy = shaken(feed, random);
  Part copy(model_);
  if (!shake_weights(*copy.model, random)) return run_as_written(noisy);
  const Feed inputs = copy.feed(known_inputs(model_.graph, noisy));
  return ordered(session_.run(ScratchFile(*copy.model, interrupt_).path(), true, inputs));
}

Watchable* RunnableFile::watchable() {
  read_origins(model_);
  return &stepped_;
}

}  // namespace onnxport
