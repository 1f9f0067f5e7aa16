// The attention of a few queries over keys and values that lie scattered in slots.
#pragma once

#include "kernels.h"
#include "vector.h"

namespace zhuyi {
namespace {

inline void softmax(float* scores, int count, const float* bias) {
    auto score = [&](int i) { return bias ? load(scores + i) + load(bias + i) : load(scores + i); };
    Vec highs = splat(-INFINITY), total = splat(0);
    for (int i = 0; i < count; i += kLanes) highs = max(highs, score(i));
    const Vec largest = splat(max_of(highs));
    for (int i = 0; i < count; i += kLanes) {
        const Vec weights = exp(score(i) - largest);
        store(scores + i, weights), total = total + weights;
    }
    const Vec scale = splat(1 / sum_of(total));
    for (int i = 0; i < count; i += kLanes) store(scores + i, load(scores + i) * scale);
}

// Outputs [at, end) of each query: the sum of those values, by one head's weights.
template <class Stored, int kQueries, int kVectors>
inline void weigh(const Attention& a, const float* weights, int at, int end) {
    constexpr int kWidth = kVectors * kLanes;
    const size_t stride = size_t(a.heads) * padded(a.count);
    for (; at + kWidth <= end; at += kWidth) {
        const size_t offset = a.offset + sizeof(Stored) * (a.heads * a.d_k + at);
        Vec sums[kQueries][kVectors] = {};
        for (int key = 0; key < a.count; ++key) {
            auto values = reinterpret_cast<const Stored*>(a.slots[key] + offset);
            UNROLLED for (int i = 0; i < kVectors; ++i) {
                const Vec value = load(values + kLanes * i);
                UNROLLED for (int q = 0; q < kQueries; ++q) sums[q][i] =
                    mul_add(splat(weights[q * stride + key]), value, sums[q][i]);
            }
        }
        UNROLLED for (int q = 0; q < kQueries; ++q) UNROLLED for (int i = 0; i < kVectors; ++i)
            store(a.out + q * a.out_stride + at + kLanes * i, sums[q][i]);
    }
    if constexpr (kWidth > kPanel)
        weigh<Stored, kQueries, kVectors - kPanel / kLanes>(a, weights, at, end);
}

template <class Stored, int kQueries>
void score_keys(const Attention& a) {
    const int heads = a.heads, d_k = a.d_k, count = a.count;
    const size_t stride = padded(count);
    auto slot = [&](int key) { return a.slots[key < count ? key : count - 1] + a.offset; };
    for (int first = 0; first < count; first += 4) {  // four keys at a time; the last repeats
        const Stored* keys[4];
        for (int j = 0; j < 4; ++j) keys[j] = reinterpret_cast<const Stored*>(slot(first + j));
        for (int head = 0, i = 0; head < heads; ++head) {
            // This head's values and next keys are needed soon. Asking for a few lines at a time
            // lets the arithmetic go on while they come.
            if (a.is_far)
                for (int j = 0; j < 4; ++j) {
                    prefetch_all<Stored>(slot(first + j + 4), head * d_k, d_k);
                    prefetch_all<Stored>(keys[j], heads * d_k + head * a.d_v, a.d_v);
                }
            Vec dots[kQueries][4] = {};
            for (const int end = i + d_k; i < end; i += kLanes)
                UNROLLED for (int j = 0; j < 4; ++j) {
                    const Vec key = load(keys[j] + i);
                    UNROLLED for (int q = 0; q < kQueries; ++q) dots[q][j] =
                        mul_add(load(a.query + q * a.query_stride + i), key, dots[q][j]);
                }
            UNROLLED for (int q = 0; q < kQueries; ++q)
                store_sums(a.weights + (q * heads + head) * stride + first, dots[q]);
        }
    }
}

// Queries share the reading of the keys and values. Each one's arithmetic is as if it were alone.
template <class Stored, int kQueries = kRegisters / 8>
void attend(const Attention& given) {
    Attention a = given;
    const size_t stride = padded(a.count), rows = kQueries * a.heads;
    for (; a.queries >= kQueries; a.queries -= kQueries, a.is_far = false) {
        score_keys<Stored, kQueries>(a);
        for (size_t row = 0; row < rows; ++row)
            for (size_t i = a.count; i < stride; ++i) a.weights[row * stride + i] = -INFINITY;
        for (int q = 0; q < kQueries; ++q)
            for (int head = 0; head < a.heads; ++head)
                softmax(a.weights + (q * a.heads + head) * stride, a.count,
                        a.bias ? a.bias + head * a.bias_stride - q : nullptr);
        constexpr int kVectors = kQueries == 1 ? 64 / kLanes : 4;
        for (int head = 0; head < a.heads; ++head)
            weigh<Stored, kQueries, kVectors>(a, a.weights + head * stride, head * a.d_v,
                                              (head + 1) * a.d_v);
        if (a.queries == kQueries) return;
        a.query += kQueries * a.query_stride, a.out += kQueries * a.out_stride;
        a.weights += rows * stride, a.bias = a.bias ? a.bias - kQueries : nullptr;
    }
    if constexpr (kQueries > 1) attend<Stored, kQueries / 2>(a);
}

}  // namespace
}  // namespace zhuyi
