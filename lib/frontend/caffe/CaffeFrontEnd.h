// Caffe's networks. docs/caffe.md says what becomes of what.
#pragma once

#include "frontend/common/FrontEnd.h"

namespace dlac {

const FrontEnd &caffeFrontEnd();

} // namespace dlac
