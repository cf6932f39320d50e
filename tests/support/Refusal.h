#pragma once

#include "support/Error.h"

#include <gtest/gtest.h>

namespace dlac {

/// Whether `body` is refused with a message that contains `words`.
template <class Body>
::testing::AssertionResult isRefused(Body &&body, StringRef words) {
  try {
    body();
  } catch (const Error &error) {
    if (StringRef(error.what()).contains(words))
      return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << "the message is: " << error.what();
  }
  return ::testing::AssertionFailure() << "it was not refused";
}

} // namespace dlac
