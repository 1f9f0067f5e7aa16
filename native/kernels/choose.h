// Which kernels this processor can run.
#pragma once

#include <vector>

#include "kernels.h"

namespace zhuyi {

// The best first. The portable kernels are always there, last.
std::vector<const Kernels*> usable_kernels();

}  // namespace zhuyi
