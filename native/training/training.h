// Kernels for training a small model on one core. They need AVX2 at least.
// These files use no library templates, whose AVX2 copies the linker could hand to other files.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace zhuyi {

template <class T>
struct Strided {
    T* data;
    ptrdiff_t rows, columns, row_stride, column_stride;
};
using Factor = Strided<const float>;  // one of its strides is 1
using Result = Strided<float>;        // its rows are contiguous

// out = a b + bias, or with `add`, out += a b + bias. `bias` may be null.
using Matmul = void(Factor a, Factor b, const float* bias, bool add, Result out, float* scratch);
Matmul matmul_avx2, matmul_avx512, matmul_avx512_vnni, matmul_amx;
constexpr size_t matmul_scratch(Factor a, Factor b) {  // in floats
    return (a.rows + b.columns + 64) * (a.columns / 2 + 16);
}

// One head of one sentence. Rows are contiguous, and their widths are multiples of 8.
struct Head {
    Factor q, k, v;
    float scale;
    float* weights;  // (queries, keys rounded up to 8): written by `attend`, read by its backward
};
size_t attention_scratch(const Head& head);  // in floats
void attend(const Head& head, Strided<const bool> visible, Result out, float* scratch);
void attend_backward(const Head& head, Factor d_out, Result d_q, Result d_k, Result d_v,
                     float* scratch);

}  // namespace zhuyi
