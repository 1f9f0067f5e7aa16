// The thin layer that the kernels are written over. Each instruction set provides:
//   Vec             kLanes floats, with loads, stores and arithmetic
//   Bytes, Weights  sixteen inputs, and their weights for kLanes outputs
//   Sums            kLanes integers, to which `add_products` adds those two's products, exactly
//   add_four_rows   sums[4 * kLanes] += four inputs of at most 128 times their rows of weights,
//                   in an order of its own, which `put_in_order` undoes
//   dot_four_rows   bytes times four rows of weights, each as lanes that are still to be summed
//   kRegisters      how many vectors the processor holds
//   kSumsIn16Bits   whether byte products are added up in 16 bits before they are widened
// All of it is file-local, so the linker can't swap in a copy built for another instruction set.
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef _MSC_VER
#include <intrin.h>
#endif

#ifdef __AVX2__
#include "vector_x86.h"
#else
#include "vector_plain.h"
#endif

// Arrays of vectors stay in registers only if the loops over them are unrolled early.
#ifdef __GNUC__
#define UNROLLED _Pragma("GCC unroll 16")
#else
#define UNROLLED
#endif

namespace zhuyi {
namespace {

inline void prefetch(const void* base, size_t ahead) {
    prefetch_line(reinterpret_cast<const char*>(uintptr_t(base) + ahead));
}

template <class Stored>
inline void prefetch_all(const void* base, size_t first, size_t count) {
    for (size_t i = first; i < first + count; i += 64 / sizeof(Stored))
        prefetch(base, sizeof(Stored) * i);
}

inline int lowest_bit(uint64_t mask) {
#ifdef _MSC_VER
    unsigned long index;
    _BitScanForward64(&index, mask);
    return int(index);
#else
    return __builtin_ctzll(mask);
#endif
}

inline int count_bits(uint64_t mask) {
#ifdef __GNUC__
    return __builtin_popcountll(mask);
#elif defined(__AVX2__)
    return int(__popcnt64(mask));
#else
    int count = 0;
    for (; mask; mask &= mask - 1) ++count;
    return count;
#endif
}

inline float sum_of(Vec a) {
    return reduce(a, [](Vec x, Vec y) { return x + y; });
}
inline float max_of(Vec a) {
    return reduce(a, [](Vec x, Vec y) { return max(x, y); });
}
inline float min_of(Vec a) {
    return reduce(a, [](Vec x, Vec y) { return min(x, y); });
}

// e^x = 2^n e^r with |r| <= ln(2) / 2, for x up to 88; good to about 3e-6.
inline Vec exp(Vec x) {
    const Vec rounder = splat(0x1.8p23f + 127);  // adding it leaves n + 127 in the low bits
    x = max(x, splat(-60));                      // small enough, and far from denormal numbers
    Vec shifted = mul_add(x, splat(1.44269504f), rounder);
    Vec r = mul_add(shifted - rounder, splat(-0.69314718f), x);
    Vec series = mul_add(r, splat(1.f / 120), splat(1.f / 24));
    series = mul_add(mul_add(series, r, splat(1.f / 6)), r, splat(0.5f));
    series = mul_add(mul_add(series, r, splat(1)), r, splat(1));
    return series * low_bits_to_exponent(shifted);
}

inline Vec times_sigmoid(Vec x, Vec z) {
    return x / (splat(1) + exp(min(splat(0) - z, splat(80))));
}

}  // namespace
}  // namespace zhuyi
