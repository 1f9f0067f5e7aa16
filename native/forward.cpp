#include "forward.h"

#include <cstring>

#include "panels.h"

namespace zhuyi {

constexpr int kEncoderRows = 4 * kBlockRows;  // sentences are encoded in groups of about this size

Forward::Forward(Model& model) : model_(model), arena_(model.borrow_arena()) {
    const int longest = model.shape.max_length;
    const size_t rows = std::max(longest, kEncoderRows);
    const int widest =
        std::max({padded(model.shape.d_ff), 2 * model.width, model.key_width + model.value_width});
    normed_ = table(kBlockRows, model.width);
    hidden_ = table(kBlockRows, widest);
    attention_sums_ = table(kBlockRows, padded(longest));
    attention_weights_ = table(model.threads, kMaxQueries * model.shape.heads * padded(longest));
    input_.bytes = arena_->take<uint8_t>(pitch_of(kBlockRows) * widest);
    sparse_scratch_ = arena_->take<int32_t>(model.threads * sparse_scratch(model.width, widest));
    x_ = table(rows, model.width);
    projected_ = table(rows, 2 * model.key_width + model.value_width);
    for (size_t r = 0; r < rows; ++r)
        encoder_slots_.push_back(reinterpret_cast<Slot>(projected_[r] + model.key_width));
}

Forward::~Forward() { model_.give_back(std::move(arena_)); }

// Rows, and slots, are an odd cache line apart, so that they don't all compete for one cache set.
Forward::Table Forward::table(size_t rows, int width) {
    const size_t stride = width | kPanel;
    return {arena_->take<float>(rows * stride), stride};
}

Slot Forward::new_slot() {
    if (free_slots_.empty())
        return arena_->take<std::byte>(model_.shape.decoder_layers * model_.layer_bytes | 64);
    const Slot slot = free_slots_.back();
    free_slots_.pop_back();
    return slot;
}

std::vector<std::vector<Slot>> Forward::encode(const std::vector<const Sentence*>& sources) {
    std::vector<std::vector<Slot>> memories(sources.size());
    std::vector<Row> rows;
    std::vector<Slot> slots;
    for (size_t s = 0; s < sources.size(); ++s) {
        const Sentence& source = *sources[s];
        if (rows.size() + source.size() > kEncoderRows)
            encode_rows(rows, slots.data()), rows.clear(), slots.clear();
        const Span own{&encoder_slots_[rows.size()], int(source.size())};
        for (int i = 0; i < own.count; ++i) {
            rows.push_back({int(source[i]), i, own, {}});
            slots.push_back(memories[s].emplace_back(new_slot()));
        }
    }
    encode_rows(rows, slots.data());
    return memories;
}

void Forward::encode_rows(const std::vector<Row>& rows, const Slot* memories) {
    const Stack& stack = model_.encoder;
    embed(stack, rows.data(), rows.size());
    for (int index = 0; index < model_.shape.encoder_layers; ++index) {
        const Layer& layer = stack.layers[index];
        in_blocks(rows.size(), [&](size_t first, int count) {
            enter(x_.from(first), count, layer.self_norm);
            multiply(layer.qkv, Epilogue::store, projected_.from(first));
        });
        in_blocks(rows.size(), [&](size_t first, int count) {
            attend(&stack, 0, &rows[first], count, projected_.from(first));
            leave(x_.from(first), count, layer.self_out, hidden_, layer.self_norm);
            feed_forward(layer, index, x_.from(first), count);
        });
    }
    in_blocks(rows.size(), [&](size_t first, int count) {
        enter(x_.from(first), count, stack.final_norm);
        for (int index = 0; index < model_.shape.decoder_layers; ++index) {
            multiply(model_.decoder.layers[index].cross_kv, Epilogue::store, hidden_);
            for (int r = 0; r < count; ++r) keep(hidden_[r], memories[first + r], index);
        }
    });
}

const Input& Forward::decode(const Row* rows, int count) {
    const Stack& stack = model_.decoder;
    embed(stack, rows, count);
    for (int index = 0; index < model_.shape.decoder_layers; ++index) {
        const Layer& layer = stack.layers[index];
        if (model_.shape.ssru) {
            recur(layer, index, rows, count);
        } else {
            enter(x_, count, layer.self_norm);
            multiply(layer.qkv, Epilogue::store, projected_);
            for (int r = 0; r < count; ++r)
                keep(projected_[r] + model_.key_width, rows[r].self.slots[rows[r].position], index);
            attend(&stack, index, rows, count, projected_);
            leave(x_, count, layer.self_out, hidden_, layer.self_norm);
        }

        enter(x_, count, layer.cross_norm);
        multiply(layer.cross_q, Epilogue::store, projected_);
        attend(nullptr, index, rows, count, projected_);
        leave(x_, count, layer.cross_out, hidden_, layer.cross_norm);

        feed_forward(layer, model_.shape.encoder_layers + index, x_, count);
    }
    enter(x_, count, stack.final_norm);
    return input_;
}

void Forward::embed(const Stack& stack, const Row* rows, size_t count) {
    const int width = model_.width;
    const float *factors = stack.embedding_scales, *offsets = factors + width;
    for (size_t r = 0; r < count; ++r) {
        float* x = x_[r];
        if (rows[r].token < 0) {
            std::fill_n(x, width, 0.f);
        } else {
            read_row(stack.embedding, rows[r].token, x);
            for (int i = 0; i < width; ++i) x[i] = x[i] * factors[i] + offsets[i];
        }
        if (stack.positions) {
            const float* position = stack.positions + size_t(rows[r].position) * width;
            for (int i = 0; i < width; ++i) x[i] += position[i];
        }
        if (model_.shape.embedding_norm) model_.kernels.normalise(x, stack.embedding_norm, x);
    }
}

// Makes `input_` from x, normalised on the way if asked.
void Forward::prepare(Table x, int count, int width, const Norm* norm) {
    const Table source = norm ? normed_ : x;
    input_.rows = count, input_.floats = source.data, input_.stride = source.stride;
    for (int r = 0; norm && r < count; ++r) model_.kernels.normalise(x[r], *norm, normed_[r]);
    for (int r = 0; model_.shape.int8 && r < count; ++r)
        model_.kernels.quantise(source[r], width, input_, r);
}

// The two ends of a residual connection. The norm is at one or the other.
void Forward::enter(Table x, int count, const Norm& norm) {
    prepare(x, count, model_.width, model_.shape.norm_first ? &norm : nullptr);
}

void Forward::leave(Table x, int count, const Matrix& matrix, Table hidden, const Norm& norm) {
    if (matrix.layout == Layout::by_input) {
        add_sparse(hidden, count, matrix, x);
    } else {
        prepare(hidden, count, matrix.inputs, nullptr);
        multiply(matrix, Epilogue::add, x);
    }
    normalise_after(x, count, norm);
}

void Forward::normalise_after(Table x, int count, const Norm& norm) {
    if (!model_.shape.norm_first)
        for (int r = 0; r < count; ++r) model_.kernels.normalise(x[r], norm, x[r]);
}

void Forward::multiply(const Matrix& matrix, Epilogue epilogue, Table out) {
    constexpr int kGroup = 4;  // panels that the widest kernel takes at once
    const int panels = matrix.outputs / kPanel, groups = (panels + kGroup - 1) / kGroup;
    split(groups, work_of(matrix, input_.rows), [&](int first, int last, int) {
        first *= kGroup, last = std::min(last * kGroup, panels);
        model_.kernels.matmul(input_, matrix, first, last, epilogue, out.data + first * kPanel,
                              out.stride);
    });
}

void Forward::add_sparse(Table hidden, int count, const Matrix& matrix, Table out) {
    const size_t scratch = sparse_scratch(matrix.outputs, matrix.inputs);
    const size_t work = size_t(matrix.outputs) * matrix.inputs * count;
    split(count, work, [&](int first, int last, int thread) {
        for (int r = first; r < last; ++r)
            model_.kernels.add_sparse(hidden[r], matrix, sparse_scratch_ + thread * scratch,
                                      out[r]);
    });
}

// In int8, the decoder's keys and values are rounded too: reading them is bound by memory.
void Forward::keep(const float* keys_and_values, Slot slot, int layer) {
    const Shape& shape = model_.shape;
    const int keys = model_.key_width, both = keys + model_.value_width;
    slot += layer * model_.layer_bytes;
    if (!shape.int8) {
        std::memcpy(slot, keys_and_values, sizeof(float) * both);
        return;
    }
    const auto bytes = reinterpret_cast<int8_t*>(slot);
    const auto scales = reinterpret_cast<float*>(slot + both);
    model_.kernels.quantise_heads(keys_and_values, shape.heads, shape.d_k, bytes, scales);
    model_.kernels.quantise_heads(keys_and_values + keys, shape.heads, shape.d_v, bytes + keys,
                                  scales + shape.heads);
}

// The SSRU. The rows go in order, since a forced target's row continues the one before it.
void Forward::recur(const Layer& layer, int index, const Row* rows, int count) {
    enter(x_, count, layer.self_norm);
    multiply(layer.ssru, Epilogue::store, hidden_);
    for (int r = 0; r < count; ++r) {
        const Span own = rows[r].self;
        auto state = [&](int back) {
            return reinterpret_cast<float*>(own.slots[own.count - back] +
                                            index * model_.layer_bytes);
        };
        model_.kernels.recur(hidden_[r], model_.width, rows[r].position ? state(2) : nullptr,
                             state(1), x_[r]);
    }
    normalise_after(x_, count, layer.self_norm);
}

// Self-attention in the stack `self`, or cross-attention if that is null. Fills `hidden_`.
void Forward::attend(const Stack* self, int layer, const Row* rows, int count, Table queries) {
    const Shape& shape = model_.shape;
    const auto kernel = shape.int8 && self != &model_.encoder ? model_.kernels.attend_bytes
                                                              : model_.kernels.attend_floats;
    auto seen_by = [&](int r) { return self ? rows[r].self : rows[r].memory; };
    int starts[kBlockRows + 1], groups = 0;  // of rows that see the same tokens
    for (int r = 0; r < count; ++r)
        if (!r || r == starts[groups - 1] + kMaxQueries ||
            seen_by(r).slots != seen_by(r - 1).slots || seen_by(r).count != seen_by(r - 1).count)
            starts[groups++] = r;
    starts[groups] = count;
    const size_t work =
        size_t(16) * count * seen_by(0).count * (model_.key_width + model_.value_width);
    split(groups, work, [&](int first, int last, int thread) {
        for (int group = first; group < last; ++group) {
            const int r = starts[group], size = starts[group + 1] - r;
            const Span seen = seen_by(r);
            const float* bias = self ? self->relative_bias : nullptr;
            if (bias) bias += shape.max_length - rows[r].position;
            const int after = r + size;
            const bool is_far = after < count && rows[after].memory.slots != rows[r].memory.slots;
            float* weights = attention_weights_[thread];
            kernel({queries[r], queries.stride, size, seen, layer * model_.layer_bytes, shape.heads,
                    shape.d_k, shape.d_v, bias, model_.bias_stride, weights, hidden_[r],
                    hidden_.stride, is_far ? seen_by(after) : Span{}});
            for (int q = 0; !self && q < size; ++q, weights += shape.heads * padded(seen.count))
                report_attention(rows[r + q], layer, weights, attention_sums_[r + q]);
        }
    });
}

// `weights` is [head][padded(source tokens)]. `sums` is the row's own, from layer to layer.
void Forward::report_attention(const Row& row, int layer, const float* weights, float* sums) const {
    const int heads = model_.shape.heads, layers = model_.shape.decoder_layers;
    const size_t count = row.memory.count, stride = padded(row.memory.count);
    for (int head = 0; row.cross_weights && head < heads; ++head)
        std::copy_n(weights + head * stride, count,
                    row.cross_weights + (layer * heads + head) * count);
    if (!row.coverage || layer < layers / 2) return;
    if (layer == layers / 2) std::fill_n(sums, stride, 0.f);
    for (int head = 0; head < heads; ++head, weights += stride)
        for (size_t i = 0; i < stride; ++i) sums[i] += weights[i];
    if (layer + 1 < layers) return;
    const float share = 1.f / float(heads * (layers - layers / 2));
    for (size_t i = 0; i < count; ++i) row.coverage[i] = std::max(row.coverage[i], share * sums[i]);
}

void Forward::feed_forward(const Layer& layer, int index, Table x, int count) {
    enter(x, count, layer.feed_forward_norm);
    multiply(layer.w_1, model_.shape.activation, hidden_);
    if (model_.shape.gated) multiply(layer.w_gate, Epilogue::multiply, hidden_);
    leave(x, count, layer.w_2, hidden_, layer.feed_forward_norm);
    for (int r = 0; active_units && r < count; ++r)
        active_units[index] +=
            layer.w_2.inputs - std::count(hidden_[r], hidden_[r] + layer.w_2.inputs, 0.f);
}

}  // namespace zhuyi
