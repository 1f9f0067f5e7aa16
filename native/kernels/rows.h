// The kernels that work along one row.
#pragma once

#include "kernels.h"
#include "vector.h"

namespace zhuyi {
namespace {

// Combines the vectors of a row, in two chains so that neither waits for the other.
template <class Term, class Combine>
inline Vec over_row(int width, Vec start, Term term, Combine combine) {
    Vec even = start, odd = start;
    int i = 0;
    for (; i + kLanes < width; i += 2 * kLanes)
        even = combine(even, term(i)), odd = combine(odd, term(i + kLanes));
    return combine(i < width ? combine(even, term(i)) : even, odd);
}

template <class Term>
inline float total(int width, Term term) {
    return sum_of(over_row(width, splat(0), term, [](Vec a, Vec b) { return a + b; }));
}

inline float largest_of(const float* x, int width) {
    auto value = [=](int i) { return load(x + i); };
    return max_of(over_row(width, load(x), value, [](Vec a, Vec b) { return max(a, b); }));
}

void quantise(const float* x, int width, Input& input, int row) {
    Vec lows = load(x), highs = lows;
    for (int i = 0; i < width; i += 2 * kLanes) {  // a last vector with no partner is read twice
        const Vec a = load(x + i), b = load(x + (i + kLanes < width ? i + kLanes : i));
        lows = min(lows, min(a, b)), highs = max(highs, max(a, b));
    }
    const float low = min_of(lows), range = max_of(highs) - low;
    input.low[row] = low, input.step[row] = range / 255;
    const Vec shift = splat(low), scale = splat(range > 1e-30f ? 255 / range : 0);
    const size_t pitch = pitch_of(input.rows);
    uint8_t* bytes = input.bytes + row * kDepth;
    for (int i = 0; i < width; i += kDepth)
        for (int j = 0; j < kDepth; j += kLanes)
            store(bytes + i * pitch + j, (load(x + i + j) - shift) * scale);
}

void normalise(const float* x, const Norm& norm, float* out) {
    const int width = padded(norm.width);
    const float *gain = norm.gain, *bias = norm.bias;
    const float mean = bias ? total(width, [=](int i) { return load(x + i); }) / norm.width : 0;
    auto centred = [=](int i) { return load(x + i) - splat(mean); };
    const float squares = total(width, [=](int i) { return centred(i) * centred(i); });
    const float from_padding = (width - norm.width) * mean * mean;
    const Vec scale = splat(1 / sqrtf((squares - from_padding) / norm.width + norm.epsilon));
    for (int i = 0; i < width; i += kLanes)
        store(out + i,
              mul_add(centred(i) * scale, load(gain + i), bias ? load(bias + i) : splat(0)));
}

void recur(const float* products, int width, const float* previous, float* state, float* x) {
    for (int i = 0; i < width; i += kLanes) {
        const Vec candidate = load(products + i), old = previous ? load(previous + i) : splat(0);
        const Vec mixed = candidate + times_sigmoid(old - candidate, load(products + width + i));
        store(state + i, mixed), store(x + i, load(x + i) + max(mixed, splat(0)));
    }
}

Mass exp_sum(const float* x, int width) {
    const float largest = largest_of(x, width);
    return {largest, total(width, [=](int i) { return exp(load(x + i) - splat(largest)); })};
}

int find_all(const float* x, int width, float bar, int* places) {
    int count = 0;
    for (int first = 0; first < width; first += 64) {
        uint64_t mask = 0;
        for (int i = 0; i < 64 && first + i < width; i += kLanes)
            mask |= uint64_t(lanes_at_least(load(x + first + i), splat(bar))) << i;
        // A few are written whether they are there or not, which saves mispredicted branches.
        int* next = places + count;
        count += count_bits(mask);
        do {
            UNROLLED for (int n = 0; n < kSparePlaces; ++n, mask &= mask - 1)* next++ =
                first + lowest_bit(mask | uint64_t(1) << 63);
        } while (mask);
    }
    return count;
}

}  // namespace
}  // namespace zhuyi
