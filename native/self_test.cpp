#include "self_test.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include "panels.h"

namespace zhuyi {
namespace {

using Floats = std::vector<float>;

Floats noise(size_t count, unsigned seed) {
    std::minstd_rand random(seed);
    Floats values(count);
    for (float& value : values) value = float(random() % 2001) / 1000 - 1;
    return values;
}

bool near(double found, double expected) {
    return std::abs(found - expected) <= 1e-4 * (1 + std::abs(expected));
}

template <int kRows>
bool matmuls_agree(const Kernels& kernels, bool int8) {
    constexpr int kInputs = 48, kOutputs = 112;
    Floats weights = noise(kOutputs * kInputs, 1), bias = noise(kOutputs, 2),
           x = noise(kRows * kInputs, 3);
    for (int i = 0; i < kInputs; ++i) {  // weights of one sign, or one spike a lane, or none
        weights[i] = 1, weights[kInputs + i] = -1;
        weights[2 * kInputs + i] = i % 16 < 2, weights[3 * kInputs + i] = -(i % 16 == 3);
        weights[4 * kInputs + i] = 0;
    }
    for (float& value : x) value = std::rint(value * 127 + 127) / 64;  // exact as bytes
    std::fill_n(x.begin(), kInputs, 255.f / 64);                       // every byte at its largest
    for (int row = 0; row < kRows; ++row)
        x[row * kInputs + 46] = 0, x[row * kInputs + 47] = 255.f / 64;
    for (float& value : x) value -= 1;

    std::vector<int8_t> integers(weights.size() + kListedOverrun);
    std::vector<uint8_t> bytes(pitch_of(kRows) * kInputs);
    Floats floats(weights.size()), scales(kOutputs), sums(kOutputs), out(kRows * kOutputs),
        w(kInputs);
    to_int8_panels(kernels, weights.data(), kOutputs, kInputs, integers.data(), scales.data(),
                   sums.data());
    to_float_panels(weights.data(), kOutputs, kInputs, floats.data());
    Matrix matrix{kOutputs,      kInputs,       int8 ? integers.data() : nullptr,
                  floats.data(), scales.data(), sums.data(),
                  bias.data()};
    Input input{kRows, x.data(), kInputs, bytes.data(), {}, {}};
    for (int row = 0; row < kRows; ++row) kernels.quantise(&x[row * kInputs], kInputs, input, row);
    for (Epilogue epilogue : {Epilogue::store, Epilogue::gelu, Epilogue::swish}) {
        kernels.matmul(input, matrix, 0, kOutputs / kPanel, epilogue, out.data(), kOutputs);
        for (int output = 0; output < kOutputs; ++output) {
            read_row(matrix, output, w.data());
            for (int row = 0; row < kRows; ++row) {
                double y = bias[output];
                for (int i = 0; i < kInputs; ++i) y += double(w[i]) * x[row * kInputs + i];
                if (epilogue == Epilogue::gelu) y *= std::erfc(-y / std::sqrt(2.)) / 2;
                if (epilogue == Epilogue::swish) y /= 1 + std::exp(-y);
                if (!near(out[row * kOutputs + output], y)) return false;
            }
        }
    }

    // Listed outputs must be what the dense product gives.
    std::vector<int> ids(kOutputs + kListedAhead);
    std::iota(ids.begin(), ids.begin() + kOutputs, 0);
    std::vector<uint8_t> scratch(listed_scratch(kInputs));
    Floats listed(kOutputs);
    kernels.matmul(input, matrix, 0, kOutputs / kPanel, Epilogue::store, out.data(), kOutputs);
    lay_out_by_output(matrix), matrix.ids = ids.data();
    kernels.multiply_listed(input, kRows - 1, matrix, scratch.data(), listed.data());
    return std::equal(listed.begin(), listed.end(), out.end() - kOutputs, near);
}

// The sparse product must give what the dense one gives.
bool sparse_agrees(const Kernels& kernels) {
    constexpr int kInputs = 80, kOutputs = 128;
    Floats weights = noise(kOutputs * kInputs, 7), bias = noise(kOutputs, 8), x = noise(kInputs, 9);
    for (int i = 0; i < kInputs; ++i) {  // the largest weights and inputs meet in output 0
        x[i] = i % 16 == 0 ? 1 : i % 16 == 1 ? 0 : std::max(std::rint(x[i] * 255) / 255, 0.f);
        weights[i] = i % 16 == 0;
    }
    std::vector<int8_t> integers(weights.size());
    std::vector<uint8_t> bytes(kInputs);
    std::vector<int32_t> scratch(sparse_scratch(kOutputs, kInputs));
    Floats scales(kOutputs), sums(kOutputs), dense(kOutputs), sparse(kOutputs);
    to_int8_panels(kernels, weights.data(), kOutputs, kInputs, integers.data(), scales.data(),
                   sums.data());
    Matrix matrix{kOutputs,      kInputs,     integers.data(), nullptr,
                  scales.data(), sums.data(), bias.data()};
    Input input{1, x.data(), kInputs, bytes.data(), {}, {}};
    kernels.quantise(x.data(), kInputs, input, 0);
    kernels.matmul(input, matrix, 0, kOutputs / kPanel, Epilogue::add, dense.data(), kOutputs);
    lay_out_by_input(matrix);
    kernels.add_sparse(x.data(), matrix, scratch.data(), sparse.data());
    return std::equal(sparse.begin(), sparse.end(), dense.begin(), near);
}

bool attention_agrees(const Kernels& kernels) {
    constexpr int kKeys = 11, kWidth = 48, kQueries = 7;
    Floats query = noise(kWidth, 4), stored = noise(kKeys * 2 * kWidth, 5), weights(16 * kQueries),
           out(kWidth * kQueries);
    for (float& value : stored) value = std::rint(value * 127) / 128;  // exact in int8
    for (size_t i = 0; i < stored.size(); i += kWidth) stored[i] = -127.f / 128;
    struct {
        int8_t bytes[2 * kWidth];
        float scales[2];
    } rounded[kKeys];
    Slot slots[kKeys];
    double expected[kWidth] = {}, total = 0;
    for (int key = 0; key < kKeys; ++key) {
        kernels.quantise_heads(&stored[key * 2 * kWidth], 2, kWidth, rounded[key].bytes,
                               rounded[key].scales);
        slots[key] = reinterpret_cast<Slot>(&rounded[key]);
        double score = 0;
        for (int i = 0; i < kWidth; ++i) score += query[i] * stored[key * 2 * kWidth + i];
        total += std::exp(score);
        for (int i = 0; i < kWidth; ++i)
            expected[i] += std::exp(score) * stored[(key * 2 + 1) * kWidth + i];
    }
    kernels.attend_bytes({query.data(),
                          0,
                          kQueries,
                          {slots, kKeys},
                          0,
                          1,
                          kWidth,
                          kWidth,
                          nullptr,
                          0,
                          weights.data(),
                          out.data(),
                          kWidth,
                          {}});
    for (int i = 0; i < kWidth * kQueries; ++i)
        if (!near(out[i], expected[i % kWidth] / total)) return false;
    return true;
}

bool recurrence_agrees(const Kernels& kernels) {
    constexpr int kWidth = 16;
    Floats products = noise(2 * kWidth, 10), previous = noise(kWidth, 11), state(kWidth), x(kWidth);
    products[kWidth] = 200, products[kWidth + 1] = -200;  // gates that are wholly shut or open
    kernels.recur(products.data(), kWidth, previous.data(), state.data(), x.data());
    for (int i = 0; i < kWidth; ++i) {
        const double gate = 1 / (1 + std::exp(-double(products[kWidth + i])));
        const double mixed = gate * previous[i] + (1 - gate) * products[i];
        if (!near(state[i], mixed) || !near(x[i], std::max(mixed, 0.))) return false;
    }
    return true;
}

bool reductions_agree(const Kernels& kernels) {
    constexpr int kWidth = 48;
    Floats x = noise(kWidth, 6), gain(kWidth, 1.f), out(kWidth);
    const auto top = std::max_element(x.begin(), x.end());
    double squares = 0, mass = 0;
    for (float value : x) squares += value * value, mass += std::exp(value - *top);
    const auto [largest, sum] = kernels.exp_sum(x.data(), kWidth);
    int places[kWidth + kSparePlaces];
    kernels.normalise(x.data(), {gain.data(), nullptr, kWidth, 0}, out.data());
    return largest == *top && near(sum, mass) && near(out[9], x[9] / std::sqrt(squares / kWidth)) &&
           kernels.find_all(x.data(), kWidth, largest, places) == 1 && *places == top - x.begin();
}

}  // namespace

const char* first_fault(const Kernels& kernels) {
    if (!matmuls_agree<3>(kernels, true) || !matmuls_agree<11>(kernels, true))
        return "the int8 matmul";
    if (!matmuls_agree<17>(kernels, false)) return "the float32 matmul";
    if (!sparse_agrees(kernels)) return "the sparse matmul";
    if (!attention_agrees(kernels)) return "attention";
    if (!recurrence_agrees(kernels)) return "the SSRU";
    return reductions_agree(kernels) ? nullptr : "a reduction";
}

}  // namespace zhuyi
