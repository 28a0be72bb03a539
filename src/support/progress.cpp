#include "support/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <thread>

#include "support/diagnostic.h"
#include "support/terminal.h"

namespace onnxport {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kDelay = 500ms, kTick = 200ms;
constexpr size_t kUsualWidth = 80;

std::atomic<bool> terminal_is_taken = false;
thread_local Progress::Line* own_line = nullptr;

/// A job that the shell runs in the background would write over the prompt.
bool is_in_background() {
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

/// A line that wraps could not be wiped.
std::string fitted(const std::string& text) {
  winsize window{};
  const bool is_known = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
  size_t end = std::min(text.size(), (is_known ? window.ws_col : kUsualWidth) - 1);
  while (end > 0 && (text[end] & 0xc0) == 0x80) --end;  // not inside a UTF-8 character
  return text.substr(0, end);
}

/// The cursor ends at the start of the line, so what the model prints replaces the text.
void draw(const std::string& text) { std::fputs(("\r" + text + "\x1b[K\r").c_str(), stderr); }

}  // namespace

/// A thread of its own draws it, since one step may be a single long call.
class Progress::Line {
 public:
  explicit Line(std::string task) : task_(std::move(task)) {}

  void set_step(std::string step) {
    const std::lock_guard lock(mutex_);
    step_ = std::move(step);
  }

 private:
  void keep_drawn(const std::stop_token& stop) {
    const auto start = Clock::now();
    std::condition_variable_any sleep;
    std::unique_lock lock(mutex_);
    const auto is_over = [&] { return stop.stop_requested(); };
    bool is_drawn = false;
    while (!sleep.wait_for(lock, stop, is_drawn ? kTick : kDelay, is_over)) {
      if (is_in_background()) continue;
      draw(fitted(printable(fmt::format("{}{}{} ({} s)", task_, step_.empty() ? "" : ": ", step_,
                                        (Clock::now() - start) / 1s))));
      is_drawn = true;
    }
    if (is_drawn && !is_in_background()) draw("");
  }

  const std::string task_;
  std::string step_;
  std::mutex mutex_;
  std::jthread thread_{[this](const std::stop_token& stop) { keep_drawn(stop); }};
};

Progress::Progress(std::string task) {
  if (!is_smart_terminal(STDERR_FILENO) || terminal_is_taken.exchange(true)) return;
  line_ = std::make_unique<Line>(std::move(task));
  own_line = line_.get();
}

Progress::~Progress() {
  if (line_ == nullptr) return;
  own_line = nullptr;
  line_.reset();
  terminal_is_taken = false;
}

void show_step(std::string step) {
  if (own_line != nullptr) own_line->set_step(std::move(step));
}

}  // namespace onnxport
