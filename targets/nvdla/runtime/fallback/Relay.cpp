#include "targets/nvdla/runtime/fallback/Relay.h"

#include "support/system/Files.h"

#include <llvm/Support/Errno.h>

#include <fcntl.h>
#include <sys/stat.h>
#include <thread>
#include <unistd.h>

namespace dlac::nvdla::backend {
namespace {

/// Each word of a request ends with a zero byte, and an empty word ends the request.
constexpr char kSimulator[] =
    R"(relay() { printf '%s\0' "$@" '' >"$DLAC_RELAY/requests" && )"
    R"(read -r status <"$DLAC_RELAY/replies" && return $status; }; relay)";

/// Open at both ends, so that the other side never waits to open it and no write raises SIGPIPE.
class Fifo {
public:
  explicit Fifo(const std::string &path)
      : descriptor_(mkfifo(path.c_str(), 0600) == 0 ? open(path.c_str(), O_RDWR | O_CLOEXEC) : -1) {
    if (descriptor_ < 0)
      refuse(path, ": cannot make a FIFO: ", llvm::sys::StrError());
  }
  ~Fifo() { close(descriptor_); }
  Fifo(const Fifo &) = delete;
  Fifo &operator=(const Fifo &) = delete;

  std::string readWord() const {
    std::string word;
    for (char c = 0; llvm::sys::RetryAfterSignal(-1, ::read, descriptor_, &c, 1) == 1 && c != 0;)
      word += c;
    return word;
  }

  void write(StringRef bytes) const {
    llvm::sys::RetryAfterSignal(-1, ::write, descriptor_, bytes.data(), bytes.size());
  }

private:
  int descriptor_;
};

/// Its loadable's path is empty if there are no more.
SimulationRequest readRequest(const Fifo &requests) {
  SimulationRequest request{requests.readWord()};
  while (!request.loadablePath.empty()) {
    const std::string option = requests.readWord();
    if (option.empty())
      break;
    std::string value = requests.readWord();
    if (option == "--input")
      request.inputPaths.push_back(std::move(value));
    else if (option == "--output-prefix")
      request.outputPrefix = std::move(value);
  }
  return request;
}

std::exception_ptr failureOf(llvm::function_ref<void()> body) {
  try {
    body();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

} // namespace

void relaySimulations(llvm::function_ref<void(std::vector<std::string> prefix)> runProgram,
                      llvm::function_ref<void(const SimulationRequest &)> answer) {
  const ScratchFolder folder;
  const Fifo requests(folder.file("requests")), replies(folder.file("replies"));
  std::exception_ptr answerFailure;
  std::thread server([&] {
    for (SimulationRequest request; !(request = readRequest(requests)).loadablePath.empty();) {
      answerFailure = failureOf([&] { answer(request); });
      replies.write(answerFailure ? "1\n" : "0\n");
    }
  });
  const std::exception_ptr programFailure = failureOf([&] {
    // The loadables stay in memory, and files of their names elsewhere must not be checked.
    runProgram({"env", text("DLAC_SIMULATOR=", kSimulator), "DLAC_RELAY=" + folder.path(),
                "DLAC_LOADABLES=" + folder.path(), "TMPDIR=" + folder.path()});
  });
  // Enough empty words to end a request that was cut short, and then the series.
  requests.write(StringRef("\0\0\0\0", 4));
  server.join();
  if (answerFailure || programFailure)
    std::rethrow_exception(answerFailure ? answerFailure : programFailure);
}

} // namespace dlac::nvdla::backend
