// The integer vectors as plain loops, which compilers vectorise, or as Arm's dot product.
#pragma once

#ifdef __aarch64__
#include "floats_arm.h"
#else
#include "floats_plain.h"
#endif

namespace zhuyi {
namespace {

constexpr int kLanes = 8, kRegisters = 16;
constexpr bool kSumsIn16Bits = false;

inline void prefetch_line([[maybe_unused]] const char* address) {
#ifdef __GNUC__
    __builtin_prefetch(address);
#endif
}

struct Sums {
    int32_t v[8];
    static Sums at(const int32_t* p) {
        Sums sums;
        memcpy(sums.v, p, sizeof sums.v);
        return sums;
    }
};
inline void store(int32_t* p, Sums a) { memcpy(p, a.v, sizeof a.v); }

#ifdef __ARM_FEATURE_DOTPROD

// sdot is signed on both sides. So it takes byte - 128, and 128 times the weights is added back.
struct Bytes {
    int8x16_t all;
    explicit Bytes(const uint8_t* p)
        : all(vreinterpretq_s8_u8(veorq_u8(vld1q_u8(p), vdupq_n_u8(128)))) {}
};
struct Weights {
    int8x16_t fours[2][4];
    int32x4_t offsets[2];
    void load(const int8_t* p) {
        for (int half = 0; half < 2; ++half) {
            int32x4_t total = vdupq_n_s32(0);
            for (int i = 0; i < 4; ++i) {
                fours[half][i] = vld1q_s8(p + 64 * i + 16 * half);
                total = vdotq_s32(total, fours[half][i], vdupq_n_s8(1));
            }
            offsets[half] = vshlq_n_s32(total, 7);
        }
    }
};
inline Sums add_products(Sums sums, const Bytes& x, const Weights& w) {
    for (int half = 0; half < 2; ++half) {
        int32x4_t sum = vaddq_s32(w.offsets[half], vld1q_s32(sums.v + 4 * half));
        sum = vdotq_laneq_s32(sum, w.fours[half][0], x.all, 0);
        sum = vdotq_laneq_s32(sum, w.fours[half][1], x.all, 1);
        sum = vdotq_laneq_s32(sum, w.fours[half][2], x.all, 2);
        vst1q_s32(sums.v + 4 * half, vdotq_laneq_s32(sum, w.fours[half][3], x.all, 3));
    }
    return sums;
}

#else

struct Bytes {
    const uint8_t* all;
    explicit Bytes(const uint8_t* p) : all(p) {}
};
struct Weights {
    int16_t by_output[8][16];  // unpacked into the dot products that compilers know
    void load(const int8_t* p) {
        for (int out = 0; out < 8; ++out)
            for (int i = 0; i < 16; ++i) by_output[out][i] = p[i / 4 * 64 + out * 4 + i % 4];
    }
};
inline Sums add_products(Sums sums, const Bytes& x, const Weights& w) {
    for (int out = 0; out < 8; ++out) {
        int32_t sum = 0;
        for (int i = 0; i < 16; ++i) sum += int16_t(x.all[i]) * w.by_output[out][i];
        sums.v[out] += sum;
    }
    return sums;
}

#endif

inline void dot_four_rows(const uint8_t* x, const int8_t* const (&rows)[4], int count,
                          Vec (&dots)[4]) {
    for (int j = 0; j < 4; ++j) {
        int32_t sum = 0;
        for (int i = 0; i < count; ++i) sum += int16_t(x[i]) * int16_t(rows[j][i]);
        const float lanes[kLanes] = {float(sum)};
        dots[j] = load(lanes);
    }
}

inline void add_four_rows(int32_t* sums, const uint8_t* x, const int8_t* const (&rows)[4], int at) {
    for (int row = 0; row < 4; ++row)
        for (int i = 0; i < 4 * kLanes; ++i) sums[i] += int16_t(x[row] * rows[row][at + i]);
}
inline void put_in_order(int32_t*) {}

}  // namespace
}  // namespace zhuyi
