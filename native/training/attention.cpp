// Attention and its gradients in float32, for sentences so short that library calls cost more
// than their arithmetic.
#include "vectors.h"

namespace zhuyi {
namespace {

template <int kVectors>
void multiply_columns(Factor a, Factor b, Result out, ptrdiff_t column) {
    for (ptrdiff_t first = 0; first < a.rows; first += 4) {
        ptrdiff_t rows[4];  // the last row stands in for those past the end
        for (int i = 0; i < 4; ++i) rows[i] = least(first + i, a.rows - 1);
        Vec sums[4][kVectors] = {};
        for (ptrdiff_t k = 0; k < a.columns; ++k)
            for (int i = 0; i < 4; ++i) {
                const Vec x = splat(a.data[rows[i] * a.row_stride + k * a.column_stride]);
                for (int j = 0; j < kVectors; ++j)
                    sums[i][j] =
                        mul_add(x, load(b.data + k * b.row_stride + column + 8 * j), sums[i][j]);
            }
        for (int i = 0; i < 4; ++i)
            for (int j = 0; j < kVectors; ++j)
                store(out.data + rows[i] * out.row_stride + column + 8 * j, sums[i][j]);
    }
}

// out = a b, where the rows of b are contiguous and a multiple of 8 wide.
void multiply(Factor a, Factor b, Result out) {
    ptrdiff_t column = 0;
    for (; column + 16 <= b.columns; column += 16) multiply_columns<2>(a, b, out, column);
    if (column < b.columns) multiply_columns<1>(a, b, out, column);
}

// A transposed copy, widened to a multiple of 8 by repeating the last column.
Factor copy_transposed(Factor m, float* out) {
    const ptrdiff_t width = round_up(m.rows, 8);
    for (ptrdiff_t row = 0; row < width; row += 8)
        for (ptrdiff_t column = 0; column < m.columns; column += 8) {
            Vec block[8];
            for (int i = 0; i < 8; ++i)
                block[i] = load(m.data + least(row + i, m.rows - 1) * m.row_stride + column);
            transpose(block);
            for (int i = 0; i < 8; ++i) store(out + (column + i) * width + row, block[i]);
        }
    return {out, m.columns, width, width, 1};
}

// In place, over the keys whose `open` is 1. The others, and a row with none, become zeros.
void softmax(float* row, const float* open, ptrdiff_t width, float scale) {
    Vec top = splat(-INFINITY), total = splat(0);
    for (ptrdiff_t at = 0; at < width; at += 8) {
        Vec x = mul_add(load(open + at) - splat(1), splat(1e30f), load(row + at) * splat(scale));
        store(row + at, x);
        top = max(top, x);
    }
    top = splat(max_of(top));
    for (ptrdiff_t at = 0; at < width; at += 8) {
        Vec x = load(row + at) - top;
        x = mul_add(exp(x), load(open + at), x * splat(0));  // `exp` would hide a NaN
        store(row + at, x);
        total = total + x;
    }
    const float sum = sum_of(total);
    const Vec share = splat(sum == 0 ? 0 : 1 / sum);
    for (ptrdiff_t at = 0; at < width; at += 8) store(row + at, load(row + at) * share);
}

}  // namespace

size_t attention_scratch(const Head& head) {
    return round_up(head.k.rows, 8) * (head.q.rows + head.k.columns + head.v.columns);
}

void attend(const Head& head, Strided<const bool> visible, Result out, float* scratch) {
    const ptrdiff_t queries = head.q.rows, keys = head.k.rows, width = round_up(keys, 8);
    multiply(head.q, copy_transposed(head.k, scratch), {head.weights, queries, width, width, 1});
    float* open = scratch;
    for (ptrdiff_t key = keys; key < width; ++key) open[key] = 0;
    for (ptrdiff_t query = 0; query < queries; ++query) {
        if (query == 0 || visible.row_stride)
            for (ptrdiff_t key = 0; key < keys; ++key)
                open[key] = visible.data[query * visible.row_stride + key * visible.column_stride];
        softmax(head.weights + query * width, open, width, head.scale);
    }
    multiply({head.weights, queries, keys, width, 1}, head.v, out);
}

void attend_backward(const Head& head, Factor d_out, Result d_q, Result d_k, Result d_v,
                     float* scratch) {
    const ptrdiff_t queries = head.q.rows, keys = head.k.rows, width = round_up(keys, 8);
    multiply(d_out, copy_transposed(head.v, scratch + queries * width),
             {scratch, queries, width, width, 1});
    // From the weights' gradient to the scores': w * (d_w - the sum of w * d_w).
    for (ptrdiff_t query = 0; query < queries; ++query) {
        const float* weights = head.weights + query * width;
        float* row = scratch + query * width;
        Vec mean = splat(0);
        for (ptrdiff_t at = 0; at < width; at += 8)
            mean = mul_add(load(weights + at), load(row + at), mean);
        mean = splat(sum_of(mean));
        for (ptrdiff_t at = 0; at < width; at += 8)
            store(row + at, load(weights + at) * (load(row + at) - mean) * splat(head.scale));
    }
    const Factor d_scores{scratch, queries, keys, width, 1};
    multiply(d_scores, head.k, d_q);
    multiply(transposed(d_scores), head.q, d_k);
    multiply(transposed({head.weights, queries, keys, width, 1}), d_out, d_v);
}

}  // namespace zhuyi
