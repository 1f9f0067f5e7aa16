// Eight floats in two NEON registers. Given plain loops, GCC leaves most of the kernels scalar.
#pragma once

#include <arm_neon.h>

namespace zhuyi {
namespace {

struct Vec {
    float32x4_t low, high;
};
inline Vec splat(float x) { return {vdupq_n_f32(x), vdupq_n_f32(x)}; }
inline Vec load(const float* p) { return {vld1q_f32(p), vld1q_f32(p + 4)}; }
inline Vec load(const int32_t* p) {
    return {vcvtq_f32_s32(vld1q_s32(p)), vcvtq_f32_s32(vld1q_s32(p + 4))};
}
inline Vec load(const int8_t* p) {
    const int16x8_t words = vmovl_s8(vld1_s8(p));
    return {vcvtq_f32_s32(vmovl_s16(vget_low_s16(words))), vcvtq_f32_s32(vmovl_high_s16(words))};
}
inline void store(float* p, Vec a) { vst1q_f32(p, a.low), vst1q_f32(p + 4, a.high); }
inline int16x8_t to_words(Vec a) {  // rounded; each narrowing clamps
    return vqmovn_high_s32(vqmovn_s32(vcvtnq_s32_f32(a.low)), vcvtnq_s32_f32(a.high));
}
inline void store(int8_t* p, Vec a) { vst1_s8(p, vqmovn_s16(to_words(a))); }
inline void store(uint8_t* p, Vec a) { vst1_u8(p, vqmovun_s16(to_words(a))); }

inline Vec operator+(Vec a, Vec b) { return {a.low + b.low, a.high + b.high}; }
inline Vec operator-(Vec a, Vec b) { return {a.low - b.low, a.high - b.high}; }
inline Vec operator*(Vec a, Vec b) { return {a.low * b.low, a.high * b.high}; }
inline Vec operator/(Vec a, Vec b) { return {a.low / b.low, a.high / b.high}; }
inline Vec mul_add(Vec a, Vec b, Vec c) {
    return {vfmaq_f32(c.low, a.low, b.low), vfmaq_f32(c.high, a.high, b.high)};
}

// A comparison with NaN picks the second argument of `max` and `min`, as on x86.
inline Vec if_greater(Vec a, Vec b, Vec then, Vec otherwise) {
    return {vbslq_f32(vcgtq_f32(a.low, b.low), then.low, otherwise.low),
            vbslq_f32(vcgtq_f32(a.high, b.high), then.high, otherwise.high)};
}
inline Vec max(Vec a, Vec b) { return if_greater(a, b, a, b); }
inline Vec min(Vec a, Vec b) { return if_greater(b, a, a, b); }

inline Vec low_bits_to_exponent(Vec a) {
    auto shifted = [](float32x4_t x) {
        return vreinterpretq_f32_u32(vshlq_n_u32(vreinterpretq_u32_f32(x), 23));
    };
    return {shifted(a.low), shifted(a.high)};
}
inline unsigned lanes_at_least(Vec a, Vec bar) {
    const uint32x4_t low = {1, 2, 4, 8}, high = {16, 32, 64, 128};
    return vaddvq_u32((vcgeq_f32(a.low, bar.low) & low) | (vcgeq_f32(a.high, bar.high) & high));
}
template <class Combine>
inline float reduce(Vec a, Combine combine) {
    a = combine(a, Vec{a.high, a.low});
    a = combine(a, Vec{vextq_f32(a.low, a.low, 2), a.high});
    return vgetq_lane_f32(combine(a, Vec{vrev64q_f32(a.low), a.high}).low, 0);
}
inline void store_sums(float* p, const Vec (&a)[4]) {
    auto four = [&](int i) { return a[i].low + a[i].high; };
    vst1q_f32(p, vpaddq_f32(vpaddq_f32(four(0), four(1)), vpaddq_f32(four(2), four(3))));
}

}  // namespace
}  // namespace zhuyi
