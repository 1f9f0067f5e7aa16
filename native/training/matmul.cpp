// A float matmul through 16-bit integers, which x86-64 multiplies at twice the rate.
// It is compiled once for each instruction set, and each gives the same bits.
//
// Each line (a row of a, a column of b) is scaled to a Euclidean length of 32,000 and rounded.
// By Cauchy-Schwarz no dot product of two lines, nor any part of one, can then overflow 32 bits.
#include "vectors.h"

namespace zhuyi {
namespace {

#if defined(ZHUYI_AVX512_VNNI)
#define MATMUL matmul_avx512_vnni
constexpr ptrdiff_t kLines = 16;
#elif defined(ZHUYI_AVX512)
#define MATMUL matmul_avx512
constexpr ptrdiff_t kLines = 16;
#else
#define MATMUL matmul_avx2
constexpr ptrdiff_t kLines = 8;
#endif

constexpr float kLength = 32000;
constexpr ptrdiff_t kPairsPerBlock = 256;     // keeps 8 lines of a in the first-level cache
constexpr ptrdiff_t kWordsPerBlock = 32768;  // keeps a block of b in the second

// Panels of lines, each (pairs, kLines) words. A word is two neighbouring 16-bit values of a line.
struct Packed {
    ptrdiff_t lines, pairs;
    float *units, *words;  // a line's unit is what its integer 1 stands for

    Packed(Factor m, float* scratch)
        : lines(round_up(m.rows, 2 * kLines)),
          pairs(round_up(m.columns, 16) / 2),
          units(scratch),
          words(scratch + lines) {}
    ptrdiff_t size() const { return lines * (pairs + 1); }
    float* at(ptrdiff_t line, ptrdiff_t pair) const {
        return words + (line / kLines * pairs + pair) * kLines + line % kLines;
    }
};

// Returns the scale of 8 lines. A line that isn't finite gets such a unit, and passes it on.
Vec choose_units(Vec squares, float* units) {
    Vec unit = Vec{_mm256_sqrt_ps(squares.v)} * splat(1 / kLength);
    // Below this, squares underflow and the length is not to be trusted: the line counts as zeros.
    __m256 usable = _mm256_cmp_ps(squares.v, _mm256_set1_ps(1e-30f), _CMP_GE_OQ);
    store(units, unit);
    return {_mm256_and_ps((splat(1) / unit).v, usable)};
}

__m256i rounded(Vec x, Vec scale) { return _mm256_cvtps_epi32((x * scale).v); }

void pack_contiguous_lines(Factor m, const Packed& out) {
    for (ptrdiff_t first = 0; first < out.lines; first += 8) {
        const float* lines[8];  // the last line stands in for those past the end
        Vec values[8];
        for (int i = 0; i < 8; ++i) {
            lines[i] = m.data + least(first + i, m.rows - 1) * m.row_stride;
            values[i] = splat(0);
        }
        for (ptrdiff_t k = 0; k < m.columns; k += 8)
            for (int i = 0; i < 8; ++i) {
                Vec x = load_within(lines[i], k, m.columns);
                values[i] = mul_add(x, x, values[i]);
            }
        float scales[8];
        store(scales, choose_units(sum_each(values), out.units + first));
        for (ptrdiff_t k = 0; k < m.columns; k += 16) {
            for (int i = 0; i < 8; ++i)
                values[i].v = _mm256_castsi256_ps(_mm256_packs_epi32(
                    rounded(load_within(lines[i], k, m.columns), splat(scales[i])),
                    rounded(load_within(lines[i], k + 8, m.columns), splat(scales[i]))));
            transpose(values);
            constexpr int kPairInLane[8] = {0, 1, 4, 5, 2, 3, 6, 7};  // as `packs` leaves them
            for (int i = 0; i < 8; ++i) store(out.at(first, k / 2 + kPairInLane[i]), values[i]);
        }
    }
}

// Neighbouring lines are side by side in memory, so both passes go across a strip of them.
void pack_interleaved_lines(Factor m, const Packed& out) {
    constexpr ptrdiff_t kStrip = 256;
    for (ptrdiff_t first = 0; first < out.lines; first += kStrip) {
        const ptrdiff_t vectors = least(kStrip, out.lines - first) / 8;
        auto value = [&](ptrdiff_t k, ptrdiff_t vector) {
            if (k >= m.columns) return splat(0);
            return load_within(m.data + k * m.column_stride, first + 8 * vector, m.rows);
        };
        Vec scales[kStrip / 8] = {};
        for (ptrdiff_t k = 0; k < m.columns; k += 4)
            for (ptrdiff_t i = 0; i < vectors; ++i) {
                Vec squares = scales[i];
                for (int j = 0; j < 4; ++j) {
                    Vec x = value(k + j, i);
                    squares = mul_add(x, x, squares);
                }
                scales[i] = squares;
            }
        for (ptrdiff_t i = 0; i < vectors; ++i)
            scales[i] = choose_units(scales[i], out.units + first + 8 * i);
        for (ptrdiff_t pair = 0; pair < out.pairs; pair += 2)
            for (ptrdiff_t i = 0; i < vectors; ++i)
                for (ptrdiff_t p = pair; p < pair + 2; ++p) {
                    __m256i low = rounded(value(2 * p, i), scales[i]);
                    __m256i high = _mm256_slli_epi32(rounded(value(2 * p + 1, i), scales[i]), 16);
                    store(out.at(first + 8 * i, p),
                          {_mm256_castsi256_ps(_mm256_blend_epi16(low, high, 0xAA))});
                }
    }
}

void pack(Factor m, const Packed& out) {
    m.column_stride == 1 ? pack_contiguous_lines(m, out) : pack_interleaved_lines(m, out);
}

#if defined(ZHUYI_AVX512) || defined(ZHUYI_AVX512_VNNI)
// A tile is the dot products of 8 lines of a with 32 of b.
constexpr int kTileRows = 8;
using Words = __m512i;
inline Words load_words(const float* p) { return _mm512_loadu_si512(p); }
inline Words repeat_word(const float* p) { return _mm512_castps_si512(_mm512_set1_ps(*p)); }
inline void store_as_floats(float* p, Words x) { _mm512_storeu_ps(p, _mm512_cvtepi32_ps(x)); }
inline Words add_products(Words sums, Words a, Words b) {
#ifdef ZHUYI_AVX512_VNNI
    return _mm512_dpwssd_epi32(sums, a, b);
#else
    return _mm512_add_epi32(sums, _mm512_madd_epi16(a, b));
#endif
}
#else
// A tile is the dot products of 4 lines of a with 16 of b.
constexpr int kTileRows = 4;
using Words = __m256i;
inline Words load_words(const float* p) { return _mm256_castps_si256(load(p).v); }
inline Words repeat_word(const float* p) { return _mm256_castps_si256(_mm256_broadcast_ss(p)); }
inline void store_as_floats(float* p, Words x) { store(p, {_mm256_cvtepi32_ps(x)}); }
inline Words add_products(Words sums, Words a, Words b) {
    return _mm256_add_epi32(sums, _mm256_madd_epi16(a, b));
}
#endif

// Left to itself, GCC runs out of registers in the loop below, which then takes half as long again.
inline void keep_in_register([[maybe_unused]] Words& x) {
#ifdef __GNUC__
    asm volatile("" : "+v"(x));
#endif
}

inline void tile(const float* a, const float* left, const float* right, ptrdiff_t pairs,
                 float (&out)[kTileRows][2 * kLines]) {
    Words sums[kTileRows][2] = {};
#ifdef __GNUC__
#pragma GCC unroll 2
#endif
    for (ptrdiff_t at = 0; at < kLines * pairs; at += kLines) {
        Words b[2] = {load_words(left + at), load_words(right + at)};
        for (Words& half : b) keep_in_register(half);
        for (int i = 0; i < kTileRows; ++i) {
            Words pair = repeat_word(a + at + i);
            keep_in_register(pair);
            for (int j = 0; j < 2; ++j) {
                sums[i][j] = add_products(sums[i][j], pair, b[j]);
                keep_in_register(sums[i][j]);
            }
        }
    }
    for (int i = 0; i < kTileRows; ++i)
        for (int j = 0; j < 2; ++j) store_as_floats(out[i] + kLines * j, sums[i][j]);
}

// The tile's integer sums, scaled into `out` from its `row` and `column` on.
template <bool kWhole>
void put(const float (&sums)[kTileRows][2 * kLines], const float* row_units,
         const float* column_units, const float* bias, bool add, Result out, ptrdiff_t row,
         ptrdiff_t column) {
    const ptrdiff_t end = kWhole ? column + 2 * kLines : out.columns;
    for (ptrdiff_t j = 0; j < 2 * kLines; j += 8) {
        const ptrdiff_t at = column + j;
        const Vec unit = load(column_units + at);
        const Vec offset = bias ? load_within(bias, at, end) : splat(0);
        for (int i = 0; i < (kWhole ? kTileRows : least(kTileRows, out.rows - row)); ++i) {
            float* line = out.data + (row + i) * out.row_stride;
            Vec x = mul_add(load(sums[i] + j) * unit, splat(row_units[row + i]), offset);
            if (add) x = x + load_within(line, at, end);
            store_within(line, at, end, x);
        }
    }
}

// Whether b is a's transpose, in whole tiles. Then half of a b is the mirror of the other half.
bool is_gram(Factor a, Factor b) {
    return a.data == b.data && a.rows == b.columns && a.rows % 16 == 0 &&
           a.row_stride == b.column_stride && a.column_stride == b.row_stride;
}

void mirror_lower_half(Result m) {
    for (ptrdiff_t row = 16; row < m.rows; row += 8)
        for (ptrdiff_t column = 0; column < row / 16 * 16; column += 8) {
            Vec block[8];
            for (int i = 0; i < 8; ++i) block[i] = load(m.data + (row + i) * m.row_stride + column);
            transpose(block);
            for (int i = 0; i < 8; ++i) store(m.data + (column + i) * m.row_stride + row, block[i]);
        }
}

}  // namespace

void MATMUL(Factor a, Factor b, const float* bias, bool add, Result out, float* scratch) {
    const bool symmetric = !bias && !add && is_gram(a, b);
    const Packed rows(a, scratch), columns(transposed(b), scratch + (symmetric ? 0 : rows.size()));
    pack(a, rows);
    if (!symmetric) pack(transposed(b), columns);
    for (ptrdiff_t pair = 0; pair < rows.pairs; pair += kPairsPerBlock, add = true, bias = nullptr) {
        const ptrdiff_t pairs = least(kPairsPerBlock, rows.pairs - pair);
        const ptrdiff_t width = round_up(kWordsPerBlock / pairs, 2 * kLines);
        for (ptrdiff_t first = 0; first < out.columns; first += width)
            for (ptrdiff_t row = 0; row < out.rows; row += kTileRows)
                for (ptrdiff_t column = first;
                     column < least(first + width, symmetric ? row + 1 : out.columns);
                     column += 2 * kLines) {
                    float sums[kTileRows][2 * kLines];
                    tile(rows.at(row, pair), columns.at(column, pair),
                         columns.at(column + kLines, pair), pairs, sums);
                    const bool whole =
                        row + kTileRows <= out.rows && column + 2 * kLines <= out.columns;
                    (whole ? put<true> : put<false>)(sums, rows.units, columns.units, bias, add,
                                                     out, row, column);
                }
    }
    if (symmetric) mirror_lower_half(out);
}

}  // namespace zhuyi
