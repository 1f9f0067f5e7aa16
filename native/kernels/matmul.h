// The matrix products: dense or with listed outputs in int8 and float32, and sparse in int8.
#pragma once

#include "kernels.h"
#include "rows.h"

namespace zhuyi {
namespace {

constexpr int kRoundBytes = kDepth * kPanel;
constexpr int kTileRows = 8;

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

// Turns the integer sums of kLanes outputs into floats.
struct Scaling {
    Vec scale, total, bias;
    void load_for(const Matrix& matrix, int column) {
        scale = load(matrix.scales + column), total = load(matrix.sums + column);
        bias = load(matrix.bias + column);
    }
    template <class Sum>
    Vec operator()(const Sum* sums, Vec low, Vec step) const {
        return mul_add(load(sums) * step, scale, mul_add(low, total, bias));
    }
};

// A round's weights stay in registers while the rows stream past; the sums stay in the L1 cache.
template <int kVectors, bool kFirst>
inline void int8_round(const uint8_t* bytes, int rows, const int8_t* weights, size_t inputs,
                       size_t ahead, int32_t* sums) {
    Weights w[kVectors];
    for (int v = 0; v < kVectors; ++v)
        w[v].load(weights + v * kLanes / kPanel * kPanel * inputs + v * kLanes % kPanel * 4);
    for (int panel = 0; panel < kVectors * kLanes / kPanel; ++panel)
        for (int line = 0; line < kRoundBytes; line += 64)
            prefetch(weights, panel * kPanel * inputs + ahead + line);
    for (int row = 0; row < rows; ++row, bytes += kDepth, sums += kVectors * kLanes) {
        const Bytes x(bytes);
        for (int v = 0; v < kVectors; ++v) {
            const Sums before = kFirst ? Sums{} : Sums::at(sums + v * kLanes);
            store(sums + v * kLanes, add_products(before, x, w[v]));
        }
    }
}

// With 32 registers, the sums of several rows stay there instead, while the weights stream past.
// Meanwhile `lines` cache lines a round are fetched from `next`, where the next columns' weights
// lie.
template <int kVectors, int kRows>
void int8_tiles(const Input& input, int row, const int8_t* weights, size_t inputs,
                const int8_t* next, int lines, int32_t* sums) {
    for (const size_t pitch = pitch_of(input.rows); row + kRows <= input.rows; row += kRows) {
        Sums tile[kRows][kVectors] = {};
        for (size_t done = 0; done < inputs; done += kDepth) {
            for (int line = 0; line < lines; ++line, next += 64) prefetch(next, 0);
            Weights w[kVectors];
            UNROLLED for (int v = 0; v < kVectors; ++v) w[v].load(weights +
                                                                  (v * inputs + done) * kPanel);
            UNROLLED for (int r = 0; r < kRows; ++r) {
                const Bytes x(input.bytes + done * pitch + (row + r) * kDepth);
                UNROLLED for (int v = 0; v < kVectors; ++v) tile[r][v] =
                    add_products(tile[r][v], x, w[v]);
            }
        }
        UNROLLED for (int r = 0; r < kRows; ++r) UNROLLED for (int v = 0; v < kVectors; ++v)
            store(sums + ((row + r) * kVectors + v) * kLanes, tile[r][v]);
    }
    if constexpr (kRows > 1)
        if (row < input.rows)
            int8_tiles<kVectors, kRows - 1>(input, row, weights, inputs, next, lines, sums);
}

template <int kVectors>
void int8_sums(const Input& input, const Matrix& matrix, int column, int32_t* sums) {
    constexpr size_t kAhead = 8 * kDepth;  // inputs
    const size_t inputs = matrix.inputs, pitch = pitch_of(input.rows);
    const int rows = input.rows;
    const int8_t* weights = matrix.integers + column * inputs;
    if constexpr (kRegisters == 32 && kVectors == 2) {
        const int tiles = (input.rows + kTileRows - 1) / kTileRows;
        return int8_tiles<2, kTileRows>(input, 0, weights, inputs, weights + 2 * kPanel * inputs,
                                        (2 * kRoundBytes / 64 + tiles - 1) / tiles, sums);
    }
    auto ahead = [&](size_t done) {  // past these panels' end come the next ones' beginnings
        return kAhead * kPanel + (done + kAhead < inputs ? 0 : kVectors * kLanes - kPanel) * inputs;
    };
    int8_round<kVectors, true>(input.bytes, rows, weights, inputs, ahead(0), sums);
    for (size_t done = kDepth; done < inputs; done += kDepth)
        int8_round<kVectors, false>(input.bytes + done * pitch, rows, weights + done * kPanel,
                                    inputs, ahead(done), sums);
}

template <Epilogue epilogue, int kVectors>
void int8_columns(const Input& input, const Matrix& matrix, int column, int end, float* out,
                  size_t stride) {
    constexpr int kColumns = kVectors * kLanes;
    for (; column + kColumns <= end; column += kColumns, out += kColumns) {
        alignas(64) int32_t sums[kBlockRows * kColumns];
        int8_sums<kVectors>(input, matrix, column, sums);
        Scaling scaling[kVectors];
        for (int v = 0; v < kVectors; ++v) scaling[v].load_for(matrix, column + v * kLanes);
        for (int row = 0, rows = input.rows; row < rows; ++row) {
            const Vec low = splat(input.low[row]), step = splat(input.step[row]);
            for (int v = 0; v < kVectors; ++v)
                put<epilogue>(out + row * stride + v * kLanes,
                              scaling[v](sums + row * kColumns + v * kLanes, low, step));
        }
    }
    if constexpr (kColumns > kPanel)
        int8_columns<epilogue, kVectors / 2>(input, matrix, column, end, out, stride);
}

template <Epilogue epilogue, int kRows>
void float_panel(const Input& input, int row, const Matrix& matrix, int column, float* out,
                 size_t stride) {
    constexpr int kVectors = kPanel / kLanes;
    for (; row + kRows <= input.rows; row += kRows) {
        const float* x = input.floats + row * input.stride;
        const float* w = matrix.floats + size_t(column) * matrix.inputs;
        Vec sums[kRows][kVectors];
        for (int r = 0; r < kRows; ++r)
            for (int v = 0; v < kVectors; ++v) sums[r][v] = load(matrix.bias + column + v * kLanes);
        for (int i = 0; i < matrix.inputs; ++i, w += kPanel) {
            prefetch(w, 2048);
            for (int r = 0; r < kRows; ++r)
                for (int v = 0; v < kVectors; ++v)
                    sums[r][v] =
                        mul_add(splat(x[r * input.stride + i]), load(w + v * kLanes), sums[r][v]);
        }
        for (int r = 0; r < kRows; ++r)
            for (int v = 0; v < kVectors; ++v)
                put<epilogue>(out + (row + r) * stride + v * kLanes, sums[r][v]);
    }
    if constexpr (kRows > 1)
        float_panel<epilogue, (kRows > 4 ? 4 : kRows - 1)>(input, row, matrix, column, out, stride);
}

template <Epilogue epilogue>
void panels(const Input& input, const Matrix& matrix, int first, int last, float* out,
            size_t stride) {
    const int column = first * kPanel, end = last * kPanel;
    if constexpr (kRegisters == 32)  // a few rows wait for memory, which four streams read faster
        if (matrix.integers && input.rows < kTileRows)
            return int8_columns<epilogue, 4>(input, matrix, column, end, out, stride);
    if (matrix.integers) return int8_columns<epilogue, 2>(input, matrix, column, end, out, stride);
    for (int panel = first; panel < last; ++panel, out += kPanel)
        float_panel<epilogue, 10 * kLanes / kPanel>(input, 0, matrix, panel * kPanel, out, stride);
}

void matmul(const Input& input, const Matrix& matrix, int first, int last, Epilogue epilogue,
            float* out, size_t stride) {
    constexpr decltype(&panels<Epilogue::store>) by_epilogue[] = {
        panels<Epilogue::store>, panels<Epilogue::add>,  panels<Epilogue::multiply>,
        panels<Epilogue::relu>,  panels<Epilogue::gelu>, panels<Epilogue::gelu_tanh>,
        panels<Epilogue::swish>};
    by_epilogue[int(epilogue)](input, matrix, first, last, out, stride);
}

// The dot product of `x` with each listed row of weights.
template <class Value, class Weight>
inline void listed_dots(const Value* x, const Weight* weights, const Matrix& matrix, float* out) {
    const size_t inputs = matrix.inputs;
    for (int first = 0; first < matrix.outputs; first += 4) {
        const Weight* rows[4];
        for (int j = 0; j < 4; ++j) {
            rows[j] = weights + matrix.ids[first + j] * inputs;
            prefetch_all<Weight>(weights, matrix.ids[first + j + kListedAhead] * inputs, inputs);
        }
        Vec dots[4] = {};
        if constexpr (sizeof(Weight) == 1)
            dot_four_rows(x, rows, int(inputs), dots);
        else
            for (size_t i = 0; i < inputs; i += kLanes)
                UNROLLED for (int j = 0; j < 4; ++j) dots[j] =
                    mul_add(load(x + i), load(rows[j] + i), dots[j]);
        store_sums(out + first, dots);
    }
}

void multiply_listed(const Input& input, int row, const Matrix& matrix, uint8_t* bytes,
                     float* out) {
    if (!matrix.integers) {
        listed_dots(input.floats + row * input.stride, matrix.floats, matrix, out);
        for (int at = 0; at < matrix.outputs; at += kLanes)
            put<Epilogue::add>(out + at, load(matrix.bias + at));
        return;
    }
    memset(bytes, 0, listed_scratch(matrix.inputs));  // zeros meet what lies past a row's end
    for (size_t i = 0; i < size_t(matrix.inputs); i += kDepth)
        memcpy(bytes + i, input.bytes + i * pitch_of(input.rows) + row * kDepth, kDepth);
    listed_dots(bytes, matrix.integers, matrix, out);
    const Vec low = splat(input.low[row]), step = splat(input.step[row]);
    for (int at = 0; at < matrix.outputs; at += kLanes) {
        Scaling scaling;
        scaling.load_for(matrix, at);
        store(out + at, scaling(out + at, low, step));
    }
}

// Only the inputs above zero are listed, and quantised. Their weights are asked for meanwhile.
void add_sparse(const float* x, const Matrix& matrix, int32_t* scratch, float* out) {
    const int outputs = matrix.outputs, inputs = matrix.inputs;
    int32_t *sums = scratch, *places = sums + outputs;
    auto values = reinterpret_cast<float*>(places + 2 * inputs + kPanel);
    auto bytes = reinterpret_cast<uint8_t*>(values + inputs + kPanel);
    int count = find_all(x, inputs, 1e-37f, places);
    for (int i = 0; i < count; ++i) {
        values[i] = x[places[i]];
        prefetch_all<int8_t>(matrix.integers, size_t(places[i]) * outputs, outputs);
    }
    // If an input is zero, so is the least of them.
    const int width = count == inputs ? count : padded(count + 1);
    for (int i = 0; i < kPanel; i += kLanes) store(values + count + i, splat(0));
    Input input;
    input.rows = 1, input.bytes = bytes;
    quantise(values, width, input, 0);
    if constexpr (kSumsIn16Bits)  // any two products must fit, so a large input is listed twice
        for (int i = 0, listed = count; i < listed; ++i)
            if (bytes[i] > 128)
                places[count] = places[i], bytes[count++] = bytes[i] - 128, bytes[i] = 128;
    for (int i = count; i < count + 3; ++i) places[i] = 0, bytes[i] = 0;

    memset(sums, 0, sizeof(int32_t) * outputs);
    for (int i = 0; i < count; i += 4) {
        const int8_t* rows[4];
        for (int j = 0; j < 4; ++j) rows[j] = matrix.integers + size_t(places[i + j]) * outputs;
        for (int at = 0; at < outputs; at += 4 * kLanes)
            add_four_rows(sums + at, bytes + i, rows, at);
    }
    for (int at = 0; at < outputs; at += 4 * kLanes) put_in_order(sums + at);
    const Vec low = splat(input.low[0]), step = splat(input.step[0]);
    for (int at = 0; at < outputs; at += kLanes) {
        Scaling scaling;
        scaling.load_for(matrix, at);
        put<Epilogue::add>(out + at, scaling(sums + at, low, step));
    }
}

}  // namespace
}  // namespace zhuyi
