#include "nvdla-sim/math/LookupTable.h"

#include "nvdla-sim/math/Float.h"
#include "nvdla-sim/math/Integer.h"

namespace dlac::nvdla::sim {
namespace {

constexpr int fractionBits = 35, cdpFractionBits = 16, cdpEdgeBits = 38, slopeShiftBits = 5;
constexpr int64_t wholeFraction = int64_t(1) << fractionBits;

enum class Zone { Under, Hit, Over };

/// Where an input falls in one of the tables.
struct TablePosition {
  Zone zone = Zone::Under;
  int index = 0;
  int64_t fraction = 0;
};

/// The place in the table that decides, with what is needed of that table.
struct Entry : TablePosition {
  const int16_t *values = nullptr; ///< From the entry at `index` on.
  int64_t edge = 0;                ///< On a miss: the table's start or end, as on the wire.
  LutSlope slope;
  std::optional<int> firstExponent; ///< Below an exponential table, which begins past its start.
};

double powerOfTwo(int exponent) {
  return std::bit_cast<double>(uint64_t(1023 + exponent) << 52);
}

/// `distance` is the input less the table's start.
TablePosition locate(double distance, int offset, int lastIndex, bool isExponential) {
  if (!(distance > 0))
    return {};
  double position = distance * powerOfTwo(-offset);
  if (isExponential) {
    const int exponent = int(std::bit_cast<uint64_t>(distance) >> 52) - 1023;
    if (exponent < offset)
      return {};
    position = (exponent - offset) + (distance * powerOfTwo(-exponent) - 1);
  }
  if (position >= lastIndex)
    return {Zone::Over, lastIndex};
  const int index = int(position);
  return {Zone::Hit, index, int64_t((position - index) * wholeFraction)};
}

LutChoice choose(const Lut &lut, Zone le, Zone lo) {
  if (le == lo && le != Zone::Hit)
    return le == Zone::Under ? lut.underflowPriority : lut.overflowPriority;
  if ((le == Zone::Hit) != (lo == Zone::Hit))
    return le == Zone::Hit ? LutChoice::Le : LutChoice::Lo;
  return lut.hybridPriority;
}

Entry entryAt(const auto &table, const TablePosition &place, bool isExponential) {
  const bool isOver = place.zone == Zone::Over;
  Entry entry{place, &table.entries[place.index], isOver ? table.end : table.start,
              isOver ? table.overflowSlope : table.underflowSlope};
  if (isExponential && place.zone == Zone::Under)
    entry.firstExponent = table.offset;
  return entry;
}

struct TableSearch {
  Zone le, lo;
  Entry entry;
};

/// `distanceFrom` subtracts a table's start from the input.
TableSearch search(const Lut &lut, auto distanceFrom) {
  const bool isExponential = lut.method == LutMethod::Exponential;
  const TablePosition le = locate(distanceFrom(lut.le.start), lut.le.offset, 64, isExponential);
  const TablePosition lo = locate(distanceFrom(lut.lo.start), lut.lo.offset, 256, false);
  const bool usesLe = choose(lut, le.zone, lo.zone) == LutChoice::Le;
  return {le.zone, lo.zone,
          usesLe ? entryAt(lut.le, le, isExponential) : entryAt(lut.lo, lo, false)};
}

TableSearch searchFloat(const Lut &lut, float x) {
  return search(lut, [&](int64_t start) { return subtract32(x, floatOf(start)); });
}

Entry searchInteger(const Lut &lut, int64_t x, int edgeBits) {
  Entry entry =
      search(lut, [&](int64_t start) { return double(x - signExtend(start, edgeBits)); }).entry;
  entry.edge = signExtend(entry.edge, edgeBits);
  return entry;
}

float half17(int16_t bits) {
  return fromHalf(uint16_t(bits), fp17Max);
}

/// Rounded once, which takes a double: the fraction has more bits than a float.
float fraction17(int64_t fraction) {
  constexpr uint64_t last = uint64_t(1) << 42;
  const auto bits = std::bit_cast<uint64_t>(double(fraction) / wholeFraction);
  const uint64_t rounded = (bits + last / 2 - 1 + ((bits & last) != 0)) & ~(last - 1);
  return intoRange(float(std::bit_cast<double>(rounded)), fp17Min, fp17Max);
}

/// (x - edge) * slope
float floatExtension(const Entry &entry, float x) {
  const float bias = entry.firstExponent ? float(powerOfTwo(*entry.firstExponent)) : 0;
  const float distance = subtract32(x, add32(floatOf(entry.edge), bias));
  return multiply17(to17(distance), half17(entry.slope.scale));
}

int64_t extendInteger(const Entry &entry, int64_t x, int leastBiasExponent, int bits) {
  const bool hasBias = entry.firstExponent && *entry.firstExponent >= leastBiasExponent;
  const int64_t bias = hasBias ? int64_t(1) << std::min(*entry.firstExponent, cdpEdgeBits) : 0;
  const int64_t rise = shiftAndSaturate((x - entry.edge - bias) * entry.slope.scale,
                                        signExtend(entry.slope.shifter, slopeShiftBits), 32);
  return saturate(entry.values[0] + rise, bits);
}

/// The two terms whose sum the SDP gives. Each is monotonic in `x` while the entry stays the same.
std::pair<float, float> sdpTerms(const Entry &entry, float x) {
  if (entry.zone != Zone::Hit)
    return {half17(entry.values[0]), floatExtension(entry, x)};
  return {multiply17(fraction17(wholeFraction - entry.fraction), half17(entry.values[0])),
          multiply17(fraction17(entry.fraction), half17(entry.values[1]))};
}

} // namespace

float lookUpInSdp(const Lut &lut, float x) {
  const auto [first, second] = sdpTerms(searchFloat(lut, x).entry, x);
  return add17(first, second);
}

std::optional<std::pair<float, float>> boundLookUpInSdp(const Lut &lut, float a, float b) {
  const TableSearch atA = searchFloat(lut, a), atB = searchFloat(lut, b);
  if (atA.le != atB.le || atA.lo != atB.lo || atA.entry.values != atB.entry.values)
    return std::nullopt;
  const auto [firstA, secondA] = sdpTerms(atA.entry, a);
  const auto [firstB, secondB] = sdpTerms(atB.entry, b);
  const float least = add17(minimum(firstA, firstB), minimum(secondA, secondB));
  const float most = add17(maximum(firstA, firstB), maximum(secondA, secondB));
  // The sign of a zero sum depends on the terms, not on their order of size.
  const bool termsAgree = bitsOf(firstA) == bitsOf(firstB) && bitsOf(secondA) == bitsOf(secondB);
  if (!termsAgree && (least == 0 || most == 0))
    return std::nullopt;
  return std::pair(least, most);
}

int32_t lookUpInSdp(const Lut &lut, int32_t x) {
  const Entry entry = searchInteger(lut, x, 32);
  if (entry.zone != Zone::Hit)
    return extendInteger(entry, x, 1, 32);
  return shiftRight(entry.values[0] * (wholeFraction - entry.fraction) +
                        entry.values[1] * entry.fraction,
                    fractionBits);
}

float lookUpInCdp(const Lut &lut, float x) {
  const Entry entry = searchFloat(lut, x).entry;
  if (entry.zone != Zone::Hit)
    return add17(floatExtension(entry, x), half17(entry.values[0]));
  constexpr int unusedBits = fractionBits - cdpFractionBits;
  const float rise = to17(subtract32(fromHalf(uint16_t(entry.values[1]), FLT_MAX),
                                     fromHalf(uint16_t(entry.values[0]), FLT_MAX)));
  return add17(multiply17(rise, fraction17(entry.fraction >> unusedBits << unusedBits)),
               half17(entry.values[0]));
}

int64_t lookUpInCdp(const Lut &lut, int64_t x) {
  const Entry entry = searchInteger(lut, x, cdpEdgeBits);
  if (entry.zone != Zone::Hit)
    return extendInteger(entry, x, 0, 16);
  const int64_t fraction = entry.fraction >> (fractionBits - cdpFractionBits);
  return entry.values[0] +
         shiftRight((entry.values[1] - entry.values[0]) * fraction, cdpFractionBits);
}

} // namespace dlac::nvdla::sim
