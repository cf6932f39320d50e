#pragma once

#include "dlac/Error.h"

namespace dlac {

/// A program ran, but what it gave is too far from the float model's result. The message names the
/// layer, the cause and the remedy.
class WrongResult : public Error {
public:
  using Error::Error;
};

} // namespace dlac
