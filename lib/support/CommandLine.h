// Command lines for the tools. It keeps CLI11, which takes long to compile, in one file.
#pragma once

#include "support/Error.h"

#include <functional>
#include <memory>
#include <vector>

namespace CLI {
class App;
class Option;
} // namespace CLI

namespace dlac {

enum ExitStatus { kSuccess = 0, kWrongResult = 1, kRefused = 2 };

/// Prints it as "error: ...", and gives the status that it calls for.
int reportError(const Error &error);

class CommandOption {
public:
  explicit CommandOption(CLI::Option *option) : option_(option) {}

  CommandOption required();
  /// The placeholder that the help shows, such as FILE.
  CommandOption valueName(StringRef name);
  /// Accepts only these words, in any letter case, and stores them as spelled here.
  CommandOption choices(std::vector<std::string> words);
  CommandOption range(int64_t least, int64_t most);
  /// The heading under which the help lists the option.
  CommandOption group(StringRef heading);

private:
  CLI::Option *option_;
};

/// A program or one of its subcommands. `names` is "-o,--output", or "MODEL" for a positional.
/// The variables hold the defaults, and must outlive runProgram().
class Command {
public:
  Command(StringRef name, StringRef description);

  Command subcommand(StringRef name, StringRef description);
  /// Lines that the help ends with.
  void examples(std::vector<std::string> lines);

  CommandOption flag(StringRef names, bool &value, StringRef help);
  CommandOption option(StringRef names, std::string &value, StringRef help);
  CommandOption option(StringRef names, int64_t &value, StringRef help);
  CommandOption option(StringRef names, int &value, StringRef help);
  CommandOption option(StringRef names, double &value, StringRef help);
  /// One value each time that the option is given.
  CommandOption repeated(StringRef names, std::vector<std::string> &values, StringRef help);
  /// One or more values each time that the option is given.
  CommandOption list(StringRef names, std::vector<std::string> &values, StringRef help);

  /// What the command does once its options are stored. It returns the exit status.
  void action(std::function<int()> body);

  /// Parses and runs. A refusal is printed as "error: ..." and gives kRefused.
  int runProgram(int argc, const char *const *argv);

private:
  struct Program;
  Command(std::shared_ptr<Program> program, CLI::App *app);

  std::shared_ptr<Program> program_;
  CLI::App *app_;
};

} // namespace dlac
