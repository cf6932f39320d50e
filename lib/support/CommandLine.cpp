#include "support/CommandLine.h"

#include "dlac/WrongResult.h"

#include "support/Affixes.h"
#include "support/system/Interrupts.h"

#include <CLI/CLI.hpp>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ErrorHandling.h>

#include <csignal>
#include <fcntl.h>
#include <sstream>
#include <unistd.h>

namespace dlac {
namespace {

constexpr unsigned kHelpColumn = 36;

/// A control character in a path, such as a Windows script's carriage return, is made visible.
int reportRefusal(StringRef message) {
  llvm::outs().flush();
  llvm::errs() << "error: " << printable(message) << "\n";
  return kRefused;
}

/// LLVM's streams abort at exit over an error that nobody looked at.
int finishOutput(int status) {
  // If another thread is handling an interrupt, this one must not end the process under it.
  { const DeferInterrupts wait; }
  llvm::outs().flush();
  const std::error_code error = llvm::outs().error();
  llvm::outs().clear_error();
  if (error && error != std::errc::broken_pipe)
    status = reportRefusal("cannot write to standard output: " + error.message());
  llvm::errs().clear_error();
  return status;
}

/// Makes the troubles that would end the process with a signal come back as errors.
void guardProcess() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  llvm::install_bad_alloc_error_handler([](void *, const char *, bool) { throw std::bad_alloc(); });
  cleanUpOnInterrupt();
  // An output file would take the number of a closed standard stream, and get what is printed.
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    if (fcntl(descriptor, F_GETFD) < 0)
      open("/dev/null", O_RDONLY);
}

std::string trimmed(const std::string &word) {
  return StringRef(word).trim().str();
}

/// CLI11 would read 010 as octal.
std::string asDecimal(const std::string &word) {
  StringRef digits = StringRef(word).trim();
  while (digits.size() > 1 && digits[0] == '0' && llvm::isDigit(digits[1]))
    digits = digits.drop_front();
  return digits.str();
}

template <class Number>
CommandOption addNumber(CLI::App &app, StringRef names, Number &value, StringRef help) {
  CLI::Option *option = app.add_option(names.str(), value, help.str())->transform(asDecimal);
  return CommandOption(option->type_name(std::is_integral_v<Number> ? "N" : "X"));
}

bool lacksSubcommand(const CLI::App &app) {
  return app.get_require_subcommand_max() == 1 && app.get_subcommands().empty();
}

std::string describeMistake(const CLI::ParseError &error, const CLI::App &app) {
  if (lacksSubcommand(app) && !app.remaining().empty())
    return text("there is no command ", dlac::quoted(app.remaining().front()));
  const bool lacksPositional =
      dynamic_cast<const CLI::RequiredError *>(&error) && !startsWith(error.what(), "-");
  return text(error.what(), lacksPositional ? ", before any option that takes several values" : "");
}

} // namespace

CommandOption CommandOption::required() {
  return CommandOption(option_->required());
}

CommandOption CommandOption::valueName(StringRef name) {
  return CommandOption(option_->type_name(name.str()));
}

CommandOption CommandOption::choices(std::vector<std::string> words) {
  option_->type_name(joined(words, "|"));
  option_->transform(CLI::IsMember(std::move(words), CLI::ignore_case).description(""));
  // The transform that is added last runs first.
  return CommandOption(option_->transform(trimmed));
}

CommandOption CommandOption::range(int64_t least, int64_t most) {
  return CommandOption(option_->check(CLI::Range(least, most).description("")));
}

CommandOption CommandOption::group(StringRef heading) {
  return CommandOption(option_->group(heading.str()));
}

struct Command::Program {
  CLI::App app;
  int status = kSuccess;
};

Command::Command(StringRef name, StringRef description)
    : program_(std::make_shared<Program>()), app_(&program_->app) {
  app_->name(name.str())->description(description.str());
  app_->set_version_flag("--version", text(name, " ", DLAC_VERSION));
  app_->get_formatter()->column_width(kHelpColumn);
}

Command::Command(std::shared_ptr<Program> program, CLI::App *app)
    : program_(std::move(program)), app_(app) {}

Command Command::subcommand(StringRef name, StringRef description) {
  app_->require_subcommand(0, 1);
  return {program_, app_->add_subcommand(name.str(), description.str())->ignore_case()};
}

void Command::examples(std::vector<std::string> lines) {
  app_->footer("Examples:\n  " + joined(lines, "\n  "));
}

CommandOption Command::flag(StringRef names, bool &value, StringRef help) {
  return CommandOption(app_->add_flag(names.str(), value, help.str()));
}

CommandOption Command::option(StringRef names, std::string &value, StringRef help) {
  return CommandOption(app_->add_option(names.str(), value, help.str())->capture_default_str());
}

CommandOption Command::option(StringRef names, int64_t &value, StringRef help) {
  return addNumber(*app_, names, value, help);
}

CommandOption Command::option(StringRef names, int &value, StringRef help) {
  return addNumber(*app_, names, value, help);
}

CommandOption Command::option(StringRef names, double &value, StringRef help) {
  return addNumber(*app_, names, value, help);
}

CommandOption Command::repeated(StringRef names, std::vector<std::string> &values, StringRef help) {
  return CommandOption(app_->add_option(names.str(), values, help.str())->allow_extra_args(false));
}

CommandOption Command::list(StringRef names, std::vector<std::string> &values, StringRef help) {
  return CommandOption(app_->add_option(names.str(), values, help.str()));
}

void Command::action(std::function<int()> body) {
  app_->callback([program = program_.get(), body = std::move(body)] { program->status = body(); });
}

int reportError(const Error &error) {
  reportRefusal(error.what());
  return dynamic_cast<const WrongResult *>(&error) ? kWrongResult : kRefused;
}

int Command::runProgram(int argc, const char *const *argv) {
  guardProcess();
  try {
    app_->parse(argc, argv);
    if (lacksSubcommand(*app_)) {
      llvm::errs() << app_->help();
      return finishOutput(kRefused);
    }
    return finishOutput(program_->status);
  } catch (const CLI::Success &request) {
    std::ostringstream answer;
    app_->exit(request, answer);
    llvm::outs() << answer.str();
    return finishOutput(kSuccess);
  } catch (const CLI::ParseError &error) {
    return finishOutput(reportRefusal(describeMistake(error, *app_) + "; see --help"));
  } catch (const Error &error) {
    return finishOutput(reportError(error));
  } catch (const std::bad_alloc &) {
    return finishOutput(reportRefusal("out of memory: the input is too large for this machine"));
  } catch (const std::exception &error) {
    return finishOutput(reportRefusal(text("internal error: ", error.what())));
  }
}

} // namespace dlac
