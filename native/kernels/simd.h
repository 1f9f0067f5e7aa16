// Eight floats at a time: AVX2 where the file is compiled for it, plain loops elsewhere.
// All of it is file-local, so the linker can't swap in a copy built for another instruction set.
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace zhuyi {
namespace {

constexpr float kLargestHalf = 65504.f;

inline void prefetch(const void* base, size_t ahead) {
    [[maybe_unused]] auto address = reinterpret_cast<const char*>(uintptr_t(base) + ahead);
#ifdef __AVX2__
    _mm_prefetch(address, _MM_HINT_T0);
#elif defined(__GNUC__)
    __builtin_prefetch(address);
#endif
}

#ifdef __AVX2__

struct Vec {
    __m256 v;
};
inline Vec splat(float x) { return {_mm256_set1_ps(x)}; }
inline Vec load(const float* p) { return {_mm256_loadu_ps(p)}; }
inline Vec load(const int32_t* p) {
    return {_mm256_cvtepi32_ps(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(p)))};
}
inline Vec load(const uint16_t* p) {
    return {_mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(p)))};
}
inline void store(float* p, Vec a) { _mm256_storeu_ps(p, a.v); }
inline void store(uint16_t* p, Vec a) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(p), _mm256_cvtps_ph(a.v, 0));
}
inline void store_bytes(uint8_t* p, Vec a, Vec b) {  // rounded, and clamped to 0..255
    __m256i words = _mm256_packs_epi32(_mm256_cvtps_epi32(a.v), _mm256_cvtps_epi32(b.v));
    __m128i bytes =
        _mm_packus_epi16(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(p), _mm_shuffle_epi32(bytes, 0xD8));
}
inline Vec operator+(Vec a, Vec b) { return {_mm256_add_ps(a.v, b.v)}; }
inline Vec operator-(Vec a, Vec b) { return {_mm256_sub_ps(a.v, b.v)}; }
inline Vec operator*(Vec a, Vec b) { return {_mm256_mul_ps(a.v, b.v)}; }
inline Vec operator/(Vec a, Vec b) { return {_mm256_div_ps(a.v, b.v)}; }
inline Vec mul_add(Vec a, Vec b, Vec c) { return {_mm256_fmadd_ps(a.v, b.v, c.v)}; }
inline Vec max(Vec a, Vec b) { return {_mm256_max_ps(a.v, b.v)}; }
inline Vec min(Vec a, Vec b) { return {_mm256_min_ps(a.v, b.v)}; }
inline Vec low_bits_to_exponent(Vec a) {
    return {_mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(a.v), 23))};
}
inline bool any_at_least(Vec a, Vec bar) {
    return _mm256_movemask_ps(_mm256_cmp_ps(a.v, bar.v, _CMP_GE_OQ));
}
template <class Combine>
inline float reduce(Vec a, Combine combine) {
    a = combine(a, Vec{_mm256_permute2f128_ps(a.v, a.v, 1)});
    a = combine(a, Vec{_mm256_permute_ps(a.v, 0x4E)});
    return _mm256_cvtss_f32(combine(a, Vec{_mm256_permute_ps(a.v, 0xB1)}).v);
}
inline Vec sum_each(const Vec (&a)[8]) {  // lane i is the sum of a[i]
    __m256 x = _mm256_hadd_ps(_mm256_hadd_ps(a[0].v, a[1].v), _mm256_hadd_ps(a[2].v, a[3].v));
    __m256 y = _mm256_hadd_ps(_mm256_hadd_ps(a[4].v, a[5].v), _mm256_hadd_ps(a[6].v, a[7].v));
    return {_mm256_add_ps(_mm256_blend_ps(x, y, 0xF0), _mm256_permute2f128_ps(x, y, 0x21))};
}

#else

struct Vec {
    float v[8];
};
template <class Lane>
inline Vec each(Lane lane) {
    Vec result;
    for (int i = 0; i < 8; ++i) result.v[i] = lane(i);
    return result;
}
template <class To, class From>
inline To same_bits(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}
#ifdef __ARM_FP16_FORMAT_IEEE
inline float from_half(uint16_t h) { return same_bits<__fp16>(h); }
inline uint16_t to_half(float x) {
    __fp16 half = x;
    uint16_t bits;
    memcpy(&bits, &half, sizeof bits);
    return bits;
}
#else
// The two formats' exponents are 112 apart, and a half's mantissa is 13 bits shorter.
inline float from_half(uint16_t h) {
    return same_bits<float>(uint32_t(h & 0x8000) << 16 | uint32_t(h & 0x7FFF) << 13) * 0x1p112f;
}
inline uint16_t to_half(float x) {
    uint32_t bits = same_bits<uint32_t>(x * 0x1p-112f), size = bits & 0x7FFFFFFF;
    return uint16_t((bits >> 16 & 0x8000) | (size + 0xFFF + (size >> 13 & 1)) >> 13);
}
#endif
inline Vec splat(float x) {
    return each([=](int) { return x; });
}
inline Vec load(const float* p) {
    return each([=](int i) { return p[i]; });
}
inline Vec load(const int32_t* p) {
    return each([=](int i) { return float(p[i]); });
}
inline Vec load(const uint16_t* p) {
    return each([=](int i) { return from_half(p[i]); });
}
inline void store(float* p, Vec a) { memcpy(p, a.v, sizeof a.v); }
inline void store(uint16_t* p, Vec a) {
    for (int i = 0; i < 8; ++i) p[i] = to_half(a.v[i]);
}
inline void store_bytes(uint8_t* p, Vec a, Vec b) {
    auto byte = [](float x) { return uint8_t(x > 0 ? (x < 255 ? x + 0.5f : 255) : 0); };
    for (int i = 0; i < 8; ++i) p[i] = byte(a.v[i]), p[i + 8] = byte(b.v[i]);
}
inline Vec operator+(Vec a, Vec b) {
    return each([&](int i) { return a.v[i] + b.v[i]; });
}
inline Vec operator-(Vec a, Vec b) {
    return each([&](int i) { return a.v[i] - b.v[i]; });
}
inline Vec operator*(Vec a, Vec b) {
    return each([&](int i) { return a.v[i] * b.v[i]; });
}
inline Vec operator/(Vec a, Vec b) {
    return each([&](int i) { return a.v[i] / b.v[i]; });
}
inline Vec mul_add(Vec a, Vec b, Vec c) { return a * b + c; }
inline Vec max(Vec a, Vec b) {
    return each([&](int i) { return a.v[i] > b.v[i] ? a.v[i] : b.v[i]; });
}
inline Vec min(Vec a, Vec b) {
    return each([&](int i) { return a.v[i] < b.v[i] ? a.v[i] : b.v[i]; });
}
inline Vec low_bits_to_exponent(Vec a) {
    return each([&](int i) { return same_bits<float>(same_bits<uint32_t>(a.v[i]) << 23); });
}
inline bool any_at_least(Vec a, Vec bar) {
    bool any = false;
    for (int i = 0; i < 8; ++i) any |= a.v[i] >= bar.v[i];
    return any;
}
template <class Combine>
inline float reduce(Vec a, Combine combine) {
    for (int gap = 4; gap; gap /= 2) a = combine(a, each([&](int i) { return a.v[i ^ gap]; }));
    return a.v[0];
}
inline Vec sum_each(const Vec (&a)[8]) {
    return each([&](int i) { return reduce(a[i], [](Vec x, Vec y) { return x + y; }); });
}

#endif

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

}  // namespace
}  // namespace zhuyi
