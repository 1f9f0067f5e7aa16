// The arithmetic of the engine, as a table of functions. There is one table an instruction set.
#pragma once

#include <cstddef>
#include <cstdint>

namespace zhuyi {

// Every width is padded with zeros to a multiple of kPanel, so that no kernel has a tail loop.
constexpr int kPanel = 16;      // outputs that are packed together
constexpr int kDepth = 16;      // inputs that one round of the int8 kernel takes
constexpr int kBlockRows = 64;  // rows that go through a matmul together

constexpr int padded(int width) { return (width + kPanel - 1) / kPanel * kPanel; }

// A weight matrix, a panel after another.
//   int8:    [panel][inputs / 4][16 outputs][4 inputs]; a weight is its integer times `scales`.
//   float32: [panel][inputs][16 outputs].
struct Matrix {
    int outputs = 0, inputs = 0;
    const int8_t* integers = nullptr;
    const float* floats = nullptr;
    const float* scales = nullptr;
    const float* sums = nullptr;  // of each output's weights, as quantised
    const float* bias = nullptr;
};

// Up to kBlockRows rows, ready for a matmul. In int8 a value is low + step * byte, row by row.
struct Input {
    int rows = 0;
    const float* floats = nullptr;
    size_t stride = 0;
    uint8_t* bytes = nullptr;  // [inputs / kDepth][rows][kDepth]
    float low[kBlockRows], step[kBlockRows];
};

// What happens to a matmul on its way out.
enum class Epilogue { store, add, multiply, relu, gelu, gelu_tanh, swish };

struct Norm {
    const float* gain = nullptr;
    const float* bias = nullptr;  // null for the RMS norm
    int width = 0;                // unpadded
    float epsilon = 0;
};

// One query against some tokens. A token's slot holds, at `offset`, its keys and then its values.
struct Attention {
    const float* query;
    std::byte* const* slots;
    int count;
    size_t offset;
    int heads, d_k, d_v;
    const float* bias;  // [head][bias_stride], starting at the first key; may be null
    size_t bias_stride;
    float* weights;  // [head][padded(count)]: receives the softmax
    float* out;
};

struct Kernels {
    const char* name;
    void (*quantise)(const float* x, int width, Input& input, int row);
    // Panels [first, last). Column 0 of `out` is the first output of panel `first`.
    void (*matmul)(const Input&, const Matrix&, int first, int last, Epilogue, float* out,
                    size_t stride);
    void (*normalise)(const float* x, const Norm&, float* out);
    void (*to_halves)(const float* x, int width, uint16_t* out);
    void (*attend_floats)(const Attention&);
    void (*attend_halves)(const Attention&);
    // The largest of x, and the sum of exp(x - largest).
    void (*exp_sum)(const float* x, int width, float* largest, float* sum);
    // The first index from `start` on whose value reaches `bar`, or `width`.
    int (*find)(const float* x, int start, int width, float bar);
};

extern const Kernels kPortable, kAvx2, kAvxVnni, kAvx512Vnni, kNeon;

}  // namespace zhuyi
