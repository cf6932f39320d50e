#include "targets/Builtin.h"

#include "target/Registry.h"
#include "targets/c/CTarget.h"
#include "targets/nvdla/NvdlaTarget.h"

#include <mutex>

namespace dlac {

void registerBuiltinTargets() {
  static std::once_flag once;
  std::call_once(once, [] {
    registerTarget(createNvdlaTarget());
    registerTarget(createCTarget());
  });
}

} // namespace dlac
