// Changes that leave a file well formed, so that they reach the code behind its parser.
#pragma once

#include <random>
#include <string>

namespace dlac {

/// Puts an awkward number in the place of one run of digits.
std::string withOtherNumber(std::string text, std::mt19937 &random);

/// Changes, drops or repeats one field of a Protobuf message, at any depth.
std::string withOtherField(const std::string &message, std::mt19937 &random);

/// Puts an awkward number in one aligned word, so that a FlatBuffers file keeps its
/// offsets.
std::string withOtherWord(std::string bytes, std::mt19937 &random);

/// With one line repeated, dropped or moved, or with another value for its last hexadecimal number.
std::string withOtherLine(std::string text, std::mt19937 &random);

} // namespace dlac
