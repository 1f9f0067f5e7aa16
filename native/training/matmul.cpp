// A float matmul through 16-bit integers, which AVX2 multiplies at twice the rate.
//
// Each line (a row of a, a column of b) is scaled to a Euclidean length of 32,000 and rounded.
// By Cauchy-Schwarz no dot product of two lines, nor any part of one, can then overflow 32 bits.
#include "vectors.h"

namespace zhuyi {
namespace {

constexpr float kLength = 32000;
constexpr ptrdiff_t kPairsABlock = 256;     // keeps 8 lines of a in the first-level cache
constexpr ptrdiff_t kWordsABlock = 32768;  // keeps a block of b in the second

// Panels of 8 lines, each (pairs, 8) words. A word is two neighbouring 16-bit values of a line.
struct Packed {
    ptrdiff_t lines, pairs;
    float *units, *words;  // a line's unit is what its integer 1 stands for

    Packed(Factor m, float* scratch)
        : lines(round_up(m.rows, 16)),
          pairs(round_up(m.columns, 16) / 2),
          units(scratch),
          words(scratch + lines) {}
    ptrdiff_t size() const { return lines * (pairs + 1); }
    float* at(ptrdiff_t line, ptrdiff_t pair) const { return words + line * pairs + pair * 8; }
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

// Left to itself, GCC runs out of registers in the loop below, which then takes half as long again.
inline void keep_in_register([[maybe_unused]] __m256i& x) {
#ifdef __GNUC__
    asm volatile("" : "+x"(x));
#endif
}

// The dot products of 4 lines of a with 16 of b.
inline void tile(const float* a, const float* left, const float* right, ptrdiff_t pairs,
                 Vec (&out)[4][2]) {
    auto words = [](Vec x) { return _mm256_castps_si256(x.v); };
    __m256i sums[4][2] = {};
#ifdef __GNUC__
#pragma GCC unroll 2
#endif
    for (ptrdiff_t at = 0; at < 8 * pairs; at += 8) {
        __m256i b[2] = {words(load(left + at)), words(load(right + at))};
        for (__m256i& half : b) keep_in_register(half);
        for (int i = 0; i < 4; ++i) {
            const __m256i pair = words({_mm256_broadcast_ss(a + at + i)});
            for (int j = 0; j < 2; ++j) {
                sums[i][j] = _mm256_add_epi32(sums[i][j], _mm256_madd_epi16(pair, b[j]));
                keep_in_register(sums[i][j]);
            }
        }
    }
    for (int i = 0; i < 4; ++i)
        for (int j = 0; j < 2; ++j) out[i][j].v = _mm256_cvtepi32_ps(sums[i][j]);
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

size_t matmul_scratch(Factor a, Factor b) {
    return (round_up(a.rows, 16) + round_up(b.columns, 16)) * (round_up(a.columns, 16) / 2 + 1);
}

void matmul(Factor a, Factor b, const float* bias, bool add, Result out, float* scratch) {
    const bool symmetric = !bias && !add && is_gram(a, b);
    const Packed rows(a, scratch), columns(transposed(b), scratch + (symmetric ? 0 : rows.size()));
    pack(a, rows);
    if (!symmetric) pack(transposed(b), columns);
    for (ptrdiff_t pair = 0; pair < rows.pairs; pair += kPairsABlock, add = true, bias = nullptr) {
        const ptrdiff_t pairs = least(kPairsABlock, rows.pairs - pair);
        const ptrdiff_t width = round_up(kWordsABlock / pairs, 16);
        for (ptrdiff_t first = 0; first < out.columns; first += width)
            for (ptrdiff_t row = 0; row < out.rows; row += 4)
                for (ptrdiff_t column = first;
                     column < least(first + width, symmetric ? row + 1 : out.columns);
                     column += 16) {
                    Vec sums[4][2];
                    tile(rows.at(row / 8 * 8, pair) + row % 8, columns.at(column, pair),
                         columns.at(column + 8, pair), pairs, sums);
                    for (int j = 0; j < 2; ++j) {
                        const ptrdiff_t at = column + 8 * j;
                        const Vec unit = load(columns.units + at);
                        const Vec offset = bias ? load_within(bias, at, out.columns) : splat(0);
                        for (int i = 0; i < least(4, out.rows - row); ++i) {
                            float* line = out.data + (row + i) * out.row_stride;
                            Vec x = mul_add(sums[i][j] * unit, splat(rows.units[row + i]), offset);
                            if (add) x = x + load_within(line, at, out.columns);
                            store_within(line, at, out.columns, x);
                        }
                    }
                }
    }
    if (symmetric) mirror_lower_half(out);
}

}  // namespace zhuyi
