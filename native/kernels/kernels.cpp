// One table of kernels. This file is compiled once for each instruction set, and the build names
// the table.
#include "attention.h"
#include "matmul.h"
#include "rows.h"

namespace zhuyi {

const Kernels ZHUYI_TABLE = {
    ZHUYI_NAME, kSumsIn16Bits,  quantise,      matmul,         add_sparse, multiply_listed, recur,
    normalise,  quantise_heads, attend<float>, attend<int8_t>, exp_sum,    find_all};

}  // namespace zhuyi
