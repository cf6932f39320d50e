#include "nvdla-sim/math/Float.h"
#include "nvdla-sim/plan/rules/Rules.h"

#include <llvm/Support/Format.h>

#include <cmath>

namespace dlac::nvdla::sim {
namespace {

struct TableRules {
  const Checker &checker;
  Engine engine;
  Precision precision;

  double edge(int64_t bits) const {
    return precision == Precision::Fp16 ? floatOf(bits) : double(bits);
  }

  void check(const auto &table, StringRef name, bool isLinear) const {
    const bool isFloat = precision == Precision::Fp16;
    // The SDP's registers take only the low words.
    if (engine == Engine::Cdp || !isFloat)
      for (const auto &[field, bits] :
           {std::pair("_start", table.start), std::pair("_end", table.end)})
        checker.expectSigned(text("the LUT's ", name, field), bits,
                             engine == Engine::Cdp && !isFloat ? 38 : 32);
    if (!isFloat) {
      checker.expectSigned(text("the LUT's ", name, "_underflow_slope.shifter"),
                           table.underflowSlope.shifter, 5);
      checker.expectSigned(text("the LUT's ", name, "_overflow_slope.shifter"),
                           table.overflowSlope.shifter, 5);
    }
    const double span = std::ldexp(table.entries.size() - 1, table.offset);
    const double end = isFloat ? float(edge(table.start) + span) : edge(table.start) + span;
    if (isLinear && edge(table.end) != end)
      checker.warn("the LUT's ", name, "_end is ", llvm::format("%.12g", edge(table.end)),
                   " but must be ", llvm::format("%.12g", end),
                   ", where its start and frac_bits put the last entry");
  }
};

} // namespace

void LutRules::startTask(std::vector<Lut> luts) {
  luts_.clear();
  for (const Lut &lut : luts)
    luts_.push_back(std::make_shared<const Lut>(lut));
}

std::shared_ptr<const Lut> LutRules::load(Engine engine, int16_t index, Precision precision,
                                          bool isUsed, const Checker &checker) {
  std::shared_ptr<const Lut> &lut = loaded_[size_t(engine)];
  if (index >= int(luts_.size()))
    checker.fail("lut_index is ", index, ", out of bounds: the task has ", luts_.size(), " LUTs");
  if (index >= 0)
    lut = luts_[index];
  if (!isUsed)
    return nullptr;
  if (index < 0) {
    checker.warn("lut_index is ", index, ", so the LUT is whichever was loaded last");
    return lut ? lut : std::make_shared<const Lut>();
  }
  checker.requireCode("the LUT's method", lut->method, LutMethod::Linear);
  for (LutChoice priority : {lut->hybridPriority, lut->underflowPriority, lut->overflowPriority})
    checker.requireCode("a priority of the LUT", priority, LutChoice::Lo);
  const TableRules rules{checker, engine, precision};
  rules.check(lut->le, "linear_exp", lut->method == LutMethod::Linear);
  rules.check(lut->lo, "linear_only", true);
  return lut;
}

} // namespace dlac::nvdla::sim
