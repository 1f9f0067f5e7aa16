// Which kernels this processor can run.
#pragma once

#include <vector>

#include "kernels.h"

namespace zhuyi {

struct Processor {
    bool avx2 = false, avx_vnni = false, avx512 = false, avx512_vnni = false, neon_dotprod = false;
    bool amx_bf16 = false;
};
Processor this_processor();

// The best first. The portable kernels are always there, last.
std::vector<const Kernels*> usable_kernels();

}  // namespace zhuyi
