// The command line as a program that needs no Python.
#include <unistd.h>

#include <csignal>
#include <iostream>

#include "native/onnxport.h"
#include "support/terminal.h"

namespace {

volatile std::sig_atomic_t interrupted = 0;

/// The first Ctrl-C lets the command clean up. A second one ends the program at once.
void on_interrupt(int signal) {
  interrupted = 1;
  std::signal(signal, SIG_DFL);
}

}  // namespace

int main(int argc, char** argv) {
  std::signal(SIGINT, on_interrupt);
  std::signal(SIGXFSZ, SIG_IGN);  // a write beyond the limit on file size then fails with a message
  const auto outcome = onnxport::api::run({argv + 1, argv + argc}, [] { return interrupted != 0; });
  std::cerr << onnxport::for_reader(outcome.err, STDERR_FILENO);
  if (std::cout << onnxport::for_reader(outcome.out, STDOUT_FILENO) << std::flush)
    return outcome.status;
  std::cerr << "error: cannot write to standard output\n";
  return 2;
}
