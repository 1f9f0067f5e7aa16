// The attention of a few queries over keys and values that lie scattered in slots.
// `Stored` is float, or int8_t with a scale for each head's key and each head's value.
#pragma once

#include "kernels.h"
#include "vector.h"

namespace zhuyi {
namespace {

// Decoding is bound by reading the slots from memory. So while one sentence's are worked on, the
// next one's are asked for, at an even pace, since the processor takes only a few at a time.
// Only int8 slots are: with float ones it gained nothing on Zen 3.
class Lookahead {
public:
    Lookahead(const Attention& a, size_t bytes)
        : a_(a), bytes_(bytes), calls_(2 * a.heads * ((a.seen.count + 3) / 4)) {}

    void fetch_some() {  // once for every four keys, or values, of a head
        credit_ += a_.next.count;
        for (; credit_ >= calls_ && done_ < a_.next.count; credit_ -= calls_)
            prefetch_all<char>(a_.next.slots[done_++], a_.offset, bytes_);
    }

private:
    const Attention& a_;
    const size_t bytes_;
    const int calls_;
    int credit_ = 0, done_ = 0;
};

// Scale `index` of a slot: the heads' keys' come first, and then their values'.
inline Vec scale_of(const Attention& a, const std::byte* slot, int index) {
    return splat(reinterpret_cast<const float*>(slot + a.heads * (a.d_k + a.d_v))[index]);
}

inline float* weights_of(const Attention& a, int query, int head) {
    return a.weights + size_t(query * a.heads + head) * padded(a.seen.count);
}

template <class Stored, int kQueries>
inline void score_keys(const Attention& a, int first_query, int head, Lookahead& lookahead) {
    const int count = a.seen.count, start = head * a.d_k, end = start + a.d_k;
    const float* query = a.query + first_query * a.query_stride;
    for (int first = 0; first < count; first += 4) {  // four keys at a time; the last repeats
        if constexpr (sizeof(Stored) == 1) lookahead.fetch_some();
        const std::byte* slots[4];
        UNROLLED for (int j = 0; j < 4; ++j) slots[j] =
            a.seen.slots[first + j < count ? first + j : count - 1] + a.offset;
        Vec dots[kQueries][4] = {};
        for (int i = start; i < end; i += kLanes) UNROLLED for (int j = 0; j < 4; ++j) {
                const Vec key = load(reinterpret_cast<const Stored*>(slots[j]) + i);
                UNROLLED for (int q = 0; q < kQueries; ++q) dots[q][j] =
                    mul_add(load(query + q * a.query_stride + i), key, dots[q][j]);
            }
        UNROLLED for (int q = 0; q < kQueries; ++q) {
            if constexpr (sizeof(Stored) == 1)
                UNROLLED for (int j = 0; j < 4; ++j) dots[q][j] =
                    dots[q][j] * scale_of(a, slots[j], head);
            store_sums(weights_of(a, first_query + q, head) + first, dots[q]);
        }
    }
}

// What lies past `count`, up to the end of a vector, may be anything.
inline void softmax(float* scores, int count, const float* bias) {
    constexpr float kIn = INFINITY, kOut = -INFINITY;
    static constexpr float kCeilings[2 * kPanel] = {kIn,  kIn,  kIn,  kIn,  kIn,  kIn,  kIn,  kIn,
                                                    kIn,  kIn,  kIn,  kIn,  kIn,  kIn,  kIn,  kIn,
                                                    kOut, kOut, kOut, kOut, kOut, kOut, kOut, kOut,
                                                    kOut, kOut, kOut, kOut, kOut, kOut, kOut, kOut};
    auto score = [&](int i) {
        const Vec ceiling = load(kCeilings + (count - i < kPanel ? kPanel - (count - i) : 0));
        return min(bias ? load(scores + i) + load(bias + i) : load(scores + i), ceiling);
    };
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

// One head's outputs from `at` on: the sum of those values, by each query's weights.
template <class Stored, int kQueries, int kVectors>
inline void weigh(const Attention& a, int first_query, int head, int at, Lookahead& lookahead) {
    constexpr int kWidth = kVectors * kLanes;
    const float* weights = weights_of(a, first_query, head);
    const size_t stride = size_t(a.heads) * padded(a.seen.count);
    float* out = a.out + first_query * a.out_stride;
    for (; at + kWidth <= (head + 1) * a.d_v; at += kWidth) {
        Vec sums[kQueries][kVectors] = {};
        for (int key = 0; key < a.seen.count; ++key) {
            if (sizeof(Stored) == 1 && key % 4 == 0) lookahead.fetch_some();
            const std::byte* slot = a.seen.slots[key] + a.offset;
            const Stored* values = reinterpret_cast<const Stored*>(slot) + a.heads * a.d_k + at;
            Vec factors[kQueries];
            UNROLLED for (int q = 0; q < kQueries; ++q) {
                factors[q] = splat(weights[q * stride + key]);
                if constexpr (sizeof(Stored) == 1)
                    factors[q] = factors[q] * scale_of(a, slot, a.heads + head);
            }
            UNROLLED for (int i = 0; i < kVectors; ++i) {
                const Vec value = load(values + kLanes * i);
                UNROLLED for (int q = 0; q < kQueries; ++q) sums[q][i] =
                    mul_add(factors[q], value, sums[q][i]);
            }
        }
        UNROLLED for (int q = 0; q < kQueries; ++q) UNROLLED for (int i = 0; i < kVectors; ++i)
            store(out + q * a.out_stride + at + kLanes * i, sums[q][i]);
    }
    if constexpr (kWidth > kPanel)
        weigh<Stored, kQueries, kVectors - kPanel / kLanes>(a, first_query, head, at, lookahead);
}

// Queries share the reading of the keys and values. Each one's arithmetic is as if it were alone.
template <class Stored, int kQueries = kRegisters / 8>
void attend_heads(const Attention& a, int query, int first, int last, Lookahead& lookahead) {
    for (; query + kQueries <= a.queries; query += kQueries) {
        for (int head = first; head < last; ++head)
            score_keys<Stored, kQueries>(a, query, head, lookahead);
        for (int head = first; head < last; ++head)
            for (int q = query; q < query + kQueries; ++q)
                softmax(weights_of(a, q, head), a.seen.count,
                        a.bias ? a.bias + head * a.bias_stride - q : nullptr);
        constexpr int kVectors = kQueries == 1 ? 64 / kLanes : 4;
        for (int head = first; head < last; ++head)
            weigh<Stored, kQueries, kVectors>(a, query, head, head * a.d_v, lookahead);
    }
    if constexpr (kQueries > 1)
        if (query < a.queries) attend_heads<Stored, kQueries / 2>(a, query, first, last, lookahead);
}

// Many queries take one head at a time, which stays in the nearest cache. A few take all heads
// at once, so that the heads' softmaxes don't wait for each other.
template <class Stored>
void attend(const Attention& given) {
    const Attention a = given;  // a copy that no store can change, so it stays in registers
    Lookahead lookahead(a, slot_bytes(a.heads, a.d_k, a.d_v, sizeof(Stored) == 1));
    const int at_once = a.queries < 8 ? a.heads : 1;
    for (int head = 0; head < a.heads; head += at_once)
        attend_heads<Stored>(a, 0, head, head + at_once, lookahead);
}

void quantise_heads(const float* x, int heads, int width, int8_t* out, float* scales) {
    for (int head = 0; head < heads; ++head, x += width, out += width) {
        Vec sizes = splat(1e-30f);
        for (int i = 0; i < width; i += kLanes)
            sizes = max(sizes, max(load(x + i), splat(0) - load(x + i)));
        const float largest = max_of(sizes);
        scales[head] = largest * (1.f / 127);
        const Vec factor = splat(127 / largest);
        for (int i = 0; i < width; i += kLanes) store(out + i, load(x + i) * factor);
    }
}

}  // namespace
}  // namespace zhuyi
