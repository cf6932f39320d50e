// The cleaning runs in a signal handler, so it makes only system calls and allocates nothing.
#include "support/system/Interrupts.h"

#include <llvm/ADT/STLExtras.h>

#include <atomic>
#include <csignal>
#include <dirent.h>
#include <fcntl.h>
#include <mutex>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

namespace dlac {
namespace {

constexpr int kSignals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU};
constexpr int kRoundMilliseconds = 10;
/// For this long a child may clean up after itself. It is then killed, and awaited as long again.
constexpr int kGraceRounds = 200;
constexpr size_t kMostAskedChildren = 1024;
constexpr int kCleaning = -1;

struct Leftover {
  std::string path;
  Removal removal;
  /// A forked process leaves its parent's files alone.
  pid_t owner;
};

struct Cleanup {
  /// How many DeferInterrupts exist, or kCleaning. The lists change only while it is positive.
  std::atomic<int> deferrals = 0;
  std::atomic<int> pendingSignal = 0;
  std::mutex mutex;
  std::vector<Leftover> leftovers;
  /// Those of the shell that this program replaced, which are not its to end.
  std::vector<pid_t> inheritedChildren;
};

/// Null in a library's host. It is never destroyed, since a signal may come during exit.
Cleanup *state = nullptr;

void forEachEntry(int folder, llvm::function_ref<void(const char *name)> visit) {
  alignas(dirent64) char buffer[2048];
  for (ssize_t bytes = 0; (bytes = getdents64(folder, buffer, sizeof buffer)) > 0;)
    for (ssize_t offset = 0; offset < bytes;) {
      const auto *entry = reinterpret_cast<const dirent64 *>(buffer + offset);
      offset += entry->d_reclen;
      if (const StringRef name = entry->d_name; name != "." && name != "..")
        visit(entry->d_name);
    }
}

void removeWithContents(int parent, const char *name) {
  const int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  if (folder >= 0) {
    forEachEntry(folder, [&](const char *entry) { removeWithContents(folder, entry); });
    close(folder);
  }
  unlinkat(parent, name, folder >= 0 ? AT_REMOVEDIR : 0);
}

/// Those that still run. Asking to wait for a process tells whether it is a child.
void forEachChild(llvm::function_ref<void(pid_t)> visit) {
  const int processes = open("/proc", O_RDONLY | O_DIRECTORY);
  forEachEntry(processes, [&](StringRef name) {
    pid_t process = 0;
    if (!name.getAsInteger(10, process) && waitpid(process, nullptr, WNOHANG) == 0)
      visit(process);
  });
  close(processes);
}

/// What a child leaves running becomes a child too, and is met in a later round.
void endChildren() {
  pid_t asked[kMostAskedChildren];
  size_t askedCount = 0;
  // A round can miss an orphan that arrives behind its back, so it takes two quiet ones.
  for (int round = 0, quiet = 0; quiet < 2 && round < 2 * kGraceRounds; ++round) {
    ++quiet;
    forEachChild([&](pid_t child) {
      if (llvm::is_contained(state->inheritedChildren, child))
        return;
      quiet = 0;
      if (round >= kGraceRounds || askedCount == kMostAskedChildren)
        kill(child, SIGKILL);
      else if (std::find(asked, asked + askedCount, child) == asked + askedCount)
        kill(asked[askedCount++] = child, SIGTERM);
    });
    poll(nullptr, 0, quiet ? 0 : kRoundMilliseconds);
  }
}

/// Ends the process by the pending signal, unless something defers that or is already at it.
void endIfInterrupted() {
  const int number = state->pendingSignal;
  if (int none = 0; number == 0 || !state->deferrals.compare_exchange_strong(none, kCleaning))
    return;
  endChildren();
  for (const Leftover &leftover : llvm::reverse(state->leftovers)) {
    if (leftover.owner != getpid())
      continue;
    if (leftover.removal == Removal::IfEmpty)
      rmdir(leftover.path.c_str());
    else
      removeWithContents(AT_FDCWD, leftover.path.c_str());
  }
  // A shell stops its script only if the program died of the signal.
  std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  raise(number);
  // The first process of a container is immune to its own signals.
  _exit(128 + number);
}

void onSignal(int number) {
  state->pendingSignal = number;
  endIfInterrupted();
}

} // namespace

void cleanUpOnInterrupt() {
  if (state)
    return;
  state = new Cleanup;
  // Ctrl-C can end a child before the handler runs, and its children must still be found.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (waitpid(-1, nullptr, WNOHANG) >= 0)
    forEachChild([](pid_t child) { state->inheritedChildren.push_back(child); });
  struct sigaction action = {};
  action.sa_handler = onSignal;
  action.sa_flags = SA_RESTART;
  // nohup, and a shell's background jobs, ignore signals on purpose.
  for (const int number : kSignals)
    if (struct sigaction old; sigaction(number, nullptr, &old) == 0 && old.sa_handler != SIG_IGN)
      sigaction(number, &action, nullptr);
}

DeferInterrupts::DeferInterrupts() {
  if (!state)
    return;
  for (int count = 0; !state->deferrals.compare_exchange_weak(count, count + 1);)
    while (count == kCleaning)
      pause();
}

DeferInterrupts::~DeferInterrupts() {
  if (!state)
    return;
  --state->deferrals;
  endIfInterrupted();
}

void removeOnInterrupt(StringRef path, Removal removal) {
  if (!state)
    return;
  const DeferInterrupts defer;
  const std::lock_guard lock(state->mutex);
  state->leftovers.push_back({path.str(), removal, getpid()});
}

void keepOnInterrupt(StringRef path) {
  if (!state)
    return;
  const DeferInterrupts defer;
  const std::lock_guard lock(state->mutex);
  std::erase_if(state->leftovers, [&](const Leftover &leftover) { return leftover.path == path; });
}

} // namespace dlac
