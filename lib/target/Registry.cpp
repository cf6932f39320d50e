#include "target/Registry.h"

#include "target/ReferenceTarget.h"

namespace dlac {
namespace {

std::vector<std::unique_ptr<Target>> &targets() {
  static std::vector<std::unique_ptr<Target>> all;
  return all;
}

} // namespace

ArrayRef<std::unique_ptr<Target>> registeredTargets() {
  [[maybe_unused]] static const auto &first = targets().emplace_back(createReferenceTarget());
  return targets();
}

void registerTarget(std::unique_ptr<Target> target) {
  for (const auto &known : registeredTargets())
    if (known->name().equals_insensitive(target->name()))
      refuse("there is a target called ", quoted(target->name()), " already");
  targets().push_back(std::move(target));
}

const Target &findTarget(StringRef name) {
  SmallVector<StringRef> names;
  for (const auto &target : registeredTargets()) {
    if (target->name().equals_insensitive(name))
      return *target;
    names.push_back(target->name());
  }
  refuse("there is no target ", quoted(name), "; choose one of ", joined(names));
}

} // namespace dlac
