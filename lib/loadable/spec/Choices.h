// What a .spec file chooses. Each macro's name is a setting, an underscore and its value, as in
// PDP_ENABLE and CBUF_BANK_DEPTH_512.
#pragma once

#include "loadable/spec/Preprocessor.h"

namespace dlac::nvdla {

class SpecChoices {
public:
  /// Refuses a value that does not exist, two values of one setting, and a choice that
  /// projects.spec does not see. Other macros are the user's own.
  explicit SpecChoices(const Preprocessed &file);

  bool has(StringRef setting) const { return chosen_.contains(setting); }

  /// These three refuse a setting that is not chosen.
  StringRef value(StringRef setting) const;
  bool enables(StringRef setting) const { return value(setting) == "ENABLE"; }
  /// 0 for x, which stands for no value.
  int number(StringRef setting) const;

  /// Refuses the setting's macro, with its line. `fault` continues a sentence that starts with it.
  [[noreturn]] void reject(StringRef setting, const std::string &fault) const;
  /// Unless the setting has this value. `reason` says why it must.
  void require(StringRef setting, const std::string &wanted, const std::string &reason) const;
  /// For a setting whose values differ between NVIDIA's branches.
  void requireOneOf(StringRef setting, const std::vector<StringRef> &values) const;

private:
  struct Choice {
    std::string value;
    int line;
  };

  void choose(StringRef name, const Macro &macro);

  const Macros macros_;
  std::map<std::string, Choice, std::less<>> chosen_;
};

} // namespace dlac::nvdla
