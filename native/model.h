// A model's weights, and what its runs share.
#pragma once

#include <functional>
#include <optional>
#include <stdexcept>
#include <string>

#include "helpers.h"
#include "kernels/kernels.h"
#include "memory.h"
#include "shortlist.h"

namespace zhuyi {

inline void require(bool condition, const char* message) {
    if (!condition) throw std::invalid_argument(message);
}

using Sentence = std::vector<int64_t>;

inline void require_ids(const Sentence& ids, int64_t lowest, int64_t limit, const char* message) {
    for (int64_t id : ids) require(id >= lowest && id < limit, message);
}

struct Shape {
    int source_vocab = 0, vocab = 0, encoder_layers = 0, decoder_layers = 0;
    int d_model = 0, d_ff = 0, heads = 0, d_k = 0, d_v = 0, max_length = 0;
    int start_id = -1;  // -1: a zero vector
    float epsilon = 0;
    bool int8 = false, norm_first = false, rms_norm = false, gated = false, relative = false;
    bool shared_source = false, tied_output = false, embedding_norm = false, ssru = false;
    Epilogue activation = Epilogue::relu;
};

struct Layer {
    Matrix qkv, self_out, cross_q, cross_kv, cross_out, w_1, w_gate, w_2;
    Matrix ssru;  // in place of the first two: the candidate's outputs, then the gate's
    Norm self_norm, cross_norm, feed_forward_norm;
};

struct Stack {
    Matrix embedding;
    const float* embedding_scales = nullptr;  // [2][d_model]: factors, then offsets
    const float* positions = nullptr;         // [max_length][d_model]
    const float* relative_bias = nullptr;     // [head][bias_stride]; distance 0 is at max_length
    std::vector<Layer> layers;
    Norm embedding_norm, final_norm;
};

// Fills `out` with the named array, or throws if that doesn't have exactly so many bytes.
using Reader = std::function<void(const std::string& name, void* out, size_t bytes)>;

class Model {
public:
    Model(const Shape& shape, const Reader& read, const Kernels& kernels, int threads);

    const Shape shape;
    const Kernels& kernels;
    const int threads;
    const int width, key_width, value_width;  // padded: d_model, and all heads' keys and values
    const size_t bias_stride;
    const size_t layer_bytes;  // of one token's keys and values, or state, in one layer
    Stack encoder, decoder;
    Matrix output;
    std::optional<Shortlist> shortlist;

    // These move weights, so no batch may be running.
    void make_sparse(int layer);  // in int8; counted through the encoder and then the decoder
    void use_shortlist(Shortlist given);

    std::unique_ptr<Selection> shortlist_for(const Sentence& source) const;  // null if it has none

    void check(const Sentence& sentence, int vocab) const;

    // Working memory goes back to the model after a batch, so it is allocated only once.
    std::unique_ptr<Arena> borrow_arena();
    void give_back(std::unique_ptr<Arena> arena);

    // The helpers serve a batch only while it is the only one: otherwise each core has its own.
    std::unique_lock<std::mutex> claim_helpers();
    Helpers& helpers() { return *helpers_; }

private:
    template <class T>
    T* array(const Reader& read, const std::string& name, size_t count, size_t spare = 0);
    Matrix matrix(const Reader& read, const std::string& name, int outputs, int inputs);
    Norm norm(const Reader& read, const std::string& name);
    void read_stack(const Reader& read, Stack& stack, const std::string& name, int depth);

    Arena weights_;
    std::mutex arenas_mutex_, helpers_mutex_;
    std::vector<std::unique_ptr<Arena>> idle_arenas_;
    std::atomic<int> batches_{0};
    std::unique_ptr<Helpers> helpers_;
};

}  // namespace zhuyi
