#include "panels.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

namespace zhuyi {
namespace {

// A byte is at most 255, and 255 * 128 fits in 16 bits.
constexpr float kLaneLimit = 128;
constexpr float kRounder = 0x1.8p23f;  // adding it drops a float's fraction

size_t int8_index(int output, int input, int inputs) {
    return size_t(output / kPanel) * kPanel * inputs + input / 4 * 64 + output % kPanel * 4 +
           input % 4;
}

size_t float_index(int output, int input, int inputs) {
    return (size_t(output / kPanel) * inputs + input) * kPanel + output % kPanel;
}

// Without VNNI, the kernel adds up inputs 0 1, 4 5, 8 9, 12 13 of a round in one 16-bit lane, and
// the rest in another. This is the largest sum of such a lane's positive, or negative, weights.
double heaviest_lane(const float* row, int inputs) {
    double heaviest = 0;
    for (int round = 0; round < inputs; round += kDepth)
        for (int lane = 0; lane < 4; lane += 2) {
            double sum = 0, sizes = 0;
            for (int i = round + lane; i < round + kDepth; i += 4) {
                sum += double(row[i]) + row[i + 1];
                sizes += double(std::abs(row[i])) + std::abs(row[i + 1]);
            }
            heaviest = std::max(heaviest, (sizes + std::abs(sum)) / 2);
        }
    return heaviest;
}

double largest_weight(const float* row, int inputs) {
    const auto [least, most] = std::minmax_element(row, row + inputs);
    return std::max(-*least, *most);
}

}  // namespace

void to_float_panels(const float* weights, int outputs, int inputs, float* panels) {
    for (int output = 0; output < outputs; ++output)
        for (int input = 0; input < inputs; ++input)
            panels[float_index(output, input, inputs)] = *weights++;
}

void to_int8_panels(const Kernels& kernels, const float* weights, int outputs, int inputs,
                    int8_t* panels, float* scales, float* sums) {
    const auto extent = kernels.sums_in_16_bits ? heaviest_lane : largest_weight;
    std::vector<float> whole(inputs);
    for (int output = 0; output < outputs; ++output, weights += inputs) {
        float scale = float(std::max(extent(weights, inputs) / 127, 1e-30));
        for (;; scale *= 1.01f) {  // rounding may push a lane over the limit
            for (int i = 0; i < inputs; ++i) whole[i] = weights[i] / scale + kRounder - kRounder;
            if (extent(whole.data(), inputs) <= kLaneLimit) break;
        }
        int total = 0;
        for (int i = 0; i < inputs; ++i)
            total += panels[int8_index(output, i, inputs)] = int8_t(whole[i]);
        scales[output] = scale, sums[output] = scale * float(total);
    }
}

void read_row(const Matrix& matrix, int output, float* row) {
    const int inputs = matrix.inputs;
    const float scale = matrix.scales[output];
    if (matrix.layout == Layout::by_output) {
        const size_t start = size_t(output) * inputs;
        if (!matrix.integers) std::copy_n(matrix.floats + start, inputs, row);
        if (const int8_t* weights = matrix.integers)
            for (int i = 0; i < inputs; ++i) row[i] = scale * weights[start + i];
    } else if (matrix.integers) {
        const int8_t* four = matrix.integers + int8_index(output, 0, inputs);
        for (int i = 0; i < inputs; i += 4)
            for (int j = 0; j < 4; ++j) row[i + j] = scale * four[i * kPanel + j];
    } else {
        for (int i = 0; i < inputs; ++i) row[i] = matrix.floats[float_index(output, i, inputs)];
    }
}

void lay_out_by_output(Matrix& matrix) {
    // In either kind of panel, the outputs take turns four bytes at a time.
    const size_t words = matrix.integers ? matrix.inputs / 4 : matrix.inputs;
    char* data = matrix.integers ? reinterpret_cast<char*>(matrix.integers)
                                 : reinterpret_cast<char*>(matrix.floats);
    std::vector<uint32_t> panel(kPanel * words);
    for (int first = 0; first < matrix.outputs; first += kPanel) {
        std::memcpy(panel.data(), data, 4 * panel.size());
        for (int output = 0; output < kPanel; ++output)
            for (size_t word = 0; word < words; ++word, data += 4)
                std::memcpy(data, &panel[word * kPanel + output], 4);
    }
    matrix.layout = Layout::by_output;
}

void lay_out_by_input(Matrix& matrix) {
    const size_t outputs = matrix.outputs, inputs = matrix.inputs;
    const std::vector<int8_t> panels(matrix.integers, matrix.integers + outputs * inputs);
    for (size_t input = 0; input < inputs; input += 4)
        for (size_t output = 0; output < outputs; output += kPanel) {
            int8_t block[4][kPanel];
            const int8_t* from = &panels[output * inputs + input * kPanel];
            for (int i = 0; i < kPanel; ++i)
                for (int j = 0; j < 4; ++j) block[j][i] = from[4 * i + j];
            for (int j = 0; j < 4; ++j)
                std::memcpy(matrix.integers + (input + j) * outputs + output, block[j], kPanel);
        }
    matrix.layout = Layout::by_input;
}

}  // namespace zhuyi
