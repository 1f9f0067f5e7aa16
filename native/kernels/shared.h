// The kernels that are the same on every instruction set. A file that includes this defines
// `accumulate`, and gets a full table from `make_kernels`.
#pragma once

#include "kernels.h"
#include "simd.h"

namespace zhuyi {
namespace {

// sums[row][16] = the products of one panel with `rows` rows of bytes, in exact integers.
void accumulate(const uint8_t* bytes, const int8_t* panel, int inputs, int rows, int32_t* sums);

constexpr int kRoundBytes = kDepth * kPanel;

inline void prefetch_round(const int8_t* panel) {
    for (int line = 0; line < kRoundBytes; line += 64) prefetch(panel, 8 * kRoundBytes + line);
}

void quantise(const float* x, int width, Input& input, int row) {
    Vec lows = load(x), highs = lows;
    for (int i = 0; i < width; i += 16) {
        Vec a = load(x + i), b = load(x + i + 8);
        lows = min(lows, min(a, b)), highs = max(highs, max(a, b));
    }
    const float low = min_of(lows), range = max_of(highs) - low;
    input.low[row] = low, input.step[row] = range / 255;
    const Vec shift = splat(low), scale = splat(range > 1e-30f ? 255 / range : 0);
    const size_t rows = input.rows;
    uint8_t* bytes = input.bytes + row * kDepth;
    for (int i = 0; i < width; i += kDepth)
        store_bytes(bytes + i * rows, (load(x + i) - shift) * scale,
                    (load(x + i + 8) - shift) * scale);
}

inline Vec times_sigmoid(Vec x, Vec z) {
    return x / (splat(1) + exp(min(splat(0) - z, splat(80))));
}

inline Vec gelu(Vec x) {  // the normal tail by Abramowitz and Stegun's formula 7.1.26
    Vec size = max(x, splat(0) - x), t = splat(1) / mul_add(size, splat(0.23164189f), splat(1));
    Vec series = mul_add(t, splat(1.061405429f), splat(-1.453152027f));
    series = mul_add(mul_add(series, t, splat(1.421413741f)), t, splat(-0.284496736f));
    series = mul_add(series, t, splat(0.254829592f)) * t;
    return max(x, splat(0)) - splat(0.5f) * size * series * exp(splat(-0.5f) * x * x);
}

template <Epilogue epilogue>
inline void put(float* out, Vec y) {
    if constexpr (epilogue == Epilogue::add) y = y + load(out);
    if constexpr (epilogue == Epilogue::multiply) y = y * load(out);
    if constexpr (epilogue == Epilogue::relu) y = max(y, splat(0));
    if constexpr (epilogue == Epilogue::gelu) y = gelu(y);
    if constexpr (epilogue == Epilogue::swish) y = times_sigmoid(y, y);
    if constexpr (epilogue == Epilogue::gelu_tanh)
        y = times_sigmoid(y, y * mul_add(y * y, splat(0.0713548163f), splat(1.5957691216f)));
    store(out, y);
}

template <Epilogue epilogue>
void int8_panel(const Input& input, const Matrix& matrix, int column, float* out, size_t stride) {
    alignas(64) int32_t sums[kBlockRows * kPanel];
    const int rows = input.rows;
    accumulate(input.bytes, matrix.integers + size_t(column) * matrix.inputs, matrix.inputs, rows,
               sums);
    Vec scale[2], total[2], bias[2];
    for (int h = 0; h < 2; ++h) {
        scale[h] = load(matrix.scales + column + 8 * h);
        total[h] = load(matrix.sums + column + 8 * h);
        bias[h] = load(matrix.bias + column + 8 * h);
    }
    for (int row = 0; row < rows; ++row, out += stride) {
        const Vec step = splat(input.step[row]), low = splat(input.low[row]);
        for (int h = 0; h < 2; ++h)
            put<epilogue>(out + 8 * h, mul_add(load(sums + row * kPanel + 8 * h) * step, scale[h],
                                             mul_add(low, total[h], bias[h])));
    }
}

template <Epilogue epilogue, int kRows>
void float_panel(const Input& input, int row, const Matrix& matrix, int column, float* out,
                 size_t stride) {
    for (; row + kRows <= input.rows; row += kRows) {
        const float* x = input.floats + row * input.stride;
        const float* w = matrix.floats + size_t(column) * matrix.inputs;
        Vec left[kRows], right[kRows];
        for (int r = 0; r < kRows; ++r)
            left[r] = load(matrix.bias + column), right[r] = load(matrix.bias + column + 8);
        for (int i = 0; i < matrix.inputs; ++i, w += kPanel) {
            prefetch(w, 2048);
            for (int r = 0; r < kRows; ++r) {
                const Vec value = splat(x[r * input.stride + i]);
                left[r] = mul_add(value, load(w), left[r]);
                right[r] = mul_add(value, load(w + 8), right[r]);
            }
        }
        for (int r = 0; r < kRows; ++r) {
            put<epilogue>(out + (row + r) * stride, left[r]);
            put<epilogue>(out + (row + r) * stride + 8, right[r]);
        }
    }
    if constexpr (kRows > 1)
        float_panel<epilogue, kRows - 1>(input, row, matrix, column, out, stride);
}

template <Epilogue epilogue>
void panels(const Input& input, const Matrix& matrix, int first, int last, float* out,
            size_t stride) {
    for (int panel = first; panel < last; ++panel, out += kPanel)
        if (matrix.integers)
            int8_panel<epilogue>(input, matrix, panel * kPanel, out, stride);
        else
            float_panel<epilogue, 5>(input, 0, matrix, panel * kPanel, out, stride);
}

void matmul(const Input& input, const Matrix& matrix, int first, int last, Epilogue epilogue,
             float* out, size_t stride) {
    constexpr decltype(&panels<Epilogue::store>) by_epilogue[] = {
        panels<Epilogue::store>, panels<Epilogue::add>,  panels<Epilogue::multiply>,
        panels<Epilogue::relu>,  panels<Epilogue::gelu>, panels<Epilogue::gelu_tanh>,
        panels<Epilogue::swish>};
    by_epilogue[int(epilogue)](input, matrix, first, last, out, stride);
}

void normalise(const float* x, const Norm& norm, float* out) {
    const int width = padded(norm.width);
    Vec total = splat(0), squares = splat(0);
    if (norm.bias)
        for (int i = 0; i < width; i += 16) total = total + (load(x + i) + load(x + i + 8));
    const float mean = sum_of(total) / norm.width;
    for (int i = 0; i < width; i += 16) {
        Vec a = load(x + i) - splat(mean), b = load(x + i + 8) - splat(mean);
        squares = squares + mul_add(a, a, b * b);
    }
    const float from_padding = (width - norm.width) * mean * mean;
    const Vec scale =
        splat(1 / sqrtf((sum_of(squares) - from_padding) / norm.width + norm.epsilon));
    const float *gain = norm.gain, *bias = norm.bias;
    for (int i = 0; i < width; i += 8)
        store(out + i, mul_add((load(x + i) - splat(mean)) * scale, load(gain + i),
                               bias ? load(bias + i) : splat(0)));
}

void to_halves(const float* x, int width, uint16_t* out) {
    for (int i = 0; i < width; i += 8)
        store(out + i, min(max(load(x + i), splat(-kLargestHalf)), splat(kLargestHalf)));
}

inline float largest_of(const float* x, int width) {
    Vec largest = load(x);
    for (int i = 0; i < width; i += 16) largest = max(largest, max(load(x + i), load(x + i + 8)));
    return max_of(largest);
}

inline void softmax(float* scores, int count) {
    const int width = padded(count);
    for (int i = count; i < width; ++i) scores[i] = -INFINITY;
    const Vec largest = splat(largest_of(scores, width));
    Vec total = splat(0);
    for (int i = 0; i < count; i += 8) {
        Vec weights = exp(load(scores + i) - largest);
        store(scores + i, weights), total = total + weights;
    }
    const Vec scale = splat(1 / sum_of(total));
    for (int i = 0; i < count; i += 8) store(scores + i, load(scores + i) * scale);
}

// out[0 : 8 * kVecs] = the weighted sum of the values that start at `offset` in each slot.
template <class Stored, int kVecs>
inline void weigh(const Attention& a, const float* weights, size_t offset, float* out) {
    Vec sums[kVecs];
    for (Vec& sum : sums) sum = splat(0);
    for (int key = 0; key < a.count; ++key) {
        auto values = reinterpret_cast<const Stored*>(a.slots[key] + offset);
        for (int i = 0; i < kVecs; ++i)
            sums[i] = mul_add(splat(weights[key]), load(values + 8 * i), sums[i]);
    }
    for (int i = 0; i < kVecs; ++i) store(out + 8 * i, sums[i]);
}

template <class Stored>
void attend(const Attention& a) {
    const size_t stride = padded(a.count), key_bytes = sizeof(Stored) * a.heads * a.d_k;
    for (int first = 0; first < a.count; first += 8) {  // eight keys at a time; the last repeats
        const Stored* keys[8];
        for (int j = 0; j < 8; ++j)
            keys[j] = reinterpret_cast<const Stored*>(
                a.slots[first + j < a.count ? first + j : a.count - 1] + a.offset);
        for (int j = 0; j < 8; ++j)  // the values are needed next, and may be far away in memory
            for (size_t at = 0; at < sizeof(Stored) * a.heads * a.d_v; at += 64)
                prefetch(keys[j], key_bytes + at);
        for (int head = 0; head < a.heads; ++head) {
            Vec dots[8];
            for (Vec& dot : dots) dot = splat(0);
            for (int i = head * a.d_k; i < (head + 1) * a.d_k; i += 8) {
                const Vec query = load(a.query + i);
                for (int j = 0; j < 8; ++j) dots[j] = mul_add(query, load(keys[j] + i), dots[j]);
            }
            Vec scores = sum_each(dots);
            if (a.bias) scores = scores + load(a.bias + head * a.bias_stride + first);
            store(a.weights + head * stride + first, scores);
        }
    }
    for (int head = 0; head < a.heads; ++head) softmax(a.weights + head * stride, a.count);
    for (int head = 0; head < a.heads; ++head) {
        const float* weights = a.weights + head * stride;
        for (int i = head * a.d_v, end = i + a.d_v; i < end;) {
            const size_t offset = a.offset + key_bytes + i * sizeof(Stored);
            if (end - i >= 64)
                weigh<Stored, 8>(a, weights, offset, a.out + i), i += 64;
            else if (end - i >= 32)
                weigh<Stored, 4>(a, weights, offset, a.out + i), i += 32;
            else
                weigh<Stored, 2>(a, weights, offset, a.out + i), i += 16;
        }
    }
}

void exp_sum(const float* x, int width, float* largest, float* sum) {
    const Vec shift = splat(*largest = largest_of(x, width));
    Vec total = splat(0);
    for (int i = 0; i < width; i += 16)
        total = total + (exp(load(x + i) - shift) + exp(load(x + i + 8) - shift));
    *sum = sum_of(total);
}

int find(const float* x, int start, int width, float bar) {
    for (int first = start / 8 * 8; first < width; first += 8)
        if (any_at_least(load(x + first), splat(bar)))
            for (int i = first < start ? start : first; i < first + 8; ++i)
                if (x[i] >= bar) return i;
    return width;
}

constexpr Kernels make_kernels(const char* name) {
    return {name,          quantise,         matmul, normalise, to_halves,
            attend<float>, attend<uint16_t>, exp_sum, find};
}

}  // namespace
}  // namespace zhuyi
