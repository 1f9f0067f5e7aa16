// A float matmul on Intel's matrix unit (AMX): the factors are rounded to bfloat16, and their
// products are summed in float32.
#include "vectors.h"

namespace zhuyi {
namespace {

constexpr ptrdiff_t kSide = 16;            // a tile is 16 x 16 words; a word is a float or a pair
constexpr ptrdiff_t kTile = kSide * kSide;
constexpr ptrdiff_t kRowBytes = 64;
constexpr ptrdiff_t kStepsPerBlock = 16;   // keeps 32 rows of a in the first-level cache
constexpr ptrdiff_t kTilesPerBlock = 512;  // keeps a block of b in the second

alignas(64) constexpr struct {
    uint8_t palette = 1, reserved[15] = {};
    uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
    uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
} kEightWholeTiles;

// A factor's lines (rows of a, columns of b) in tiles of 16 lines and one step of 32 values.
struct Packed {
    ptrdiff_t lines, steps;
    float* words;

    Packed(Factor m, float* scratch)
        : lines(round_up(m.rows, 2 * kSide)), steps(round_up(m.columns, 32) / 32), words(scratch) {}
    ptrdiff_t size() const { return lines * steps * kSide; }
    float* at(ptrdiff_t line, ptrdiff_t step) const {
        return words + (line / kSide * steps + step) * kTile;
    }
};

__mmask16 lanes_within(ptrdiff_t at, ptrdiff_t size) {
    return at + kSide <= size ? 0xFFFF : at < size ? (1u << (size - at)) - 1 : 0;
}

// 16 values of a row from `column` on, with zeros outside the matrix.
__m512 load_padded(Factor m, ptrdiff_t row, ptrdiff_t column) {
    return _mm512_maskz_loadu_ps(row < m.rows ? lanes_within(column, m.columns) : 0,
                                 m.data + row * m.row_stride + column);
}

// Four perfect shuffles of the rows transpose a tile.
inline void store_tile(float* out, __m512i (&rows)[kSide], bool transpose) {
    const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
    if (transpose)
#pragma GCC unroll 4
        for (int round = 0; round < 4; ++round) {
            __m512i next[kSide];
            for (int i = 0; i < 8; ++i) {
                next[2 * i] = _mm512_permutex2var_epi32(rows[i], low, rows[i + 8]);
                next[2 * i + 1] = _mm512_permutex2var_epi32(rows[i], high, rows[i + 8]);
            }
            for (int i = 0; i < kSide; ++i) rows[i] = next[i];
        }
    for (int i = 0; i < kSide; ++i) _mm512_store_si512(out + i * kSide, rows[i]);
}

// The unit wants a tile of a as (lines, pairs), and a tile of b as (pairs, lines).
template <bool kPairsFirst>
void pack(Factor m, const Packed& out) {
    __m512i rows[kSide];
    if (m.column_stride == 1) {
        for (ptrdiff_t line = 0; line < out.lines; line += kSide)
            for (ptrdiff_t step = 0; step < out.steps; ++step) {
                for (int i = 0; i < kSide; ++i)
                    rows[i] = __m512i(_mm512_cvtne2ps_pbh(load_padded(m, line + i, 32 * step + 16),
                                                          load_padded(m, line + i, 32 * step)));
                store_tile(out.at(line, step), rows, kPairsFirst);
            }
        return;
    }
    alignas(64) static constexpr uint16_t kZip[32] = {0,  16, 1,  17, 2,  18, 3,  19, 4,  20, 5,
                                                      21, 6,  22, 7,  23, 8,  24, 9,  25, 10, 26,
                                                      11, 27, 12, 28, 13, 29, 14, 30, 15, 31};
    const Factor by_depth = transposed(m);
    for (ptrdiff_t step = 0; step < out.steps; ++step)
        for (ptrdiff_t line = 0; line < out.lines; line += kSide) {
            for (int i = 0; i < kSide; ++i) {
                const ptrdiff_t k = 32 * step + 2 * i;
                const __m512bh halves = _mm512_cvtne2ps_pbh(load_padded(by_depth, k + 1, line),
                                                            load_padded(by_depth, k, line));
                rows[i] = _mm512_permutexvar_epi16(_mm512_load_si512(kZip), __m512i(halves));
            }
            store_tile(out.at(line, step), rows, !kPairsFirst);
        }
}

using TileSums = float[2 * kSide][2 * kSide];

// Tiles 0 to 3 hold the sums, 4 and 5 hold 32 rows of a, and 6 and 7 hold 32 columns of b.
inline void multiply(const float* top, const float* bottom, const float* left, const float* right,
                     ptrdiff_t steps, TileSums& sums) {
    _tile_zero(0);
    _tile_zero(1);
    _tile_zero(2);
    _tile_zero(3);
    for (ptrdiff_t at = 0; at < steps * kTile; at += kTile) {
        _tile_loadd(4, top + at, kRowBytes);
        _tile_stream_loadd(6, left + at, kRowBytes);
        _tile_dpbf16ps(0, 4, 6);
        _tile_stream_loadd(7, right + at, kRowBytes);
        _tile_dpbf16ps(1, 4, 7);
        _tile_loadd(5, bottom + at, kRowBytes);
        _tile_dpbf16ps(2, 5, 6);
        _tile_dpbf16ps(3, 5, 7);
    }
    _tile_stored(0, &sums[0][0], sizeof sums[0]);
    _tile_stored(1, &sums[0][kSide], sizeof sums[0]);
    _tile_stored(2, &sums[kSide][0], sizeof sums[0]);
    _tile_stored(3, &sums[kSide][kSide], sizeof sums[0]);
}

void put(const TileSums& sums, const float* bias, bool add, Result out, ptrdiff_t row,
         ptrdiff_t column) {
    const __mmask16 lanes[2] = {lanes_within(column, out.columns),
                                lanes_within(column + kSide, out.columns)};
    __m512 offsets[2] = {};
    if (bias)
        for (int j = 0; j < 2; ++j)
            offsets[j] = _mm512_maskz_loadu_ps(lanes[j], bias + column + j * kSide);
    for (ptrdiff_t i = 0; i < least(2 * kSide, out.rows - row); ++i)
        for (int j = 0; j < 2; ++j) {
            float* place = out.data + (row + i) * out.row_stride + column + j * kSide;
            __m512 x = _mm512_add_ps(_mm512_load_ps(sums[i] + j * kSide), offsets[j]);
            if (add) x = _mm512_add_ps(x, _mm512_maskz_loadu_ps(lanes[j], place));
            _mm512_mask_storeu_ps(place, lanes[j], x);
        }
}

}  // namespace

void matmul_amx(Factor a, Factor b, const float* bias, bool add, Result out, float* scratch) {
    const Packed rows(a, scratch), columns(transposed(b), scratch + rows.size());
    pack<false>(a, rows);
    pack<true>(transposed(b), columns);
    asm volatile("" ::: "memory");  // GCC's tile loads don't declare that they read memory
    _tile_loadconfig(&kEightWholeTiles);
    for (ptrdiff_t step = 0; step < rows.steps; step += kStepsPerBlock, add = true, bias = nullptr) {
        const ptrdiff_t steps = least(kStepsPerBlock, rows.steps - step);
        const ptrdiff_t width = round_up(kTilesPerBlock / steps * kSide, 2 * kSide);
        for (ptrdiff_t first = 0; first < out.columns; first += width)
            for (ptrdiff_t row = 0; row < out.rows; row += 2 * kSide)
                for (ptrdiff_t column = first; column < least(first + width, out.columns);
                     column += 2 * kSide) {
                    alignas(64) TileSums sums;
                    multiply(rows.at(row, step), rows.at(row + kSide, step),
                             columns.at(column, step), columns.at(column + kSide, step), steps,
                             sums);
                    put(sums, bias, add, out, row, column);
                }
    }
    _tile_release();
}

}  // namespace zhuyi
