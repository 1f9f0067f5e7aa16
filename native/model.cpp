#include "model.h"

#include "panels.h"

namespace zhuyi {
namespace {

constexpr int kMaxSplit = 8;  // more threads than this only slow one sentence down

const Shape& checked(const Shape& s) {
    auto within = [](int value, int most) { return value >= 1 && value <= most; };
    require(within(s.vocab, 1 << 24) && within(s.source_vocab, 1 << 24), "bad vocabulary size");
    require(within(s.encoder_layers, 1000) && within(s.decoder_layers, 1000), "bad depth");
    // With at most 2^16 inputs, a 32-bit sum of byte products can't overflow.
    require(within(s.d_model, 1 << 16) && within(s.d_ff, 1 << 16), "d_model or d_ff is too large");
    require(within(s.heads, 1000) && within(s.d_k, 1 << 14) && within(s.d_v, 1 << 14) &&
                s.heads * std::max(s.d_k, s.d_v) <= 1 << 16,
            "the heads are too wide");
    require(s.d_k % kPanel == 0 && s.d_v % kPanel == 0, "d_k and d_v must be padded");
    require(within(s.max_length, 1 << 16), "bad max_length");
    require(s.start_id >= -1 && s.start_id < s.vocab, "start_id is outside the vocabulary");
    require(!s.shared_source || s.source_vocab == s.vocab, "shared embeddings differ in size");
    return s;
}

size_t bytes_for_a_layer(const Shape& s) {  // in whole cache lines
    const size_t state = s.ssru ? padded(s.d_model) * sizeof(float) : 0;
    return (std::max(slot_bytes(s.heads, s.d_k, s.d_v, s.int8), state) + 63) / 64 * 64;
}

}  // namespace

Model::Model(const Shape& given, const Reader& read, const Kernels& chosen, int thread_count)
    : shape(checked(given)),
      kernels(chosen),
      threads(std::clamp(thread_count, 1, kMaxSplit)),
      width(padded(shape.d_model)),
      key_width(shape.heads * shape.d_k),
      value_width(shape.heads * shape.d_v),
      bias_stride(2 * shape.max_length + kPanel),
      layer_bytes(bytes_for_a_layer(shape)) {
    decoder.embedding = matrix(read, "embedding", shape.vocab, width);
    encoder.embedding = shape.shared_source
                            ? decoder.embedding
                            : matrix(read, "source_embedding", shape.source_vocab, width);
    output = shape.tied_output ? decoder.embedding : matrix(read, "output", shape.vocab, width);
    read_stack(read, encoder, "encoder", shape.encoder_layers);
    read_stack(read, decoder, "decoder", shape.decoder_layers);
    if (threads > 1) helpers_ = std::make_unique<Helpers>(threads - 1);
}

template <class T>
T* Model::array(const Reader& read, const std::string& name, size_t count, size_t spare) {
    T* values = weights_.take<T>(count + spare);
    read(name, values, count * sizeof(T));
    return values;
}

Matrix Model::matrix(const Reader& read, const std::string& name, int outputs, int inputs) {
    Matrix m;
    m.outputs = padded(outputs), m.inputs = padded(inputs);
    const size_t size = size_t(m.outputs) * m.inputs;
    const size_t column_bytes = 3 * sizeof(float) * m.outputs;
    auto data = array<int8_t>(read, name, column_bytes + size * (shape.int8 ? 1 : sizeof(float)),
                              kListedOverrun);
    m.bias = reinterpret_cast<float*>(data);
    m.scales = m.bias + m.outputs, m.sums = m.scales + m.outputs;
    if (shape.int8)
        m.integers = data + column_bytes;
    else
        m.floats = reinterpret_cast<float*>(data + column_bytes);
    return m;
}

Norm Model::norm(const Reader& read, const std::string& name) {
    const float* gain = array<float>(read, name, (shape.rms_norm ? 1 : 2) * size_t(width));
    return {gain, shape.rms_norm ? nullptr : gain + width, shape.d_model, shape.epsilon};
}

void Model::read_stack(const Reader& read, Stack& stack, const std::string& name, int depth) {
    stack.embedding_scales = array<float>(read, name + ".embedding_scales", 2 * width);
    if (shape.relative)
        stack.relative_bias =
            array<float>(read, name + ".relative_bias", shape.heads * bias_stride);
    else
        stack.positions = array<float>(read, name + ".positions", size_t(shape.max_length) * width);
    if (shape.embedding_norm) stack.embedding_norm = norm(read, name + ".embedding_norm");
    for (int index = 0; index < depth; ++index) {
        const std::string at = name + "." + std::to_string(index) + ".";
        Layer& layer = stack.layers.emplace_back();
        if (shape.ssru && &stack == &decoder) {
            layer.ssru = matrix(read, at + "ssru", 2 * width, width);
        } else {
            layer.qkv = matrix(read, at + "qkv", 2 * key_width + value_width, width);
            layer.self_out = matrix(read, at + "self_out", width, value_width);
        }
        layer.self_norm = norm(read, at + "self_norm");
        if (&stack == &decoder) {
            layer.cross_q = matrix(read, at + "cross_q", key_width, width);
            layer.cross_kv = matrix(read, at + "cross_kv", key_width + value_width, width);
            layer.cross_out = matrix(read, at + "cross_out", width, value_width);
            layer.cross_norm = norm(read, at + "cross_norm");
        }
        layer.w_1 = matrix(read, at + "w_1", shape.d_ff, width);
        if (shape.gated) layer.w_gate = matrix(read, at + "w_gate", shape.d_ff, width);
        layer.w_2 = matrix(read, at + "w_2", width, shape.d_ff);
        layer.feed_forward_norm = norm(read, at + "feed_forward_norm");
    }
    if (shape.norm_first) stack.final_norm = norm(read, name + ".final_norm");
}

void Model::make_sparse(int layer) {
    require(shape.int8 && batches_ == 0, "only an idle int8 model can be laid out anew");
    const int in_decoder = layer - shape.encoder_layers;
    Matrix& w_2 = (in_decoder < 0 ? encoder.layers.at(layer) : decoder.layers.at(in_decoder)).w_2;
    require(w_2.layout == Layout::panels && width % 64 == 0 && shape.activation == Epilogue::relu &&
                !shape.gated,
            "the layer can't be made sparse");
    lay_out_by_input(w_2);
}

void Model::use_shortlist(Shortlist given) {
    require(!shortlist && batches_ == 0, "only an idle model can be given a shortlist, and once");
    given.check(shape.source_vocab, shape.vocab);
    shortlist = std::move(given);
    lay_out_by_output(output);
    if (shape.tied_output) decoder.embedding = output;
    if (shape.shared_source) encoder.embedding = decoder.embedding;
}

std::unique_ptr<Selection> Model::shortlist_for(const Sentence& source) const {
    if (!shortlist) return nullptr;
    return std::make_unique<Selection>(output, shortlist->allowed(source, shape.vocab));
}

void Model::check(const Sentence& sentence, int vocab) const {
    require(!sentence.empty(), "a sentence has no tokens");
    require(sentence.size() <= size_t(shape.max_length), "a sentence is too long for the model");
    require_ids(sentence, 0, vocab, "an id is outside the vocabulary");
}

std::unique_ptr<Arena> Model::borrow_arena() {
    std::lock_guard lock(arenas_mutex_);
    if (idle_arenas_.empty()) idle_arenas_.push_back(std::make_unique<Arena>());
    auto arena = std::move(idle_arenas_.back());
    idle_arenas_.pop_back();
    ++batches_;
    return arena;
}

void Model::give_back(std::unique_ptr<Arena> arena) {
    std::lock_guard lock(arenas_mutex_);
    arena->reset();
    // Each arena in the pool grows to the largest batch in time, so a burst's extra ones are freed.
    if (idle_arenas_.size() < size_t(threads)) idle_arenas_.push_back(std::move(arena));
    --batches_;
}

std::unique_lock<std::mutex> Model::claim_helpers() {
    if (!helpers_ || batches_ > 1) return {};
    return {helpers_mutex_, std::try_to_lock};
}

}  // namespace zhuyi
