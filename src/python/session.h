// The state of one capture, shared by the hooks that PyTorch and Python call.
#pragma once

#include "python/locator.h"
#include "python/tracker.h"
#include "support/setting.h"
#include "trace/loop.h"
#include "trace/region.h"

namespace onnxport::python {

/// A call of one of PyTorch's C functions. Their argument parser turns some sizes into numbers.
struct NativeCall {
  nanobind::handle function;
  nanobind::tuple args;
  nanobind::dict kwargs;
  std::vector<Expr> unwrapped;  // and not yet put back into an operator's arguments
  /// Arguments that are tensors, and that the parser read as numbers.
  std::vector<nanobind::object> read;
  bool has_dispatched = false;
};

/// The model runs in attempts: one that meets code in need of rewriting ends early.
class Session {
 public:
  explicit Session(const Signature& signature) : signature_(signature) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { end_attempt(); }

  /// The session that has an attempt under way, or null.
  static Session* active();

  /// `hooks` is an `onnxport._capture.hooks.Hooks`.
  void attach(const nanobind::object& hooks);
  void begin_attempt(const std::vector<nanobind::object>& inputs);
  void end_attempt();
  /// Differs between all attempts of all sessions.
  size_t attempt() const { return attempt_; }
  /// Builds the graph. `outputs` are (name, tensor).
  void finish(const nanobind::list& outputs);
  /// Also drops every Python object, which breaks the cycle through the hooks.
  Capture close();

  /// Runs `work` for a call from the model, with PyTorch's hooks looking away. An Error ends the
  /// attempt by a BaseException, and so does every later call, in case the model swallows that.
  template <typename Work>
  auto serve(const Work& work) {
    if (stopped_) stop();
    const Setting<bool> looking_away(busy, true);
    try {
      recorder_->locate(locator_->here());
      return work();
    } catch (Error& error) {
      refusal_ = error.at(*recorder_->where());
      stop();
    }
  }
  [[noreturn]] void stop();
  bool stopped() const { return stopped_; }
  /// Throws the Error that stopped the attempt, if one did.
  void raise_refusal() const;
  /// Withdraws a refusal that has this code, for a caller that has a better one.
  bool withdraw_refusal(std::string_view code);

  bool is_static() const { return signature_.origins.empty() && !recorder_->has_readings(); }
  nanobind::handle hooks() const { return hooks_; }
  Recorder& recorder() { return *recorder_; }
  Facts& facts() { return *capture_.facts; }
  Tracker& tracker() { return *tracker_; }

  /// Regions and loops nest. These are about the innermost.
  template <typename Kind, typename... Args>
  void open(Args... args) {
    merges_.push_back(std::make_unique<Kind>(*recorder_, args...));
  }
  Merge& merge() { return *merges_.back(); }
  Region& region() { return dynamic_cast<Region&>(merge()); }
  Loop& loop() { return dynamic_cast<Loop&>(merge()); }
  void drop_merge() { merges_.pop_back(); }

  bool busy = false;
  NativeCall* calling = nullptr;
  /// The element type of the first result, for each kind of call whose kernel has run.
  std::unordered_map<std::string, DType> result_types;
  /// Whether the strides of the last result are PyTorch's own.
  bool kernel_ran = true;

 private:
  const Signature& signature_;
  nanobind::object hooks_;
  std::optional<Locator> locator_;
  std::optional<Tracker> tracker_;
  Capture capture_;
  std::optional<Recorder> recorder_;
  std::vector<std::unique_ptr<Merge>> merges_;
  std::optional<Error> refusal_;
  bool stopped_ = false;
  size_t attempt_ = 0;
};

/// `function` as a method that runs under Session::serve.
template <typename Result, typename... Args>
auto served(Result (*function)(Session&, Args...)) {
  return [function](Session& session, Args... args) {
    return session.serve([&] { return function(session, args...); });
  };
}

}  // namespace onnxport::python
