#include "python/session.h"

#include "python/errors.h"
#include "trace/finish.h"

namespace onnxport::python {
namespace nb = nanobind;
namespace {

Session* active_session = nullptr;
size_t attempts = 0;

}  // namespace

Session* Session::active() { return active_session; }

void Session::attach(const nb::object& hooks) {
  hooks_ = hooks;
  locator_.emplace(hooks.attr("root"), nb::dict(hooks.attr("module_names")), hooks.attr("meet"));
  tracker_.emplace(hooks.attr("name_of_older"), hooks.attr("outside_inference"));
}

void Session::begin_attempt(const std::vector<nb::object>& inputs) {
  stopped_ = false;
  refusal_.reset();
  attempt_ = ++attempts;
  capture_ = {std::make_unique<Model>(),
              std::make_unique<Facts>(signature_.ranges, signature_.example)};
  recorder_.emplace(capture_, signature_,
                    Recorder::Host{[this] { hooks_.attr("before_fork")(); },
                                   [this] { return nb::cast<bool>(hooks_.attr("may_catch")()); }});
  tracker_->start_attempt(*recorder_);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const PlacePtr place = recorder_->memory().fresh(recorder_->inputs().at(i));
    place->layout = Layout::RowMajor;
    tracker_->bind(inputs[i], place);
  }
  active_session = this;
}

void Session::end_attempt() {
  if (active_session == this) active_session = nullptr;
  while (!merges_.empty()) drop_merge();
  recorder_.reset();
}

void Session::stop() {
  if (refusal_ && !stopped_) {
    for (const nb::handle note : hooks_.attr("callers")()) refusal_->note(from_str(note));
    const Diagnostic& said = refusal_->diagnostic;
    const std::string obstacle = from_str(hooks_.attr("plan").attr("obstacle"));
    if (!obstacle.empty() && (said.code == "frozen-size" || said.code == "value-dependent"))
      refusal_->help(fmt::format("{}; or {}", obstacle, said.help));
  }
  stopped_ = true;
  PyErr_SetNone(nb::object(hooks_.attr("Stop")).ptr());
  throw nb::python_error();
}

bool Session::withdraw_refusal(std::string_view code) {
  if (!refusal_ || refusal_->diagnostic.code != code) return false;
  refusal_.reset();
  stopped_ = false;
  return true;
}

void Session::raise_refusal() const {
  if (refusal_) throw Error(*refusal_);
}

void Session::finish(const nb::list& outputs) {
  std::vector<std::pair<std::string, Val>> named;
  for (const nb::handle output : outputs)
    named.emplace_back(from_str(output[0]), tracker_->read(output[1]));
  finish_capture(*recorder_, named);
}

Capture Session::close() {
  end_attempt();
  tracker_.reset();
  locator_.reset();
  hooks_.reset();
  return std::move(capture_);
}

}  // namespace onnxport::python
