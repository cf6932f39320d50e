#include "testrunner/TestPool.h"

#include "support/Progress.h"
#include "support/system/Files.h"
#include "testrunner/SavedRun.h"

#include <llvm/ADT/STLExtras.h>

#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace dlac {
namespace {

constexpr int kPollMilliseconds = 100;

struct Worker {
  size_t test;
  pid_t process;
  /// It writes its result here.
  int pipe;
  double startSeconds;
  /// Its temporary files, which go even if it is killed.
  std::unique_ptr<ScratchFolder> scratch;
  std::string reply;
};

/// The worker leads a process group, so that what it started ends with it: at the time limit, and
/// when the parent is interrupted.
[[noreturn]] void work(const TestCase &test, llvm::function_ref<TestResult(const TestCase &)> run,
                       int pipe, const std::string &scratch) noexcept {
  setpgid(0, 0);
  std::signal(SIGTERM, [](int) { kill(0, SIGKILL); });
  std::signal(SIGTTOU, SIG_IGN);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  setenv("TMPDIR", scratch.c_str(), 1);
  llvm::raw_fd_ostream(pipe, true) << encodeRun(run(test));
  _exit(0);
}

Worker start(ArrayRef<TestCase> tests, size_t index,
             llvm::function_ref<TestResult(const TestCase &)> run) {
  auto scratch = std::make_unique<ScratchFolder>();
  int ends[2];
  llvm::outs().flush();
  const pid_t process = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
  if (process < 0)
    refuse("cannot start a process for ", tests[index].name, ": ", std::strerror(errno));
  if (process == 0)
    work(tests[index], run, ends[1], scratch->path());
  setpgid(process, process);
  close(ends[1]);
  return {index, process, ends[0], nowSeconds(), std::move(scratch)};
}

/// Takes what the worker has written, and says whether it has closed its pipe.
bool drain(Worker &worker) {
  char chunk[4096];
  const ssize_t count = read(worker.pipe, chunk, sizeof chunk);
  worker.reply.append(chunk, std::max<ssize_t>(count, 0));
  return count == 0;
}

TestResult finish(Worker &worker, const std::string &name, bool isLate) {
  if (isLate)
    kill(-worker.process, SIGKILL);
  int status = 0;
  waitpid(worker.process, &status, 0);
  close(worker.pipe);
  TestResult result{name, Outcome::Crashed};
  if (isLate)
    result = {name, Outcome::TimedOut, "it was stopped at the limit; raise it with --timeout"};
  else if (WIFSIGNALED(status))
    result.message = text("it ended with the signal: ", strsignal(WTERMSIG(status)));
  else if (WEXITSTATUS(status) != 0 || worker.reply.empty())
    result.message = text("it ended with the status ", WEXITSTATUS(status));
  else
    result = decodeRun(worker.reply).at(0);
  result.seconds = nowSeconds() - worker.startSeconds;
  return result;
}

} // namespace

std::vector<TestResult> runIsolated(ArrayRef<TestCase> tests, const PoolOptions &options,
                                    llvm::function_ref<TestResult(const TestCase &)> run,
                                    llvm::function_ref<void(TestResult &)> onResult) {
  std::vector<TestResult> results(tests.size());
  std::vector<Worker> workers;
  for (size_t next = 0; next < tests.size() || !workers.empty();) {
    while (next < tests.size() && int(workers.size()) < options.jobs)
      workers.push_back(start(tests, next++, run));

    std::vector<pollfd> pipes;
    for (const Worker &worker : workers)
      pipes.push_back({worker.pipe, POLLIN});
    poll(pipes.data(), pipes.size(), kPollMilliseconds);

    for (size_t index = workers.size(); index-- > 0;) {
      Worker &worker = workers[index];
      const bool isDone = pipes[index].revents != 0 && drain(worker);
      const bool isLate = !isDone && options.timeLimitSeconds > 0 &&
                          nowSeconds() - worker.startSeconds > options.timeLimitSeconds;
      if (!isDone && !isLate)
        continue;
      onResult(results[worker.test] = finish(worker, tests[worker.test].name, isLate));
      workers.erase(workers.begin() + ptrdiff_t(index));
    }
  }
  return results;
}

} // namespace dlac
