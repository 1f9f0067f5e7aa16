// One query's attention over keys and values that lie scattered in slots.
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

// out[0 : width] = the weighted sum of the values that start at `offset` in each slot.
template <class Stored, int kVectors>
inline void weigh(const Attention& a, const float* weights, size_t offset, int width, float* out) {
    constexpr int kWidth = kVectors * kLanes;
    for (; width >= kWidth; width -= kWidth, out += kWidth, offset += kWidth * sizeof(Stored)) {
        Vec sums[kVectors];
        for (Vec& sum : sums) sum = splat(0);
        for (int key = 0; key < a.count; ++key) {
            auto values = reinterpret_cast<const Stored*>(a.slots[key] + offset);
            for (int i = 0; i < kVectors; ++i)
                sums[i] = mul_add(splat(weights[key]), load(values + kLanes * i), sums[i]);
        }
        for (int i = 0; i < kVectors; ++i) store(out + kLanes * i, sums[i]);
    }
    if constexpr (kWidth > kPanel)
        weigh<Stored, kVectors - kPanel / kLanes>(a, weights, offset, width, out);
}

template <class Stored>
void attend(const Attention& a) {
    const int heads = a.heads, d_k = a.d_k, count = a.count;
    const size_t stride = padded(count), key_bytes = sizeof(Stored) * heads * d_k;
    const size_t value_bytes = sizeof(Stored) * heads * a.d_v;
    auto slot = [&](int key) { return a.slots[key < count ? key : count - 1] + a.offset; };
    for (int first = 0; first < count; first += 4) {  // four keys at a time; the last repeats
        const Stored* keys[4];
        for (int j = 0; j < 4; ++j) keys[j] = reinterpret_cast<const Stored*>(slot(first + j));
        if (a.is_far)  // these values and the next keys are needed soon
            for (int j = 0; j < 4; ++j) {
                for (size_t at = 0; at < key_bytes; at += 64) prefetch(slot(first + j + 4), at);
                for (size_t at = 0; at < value_bytes; at += 64) prefetch(keys[j], key_bytes + at);
            }
        for (int head = 0, i = 0; head < heads; ++head) {
            Vec dots[4] = {splat(0), splat(0), splat(0), splat(0)};
            for (const int end = i + d_k; i < end; i += kLanes) {
                const Vec query = load(a.query + i);
                for (int j = 0; j < 4; ++j) dots[j] = mul_add(query, load(keys[j] + i), dots[j]);
            }
            store_sums(a.weights + head * stride + first, dots);
        }
    }
    for (int head = 0; head < heads; ++head)
        for (size_t i = count; i < stride; ++i) a.weights[head * stride + i] = -INFINITY;
    for (int head = 0; head < heads; ++head)
        softmax(a.weights + head * stride, count, a.bias ? a.bias + head * a.bias_stride : nullptr);
    for (int head = 0; head < heads; ++head)
        weigh<Stored, 64 / kLanes>(a, a.weights + head * stride,
                                   a.offset + key_bytes + head * a.d_v * sizeof(Stored), a.d_v,
                                   a.out + head * a.d_v);
}

}  // namespace
}  // namespace zhuyi
