// Tests of the rules: each breaks a good loadable in one way and looks for the message.
#pragma once

#include "tests/unit/sim/Support.h"

namespace dlac::nvdla::sim {

/// `Part` is what a change receives: the draft itself, or its operation at `index`.
template <class Part>
class Breaking {
public:
  using Change = std::function<void(Part &)>;

  explicit Breaking(Draft good, size_t index = 0) : good_(std::move(good)), index_(index) {
    EXPECT_EQ(joined(check(good_.finish(), {.config = good_.config})), "");
  }

  /// It runs with this warning, and --strict refuses it with the same words.
  void warns(const std::string &words, const Change &change) const {
    const Draft bad = changed(change);
    std::string warnings;
    EXPECT_EQ(refusalOf([&] { warnings = joined(run(bad, false).warnings, "\n"); }), "") << words;
    EXPECT_TRUE(mentions(warnings, words));
    EXPECT_TRUE(mentions(refusalOf([&] { run(bad, true); }), words));
  }

  void fails(const std::string &words, const Change &change) const {
    EXPECT_TRUE(mentions(refusalOf([&] { run(changed(change), false); }), words));
  }

  void allows(const Change &change) const {
    EXPECT_EQ(refusalOf([&] { run(changed(change), true); }), "");
  }

private:
  static Result run(const Draft &draft, bool strict) {
    return simulate(draft.finish(), {}, {.config = draft.config, .strict = strict});
  }

  Draft changed(const Change &change) const {
    Draft draft = good_;
    if constexpr (std::is_same_v<Part, Draft>)
      change(draft);
    else if constexpr (std::is_same_v<Part, HardwareConfig>)
      change(draft.config);
    else if constexpr (std::is_same_v<Part, Lut>)
      change(draft.luts[index_]);
    else if constexpr (std::is_same_v<Part, EmuOp>)
      change(draft.emuOperations[index_]);
    else
      change(draft.op<Part>(index_));
    return draft;
  }

  Draft good_;
  size_t index_;
};

inline std::string strictRefusal(const Loadable &loadable, Options options = {}) {
  options.strict = true;
  return refusalOf([&] { check(loadable, options); });
}

} // namespace dlac::nvdla::sim

/// A change as an expression on `it`.
#define BY(...) [&](auto &it) { __VA_ARGS__; }
