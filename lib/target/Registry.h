// The targets that this process knows.
#pragma once

#include "target/Target.h"

namespace dlac {

/// Refuses a name that is taken. Call it before any thread compiles.
void registerTarget(std::unique_ptr<Target> target);

/// The reference, and then the others in the order of their registration.
ArrayRef<std::unique_ptr<Target>> registeredTargets();

/// Refuses an unknown name.
const Target &findTarget(StringRef name);

} // namespace dlac
