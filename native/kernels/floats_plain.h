// Eight floats as plain loops, for any processor.
#pragma once

namespace zhuyi {
namespace {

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
inline Vec splat(float x) {
    return each([=](int) { return x; });
}
inline Vec load(const float* p) {
    return each([=](int i) { return p[i]; });
}
inline Vec load(const int32_t* p) {
    return each([=](int i) { return float(p[i]); });
}
inline Vec load(const int8_t* p) {
    return each([=](int i) { return float(p[i]); });
}
inline void store(float* p, Vec a) { memcpy(p, a.v, sizeof a.v); }
inline void store(int8_t* p, Vec a) {  // rounded, and clamped to -127..127
    for (int i = 0; i < 8; ++i)
        p[i] = int8_t(int(a.v[i] > -127 ? (a.v[i] < 127 ? a.v[i] : 127) + 128.5f : 1) - 128);
}
inline void store(uint8_t* p, Vec a) {  // rounded, and clamped to 0..255
    for (int i = 0; i < 8; ++i) p[i] = uint8_t(a.v[i] > 0 ? fminf(a.v[i], 255) + 0.5f : 0);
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
inline unsigned lanes_at_least(Vec a, Vec bar) {
    unsigned mask = 0;
    for (int i = 0; i < 8; ++i) mask |= unsigned(a.v[i] >= bar.v[i]) << i;
    return mask;
}
template <class Combine>
inline float reduce(Vec a, Combine combine) {
    for (int gap = 4; gap; gap /= 2) a = combine(a, each([&](int i) { return a.v[i ^ gap]; }));
    return a.v[0];
}
inline void store_sums(float* p, const Vec (&a)[4]) {
    for (int i = 0; i < 4; ++i) p[i] = reduce(a[i], [](Vec x, Vec y) { return x + y; });
}

}  // namespace
}  // namespace zhuyi
