#include "reduce/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>

namespace onnxport::reduce {
namespace {

constexpr size_t kBytesKept = size_t{1} << 20;
constexpr int kMillisecondsBetweenChecks = 10;

Error cannot_start(const std::string& program, int cause) {
  return Error("bad-command", "cannot start `{}`: {}", program, std::strerror(cause))
      .help("give the program and each argument as a word of its own; no shell reads them")
      .usage();
}

/// A pipe that collects what the child writes. Its writing end stays open here, so it never ends.
class Capture {
 public:
  explicit Capture(const std::string& program) {
    if (pipe2(ends_, O_CLOEXEC) != 0) throw cannot_start(program, errno);
    fcntl(ends_[0], F_SETFL, O_NONBLOCK);
  }
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture() { std::ranges::for_each(ends_, close); }

  int writing_end() const { return ends_[1]; }
  pollfd readiness() const { return {ends_[0], POLLIN, 0}; }
  void collect() {
    char piece[1 << 16];
    ssize_t count = 0;
    for (size_t total = 0; total < kBytesKept && (count = read(ends_[0], piece, sizeof(piece))) > 0;
         total += count)
      text.append(piece, count);
    if (text.size() > 2 * kBytesKept) text.erase(0, text.size() - kBytesKept);
  }

  std::string text;

 private:
  int ends_[2] = {};
};

/// A process that leads a group of its own, which ends with this object.
class Child {
 public:
  Child(std::vector<std::string> arguments, const Capture& out, const Capture& err) {
    std::vector<char*> words;
    for (std::string& argument : arguments) words.push_back(argument.data());
    words.push_back(nullptr);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&files, out.writing_end(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, err.writing_end(), STDERR_FILENO);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t ignored_by_python;
    sigemptyset(&ignored_by_python);
    sigaddset(&ignored_by_python, SIGPIPE);
    posix_spawnattr_setsigdefault(&attributes, &ignored_by_python);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
    const int failure = posix_spawnp(&id_, words[0], &files, &attributes, words.data(), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    if (failure != 0) throw cannot_start(arguments[0], failure);
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    kill(-id_, SIGKILL);
    kill(id_, SIGKILL);  // it may have left its group
    waitpid(id_, nullptr, 0);
  }

  /// Unset while it runs. It is not reaped here, so that no other process can get its id.
  std::optional<std::string> failure() const {
    siginfo_t how{};
    if (waitid(P_PID, id_, &how, WEXITED | WNOHANG | WNOWAIT) != 0 && errno != EINTR)
      throw Error("bad-command", "cannot wait for the command: {}", std::strerror(errno)).usage();
    if (how.si_pid == 0) return std::nullopt;
    if (how.si_code != CLD_EXITED) return fmt::format("crashes ({})", strsignal(how.si_status));
    return how.si_status == 0 ? "" : fmt::format("exits with status {}", how.si_status);
  }

 private:
  pid_t id_ = 0;
};

}  // namespace

Ended run_process(const std::vector<std::string>& arguments, double seconds,
                  const Interrupt& interrupt) {
  using Clock = std::chrono::steady_clock;
  const auto start = Clock::now();
  Capture out(arguments.at(0)), err(arguments[0]);
  const Child child(arguments, out, err);
  std::optional<std::string> failure;
  while (!failure) {
    interrupt();
    pollfd pipes[] = {out.readiness(), err.readiness()};
    poll(pipes, std::size(pipes), kMillisecondsBetweenChecks);
    failure = child.failure();
    out.collect();
    err.collect();
    if (!failure && Clock::now() - start > std::chrono::duration<double>(seconds))
      failure = fmt::format("does not end within {:g} s", seconds);
  }
  return {*failure, out.text, err.text};
}

}  // namespace onnxport::reduce
