// What a program cleans up when a signal ends it: its temporary files and its child processes.
#pragma once

#include "support/Error.h"

namespace dlac {

/// For programs. It installs signal handlers, which a library must leave to its host.
void cleanUpOnInterrupt();

/// While one exists, in any thread, an interrupt waits. Once one is being handled, the constructor
/// never returns.
class DeferInterrupts {
public:
  DeferInterrupts();
  ~DeferInterrupts();
  DeferInterrupts(const DeferInterrupts &) = delete;
  DeferInterrupts &operator=(const DeferInterrupts &) = delete;
};

enum class Removal { WithContents, IfEmpty };

/// Make the file or folder and call this under one DeferInterrupts. The last is removed first.
void removeOnInterrupt(StringRef path, Removal removal = Removal::WithContents);
void keepOnInterrupt(StringRef path);

} // namespace dlac
