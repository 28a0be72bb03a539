// One line on the terminal that says what long work is doing.
#pragma once

#include <memory>
#include <string>

namespace onnxport {

/// Shows `task`, its step and the time on stderr, from half a second on, and wipes them at the end
/// of the block. It does nothing unless stderr is a terminal, or while another one lives.
class Progress {
 public:
  explicit Progress(std::string task);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  class Line;

 private:
  std::unique_ptr<Line> line_;
};

/// Names the step of this thread's Progress, if it has one.
void show_step(std::string step);

}  // namespace onnxport
