// The vector types in 256 or 512 bits, with or without VNNI, as the compiler's flags say.
#pragma once

#include <immintrin.h>

namespace zhuyi {
namespace {

#if defined(__AVX512BW__) && !defined(ZHUYI_256_BITS)
#define ZHUYI_512_BITS
#define WIDE(name) _mm512_##name
using Floats = __m512;
using Integers = __m512i;
constexpr int kLanes = 16, kRegisters = 32;
#else
#define WIDE(name) _mm256_##name
using Floats = __m256;
using Integers = __m256i;
constexpr int kLanes = 8, kRegisters = 16;
#endif

#if (defined(__AVX512VNNI__) && defined(ZHUYI_512_BITS)) || defined(__AVXVNNI__)
constexpr bool kSumsIn16Bits = false;
#else
constexpr bool kSumsIn16Bits = true;
#endif

inline void prefetch_line(const char* address) { _mm_prefetch(address, _MM_HINT_T0); }

template <class Register>
inline Register read(const void* p) {
    Register value;
    memcpy(&value, p, sizeof value);
    return value;
}
template <class Register>
inline void write(void* p, Register value) {
    memcpy(p, &value, sizeof value);
}

struct Vec {
    Floats v;
};
inline Vec splat(float x) { return {WIDE(set1_ps)(x)}; }
inline Vec load(const float* p) { return {WIDE(loadu_ps)(p)}; }
inline void store(float* p, Vec a) { WIDE(storeu_ps)(p, a.v); }
inline Vec operator+(Vec a, Vec b) { return {WIDE(add_ps)(a.v, b.v)}; }
inline Vec operator-(Vec a, Vec b) { return {WIDE(sub_ps)(a.v, b.v)}; }
inline Vec operator*(Vec a, Vec b) { return {WIDE(mul_ps)(a.v, b.v)}; }
inline Vec operator/(Vec a, Vec b) { return {WIDE(div_ps)(a.v, b.v)}; }
inline Vec mul_add(Vec a, Vec b, Vec c) { return {WIDE(fmadd_ps)(a.v, b.v, c.v)}; }
inline Vec max(Vec a, Vec b) { return {WIDE(max_ps)(a.v, b.v)}; }
inline Vec min(Vec a, Vec b) { return {WIDE(min_ps)(a.v, b.v)}; }

// What the two widths spell differently. `fold` combines the 128-bit parts of a vector.
#ifdef ZHUYI_512_BITS
inline Integers load_integers(const void* p) { return _mm512_loadu_si512(p); }
inline void store_integers(void* p, Integers a) { _mm512_storeu_si512(p, a); }
inline Vec load(const int8_t* p) {
    return {_mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(read<__m128i>(p)))};
}
inline void store(int8_t* p, Vec a) { write(p, _mm512_cvtsepi32_epi8(_mm512_cvtps_epi32(a.v))); }
inline void store(uint8_t* p, Vec a) {  // rounded, and clamped to 0..255
    write(p, _mm512_cvtusepi32_epi8(_mm512_cvtps_epi32(max(a, splat(0)).v)));
}
inline Vec low_bits_to_exponent(Vec a) {
    return {_mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(a.v), 23))};
}
inline unsigned lanes_at_least(Vec a, Vec bar) {
    return _mm512_cmp_ps_mask(a.v, bar.v, _CMP_GE_OQ);
}
template <class Combine>
inline Vec fold(Vec a, Combine combine) {
    a = combine(a, Vec{_mm512_shuffle_f32x4(a.v, a.v, 0x4E)});
    return combine(a, Vec{_mm512_shuffle_f32x4(a.v, a.v, 0xB1)});
}
#else
inline Integers load_integers(const void* p) {
    return _mm256_loadu_si256(static_cast<const __m256i*>(p));
}
inline void store_integers(void* p, Integers a) {
    _mm256_storeu_si256(static_cast<__m256i*>(p), a);
}
inline Vec load(const int8_t* p) {
    return {_mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(read<int64_t>(p))))};
}
inline __m128i to_words(Vec a) {
    const __m256i whole = _mm256_cvtps_epi32(a.v);
    return _mm_packs_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1));
}
inline void store(int8_t* p, Vec a) {
    write(p, _mm_cvtsi128_si64(_mm_packs_epi16(to_words(a), to_words(a))));
}
inline void store(uint8_t* p, Vec a) {
    write(p, _mm_cvtsi128_si64(_mm_packus_epi16(to_words(a), to_words(a))));
}
inline Vec low_bits_to_exponent(Vec a) {
    return {_mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(a.v), 23))};
}
inline unsigned lanes_at_least(Vec a, Vec bar) {
    return _mm256_movemask_ps(_mm256_cmp_ps(a.v, bar.v, _CMP_GE_OQ));
}
template <class Combine>
inline Vec fold(Vec a, Combine combine) {
    return combine(a, Vec{_mm256_permute2f128_ps(a.v, a.v, 1)});
}
#endif

inline Vec load(const int32_t* p) { return {WIDE(cvtepi32_ps)(load_integers(p))}; }

template <class Combine>
inline float reduce(Vec a, Combine combine) {
    a = fold(a, combine);
    a = combine(a, Vec{WIDE(permute_ps)(a.v, 0x4E)});
    return WIDE(cvtss_f32)(combine(a, Vec{WIDE(permute_ps)(a.v, 0xB1)}).v);
}
inline void store_sums(float* p, const Vec (&a)[4]) {  // p[i] is the sum of a[i]
    auto pair = [](Vec x, Vec y) {
        return Vec{WIDE(shuffle_ps)(x.v, y.v, 0x88)} + Vec{WIDE(shuffle_ps)(x.v, y.v, 0xDD)};
    };
    const Vec sums =
        fold(pair(pair(a[0], a[1]), pair(a[2], a[3])), [](Vec x, Vec y) { return x + y; });
    write(p, read<__m128>(&sums));
}

// sum + the products of kCount vectors of unsigned and signed bytes, four to a lane.
template <int kCount>
inline Integers dot(Integers sum, const Integers* x, const Integers* w) {
#if defined(__AVX512VNNI__) && defined(ZHUYI_512_BITS)
    // GCC copies the sum before and after each of these, if it is written as an intrinsic.
    for (int i = 0; i < kCount; ++i) asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(x[i]), "v"(w[i]));
    return sum;
#elif defined(__AVXVNNI__)
    for (int i = 0; i < kCount; ++i) sum = _mm256_dpbusd_avx_epi32(sum, x[i], w[i]);
    return sum;
#else
    // Up to eight products meet in each 16-bit lane before it is widened, which saves three of
    // every eight multiplications. The weights were scaled so that the sum can't overflow.
    Integers words = WIDE(maddubs_epi16)(x[0], w[0]);
    for (int i = 1; i < kCount; ++i)
        words = WIDE(add_epi16)(words, WIDE(maddubs_epi16)(x[i], w[i]));
    return WIDE(add_epi32)(sum, WIDE(madd_epi16)(words, WIDE(set1_epi16)(1)));
#endif
}

struct Bytes {
    Integers fours[4];
    explicit Bytes(const uint8_t* p) {
        for (int i = 0; i < 4; ++i) fours[i] = WIDE(set1_epi32)(read<int32_t>(p + 4 * i));
    }
};
struct Weights {
    Integers fours[4];
    void load(const int8_t* p) {
        for (int i = 0; i < 4; ++i) fours[i] = load_integers(p + 64 * i);
    }
};
struct Sums {
    Integers v;
    static Sums at(const int32_t* p) { return {load_integers(p)}; }
};
inline void store(int32_t* p, Sums a) { store_integers(p, a.v); }
inline Sums add_products(Sums sums, const Bytes& x, const Weights& w) {
    return {dot<4>(sums.v, x.fours, w.fours)};
}

inline void dot_four_rows(const uint8_t* x, const int8_t* const (&rows)[4], int count,
                          Vec (&dots)[4]) {
    Integers sums[4] = {};
    for (int i = 0; i < count; i += 4 * kLanes) {
        const Integers inputs = load_integers(x + i);
        for (int j = 0; j < 4; ++j) {
            const Integers w = load_integers(rows[j] + i);
            sums[j] = dot<1>(sums[j], &inputs, &w);
        }
    }
    for (int j = 0; j < 4; ++j) dots[j] = {WIDE(cvtepi32_ps)(sums[j])};
}

inline void add_four_rows(int32_t* sums, const uint8_t* x, const int8_t* const (&rows)[4], int at) {
    const Integers inputs = WIDE(set1_epi32)(read<int32_t>(x));
    const Integers a = load_integers(rows[0] + at), b = load_integers(rows[1] + at);
    const Integers c = load_integers(rows[2] + at), d = load_integers(rows[3] + at);
    const Integers ab[] = {WIDE(unpacklo_epi8)(a, b), WIDE(unpackhi_epi8)(a, b)};
    const Integers cd[] = {WIDE(unpacklo_epi8)(c, d), WIDE(unpackhi_epi8)(c, d)};
    for (int i = 0; i < 4; ++i, sums += kLanes) {
        const Integers w = i % 2 ? WIDE(unpackhi_epi16)(ab[i / 2], cd[i / 2])
                                 : WIDE(unpacklo_epi16)(ab[i / 2], cd[i / 2]);
        store_integers(sums, dot<1>(load_integers(sums), &inputs, &w));
    }
}
inline void put_in_order(int32_t* sums) {  // unpacking stays within each 128 bits
    __m128i fours[kLanes];
    memcpy(fours, sums, sizeof fours);
    for (int i = 0; i < kLanes; ++i) write(sums + 4 * i, fours[i % 4 * (kLanes / 4) + i / 4]);
}

#undef WIDE

}  // namespace
}  // namespace zhuyi
