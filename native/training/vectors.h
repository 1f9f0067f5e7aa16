// Moves that both training kernels need: partial vectors, and the 8 x 8 transpose.
#pragma once

#define ZHUYI_256_BITS  // every instruction set must give the same bits
#include "../kernels/vector.h"
#include "training.h"

namespace zhuyi {
namespace {

inline ptrdiff_t round_up(ptrdiff_t n, ptrdiff_t step) { return (n + step - 1) / step * step; }
inline ptrdiff_t least(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }
inline Factor transposed(Factor m) {
    return {m.data, m.columns, m.rows, m.column_stride, m.row_stride};
}

inline __m256i first_lanes(ptrdiff_t count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(int(count)),
                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
// Elements `at` to `at + 8` of an array of `size`; those past its end are zeros.
inline Vec load_within(const float* p, ptrdiff_t at, ptrdiff_t size) {
    if (at + 8 <= size) return load(p + at);
    return at < size ? Vec{_mm256_maskload_ps(p + at, first_lanes(size - at))} : splat(0);
}
inline void store_within(float* p, ptrdiff_t at, ptrdiff_t size, Vec a) {
    if (at + 8 <= size)
        store(p + at, a);
    else if (at < size)
        _mm256_maskstore_ps(p + at, first_lanes(size - at), a.v);
}

inline Vec sum_each(const Vec (&a)[8]) {  // lane i is the sum of a[i]
    __m256 x = _mm256_hadd_ps(_mm256_hadd_ps(a[0].v, a[1].v), _mm256_hadd_ps(a[2].v, a[3].v));
    __m256 y = _mm256_hadd_ps(_mm256_hadd_ps(a[4].v, a[5].v), _mm256_hadd_ps(a[6].v, a[7].v));
    return {_mm256_add_ps(_mm256_blend_ps(x, y, 0xF0), _mm256_permute2f128_ps(x, y, 0x21))};
}

inline void transpose(Vec (&m)[8]) {
    __m256 pairs[8], fours[8];
    for (int i = 0; i < 8; i += 2) {
        pairs[i] = _mm256_unpacklo_ps(m[i].v, m[i + 1].v);
        pairs[i + 1] = _mm256_unpackhi_ps(m[i].v, m[i + 1].v);
    }
    for (int i = 0; i < 8; i += 4)
        for (int j = 0; j < 2; ++j) {
            fours[i + 2 * j] = _mm256_shuffle_ps(pairs[i + j], pairs[i + j + 2], 0x44);
            fours[i + 2 * j + 1] = _mm256_shuffle_ps(pairs[i + j], pairs[i + j + 2], 0xEE);
        }
    for (int i = 0; i < 4; ++i) {
        m[i].v = _mm256_permute2f128_ps(fours[i], fours[i + 4], 0x20);
        m[i + 4].v = _mm256_permute2f128_ps(fours[i], fours[i + 4], 0x31);
    }
}

}  // namespace
}  // namespace zhuyi
