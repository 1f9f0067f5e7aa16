// A check of a kernel table against plain double arithmetic, with the worst values for int8.
#pragma once

#include "kernels/kernels.h"

namespace zhuyi {

// Null if all is well, or else the name of the kernel that is wrong. It takes under a millisecond,
// and the engine runs it before it trusts a table.
const char* first_fault(const Kernels& kernels);

}  // namespace zhuyi
