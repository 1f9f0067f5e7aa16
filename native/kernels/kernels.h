// The arithmetic of the engine, as a table of functions. There is one table an instruction set.
#pragma once

#include <cstddef>
#include <cstdint>

namespace zhuyi {

// Every width is padded with zeros to a multiple of kPanel, so that no kernel has a tail loop.
constexpr int kPanel = 16;      // outputs that lie together
constexpr int kDepth = 16;      // inputs that one round of the int8 kernel takes
constexpr int kBlockRows = 64;  // rows that go through a matmul together

constexpr int padded(int width) { return (width + kPanel - 1) / kPanel * kPanel; }

// How a matrix lies in memory. An int8 weight is its integer times its output's scale.
enum class Layout {
    panels,     // int8: [panel][inputs / 4][16 outputs][4 inputs]; float32: [panel][inputs][16]
    by_input,   // int8: [inputs][outputs], for `add_sparse`; outputs are a multiple of 64
    by_output,  // [outputs][inputs], for `multiply_listed`
};

struct Matrix {
    int outputs = 0, inputs = 0;
    int8_t* integers = nullptr;
    float* floats = nullptr;
    const float* scales = nullptr;
    const float* sums = nullptr;  // of each output's weights, as quantised
    const float* bias = nullptr;
    Layout layout = Layout::panels;
    const int* ids = nullptr;  // for `multiply_listed`: which row of weights each output has
};

constexpr float kPaddingBias = -1e30f;  // for a logit that stands for no token

// Up to kBlockRows rows, ready for a matmul. In int8 a value is low + step * byte, row by row.
struct Input {
    int rows = 0;
    const float* floats = nullptr;
    size_t stride = 0;
    uint8_t* bytes = nullptr;  // [inputs / kDepth][pitch_of(rows)][kDepth]
    float low[kBlockRows], step[kBlockRows];
};

// An odd number of cache lines, so that the parts of a row don't compete for a few cache sets.
constexpr size_t pitch_of(int rows) { return rows <= 4 ? rows : ((rows + 3) / 4 | 1) * 4; }

// What happens to a matmul on its way out.
enum class Epilogue { store, add, multiply, relu, gelu, gelu_tanh, swish };

struct Norm {
    const float* gain = nullptr;
    const float* bias = nullptr;  // null for the RMS norm
    int width = 0;                // unpadded
    float epsilon = 0;
};

constexpr int kMaxQueries = 16;

using Slot = std::byte*;  // one token's keys and values, or SSRU state, for every decoder layer

struct Span {
    const Slot* slots = nullptr;
    int count = 0;
};

// For one layer, a slot holds keys and then values. In int8 their scales follow, one a head.
constexpr size_t slot_bytes(size_t heads, int d_k, int d_v, bool int8) {
    return heads * (int8 ? d_k + d_v + 2 * sizeof(float) : (d_k + d_v) * sizeof(float));
}

// A few queries against the same tokens, whose slots hold this layer at `offset`.
struct Attention {
    const float* query;
    size_t query_stride;
    int queries;
    Span seen;
    size_t offset;
    int heads, d_k, d_v;
    // [head][bias_stride], starting at the first query's first key; may be null. The queries'
    // positions follow each other.
    const float* bias;
    size_t bias_stride;
    float* weights;  // [query][head][padded(count)]: receives the softmax
    float* out;
    size_t out_stride;
    Span next;  // what the next call will read, if that is unlikely to be in a near cache
};

struct Mass {  // of some logits: the largest, and the sum of exp(logit - largest)
    float largest, sum;
};

constexpr int kSparePlaces = 6;  // `find_all` may write so many past the last that it finds

constexpr size_t sparse_scratch(int outputs, int inputs) {
    return outputs + 4 * size_t(inputs) + 3 * kPanel;
}

// `multiply_listed` looks this far ahead in the ids, and reads this many bytes past a row's end.
constexpr int kListedAhead = 16, kListedOverrun = 64;

constexpr size_t listed_scratch(int inputs) { return (inputs + 63) / 64 * 64; }

struct Kernels {
    const char* name;
    bool sums_in_16_bits;  // `to_int8_panels` must then keep the weights small
    void (*quantise)(const float* x, int width, Input& input, int row);
    // Panels [first, last). Column 0 of `out` is the first output of panel `first`.
    void (*matmul)(const Input&, const Matrix&, int first, int last, Epilogue, float* out,
                   size_t stride);
    // Adds one row's product to `out`, as `quantise` and `matmul` would, but visits only the
    // nonzero inputs. None is negative.
    void (*add_sparse)(const float* x, const Matrix&, int32_t* scratch, float* out);
    // One row's product with the outputs that the matrix lists.
    void (*multiply_listed)(const Input&, int row, const Matrix&, uint8_t* scratch, float* out);
    // One step of an SSRU, from its candidate and then its gate. Adds the output to `x`.
    // `previous` is null at the start of a sentence.
    void (*recur)(const float* products, int width, const float* previous, float* state, float* x);
    void (*normalise)(const float* x, const Norm&, float* out);
    // Rounds a key or a value, with a scale for each head.
    void (*quantise_heads)(const float* x, int heads, int width, int8_t* out, float* scales);
    void (*attend_floats)(const Attention&);
    void (*attend_bytes)(const Attention&);
    Mass (*exp_sum)(const float* x, int width);
    // Lists the indices whose values reach `bar`, and returns how many there are.
    int (*find_all)(const float* x, int width, float bar, int* places);
};

extern const Kernels kPortable, kAvx2, kAvxVnni, kAvx512, kAvx512Vnni, kNeon;

}  // namespace zhuyi
