#pragma once

#include "loadable/Loadable.h"

namespace dlac::nvdla::backend {

/// The C literal by which a program knows its loadable's file: dlac_loadable's `fingerprint`.
std::string fingerprintLiteral(const Loadable &loadable);

} // namespace dlac::nvdla::backend
