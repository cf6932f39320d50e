#include "targets/nvdla/runtime/fallback/Fingerprint.h"

#include "targets/nvdla/runtime/fallback/device/dlac_device.h"

#include <llvm/Support/Format.h>

namespace dlac::nvdla::backend {
namespace {

class FingerprintStream final : public llvm::raw_ostream {
public:
  FingerprintStream() : raw_ostream(/*unbuffered=*/true) {}

  uint64_t fingerprint() const { return fingerprint_; }

private:
  void write_impl(const char *bytes, size_t count) override {
    fingerprint_ = dlac_fingerprint(fingerprint_, bytes, count);
    position_ += count;
  }
  uint64_t current_pos() const override { return position_; }

  uint64_t fingerprint_ = DLAC_FINGERPRINT_START;
  uint64_t position_ = 0;
};

} // namespace

std::string fingerprintLiteral(const Loadable &loadable) {
  FingerprintStream stream;
  writeLoadable(loadable, stream);
  return text(llvm::format_hex(stream.fingerprint(), 18), "u");
}

} // namespace dlac::nvdla::backend
