// Options that several subcommands share. Each struct holds the words as typed, and must outlive
// the command.
#pragma once

#include "run/Inputs.h"
#include "support/CommandLine.h"

namespace dlac {

/// What fixes a model's sizes and constants.
class ShapeFlags {
public:
  void addTo(Command &command);
  ImportOptions importOptions() const;

private:
  std::vector<std::string> inputShapes_, dims_, constants_;
  int64_t maxDataDim_ = 0;
  std::string weightsFile_;
};

class BuildFlags {
public:
  void addTo(Command &command);
  /// Only what bears on the passes, of every target.
  void addPassOptionsTo(Command &command);
  BuildOptions buildOptions() const;

  /// Adds --runner and --seed, for a command that runs the program.
  void addRunnerTo(Command &command);
  RunOptions runOptions() const;

private:
  struct TargetFlag {
    const Target *target;
    TargetOption option;
    std::string value;
    bool isSet = false;
  };

  void addTargetOptions(Command &command, const Target &target);

  BuildOptions options_;
  ShapeFlags shapes_;
  std::string fallback_ = "none";
  std::string ioLayout_;
  std::string runner_;
  std::string seed_ = "0";
  int threads_ = 0;
  bool choosesTarget_ = false;
  std::list<TargetFlag> targetFlags_;
};

class InputFlags {
public:
  void addTo(Command &command);
  /// Only --mean and --std.
  void addNormalizationTo(Command &command);
  InputFiles inputFiles() const;

private:
  std::vector<std::string> inputs_, mean_, deviation_;
};

} // namespace dlac
