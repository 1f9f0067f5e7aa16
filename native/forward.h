// The forward pass, over rows of tokens. There is no padding: a row is one real token.
#pragma once

#include "model.h"

namespace zhuyi {

inline Span span_of(const std::vector<Slot>& slots) { return {slots.data(), int(slots.size())}; }

struct Row {
    int token, position;
    Span self;                       // what it attends to. In the decoder its own slot is the last.
    Span memory;                     // the encoder's output, for a decoder row
    float* cross_weights = nullptr;  // if set: receives [layer][head][memory.count]
    // If set, [memory.count]: is raised to the mean cross-attention of the later half of the
    // layers.
    float* coverage = nullptr;
};

// One batch's working memory. A row's result never depends on the other rows or on the threads.
class Forward {
public:
    explicit Forward(Model& model);
    ~Forward();
    Forward(const Forward&) = delete;

    Slot new_slot();
    void free_slot(Slot slot) { free_slots_.push_back(slot); }

    // Returns each source's slots, which hold the decoder's view of it.
    std::vector<std::vector<Slot>> encode(const std::vector<const Sentence*>& sources);

    // Up to kBlockRows rows. Returns the input of the output map.
    const Input& decode(const Row* rows, int count);

    // Calls task(first, last, thread) on ranges that cover [0, count), on the helpers too if
    // they are free and the `work`, in multiplications, is worth a hand-over.
    template <class Task>
    void split(int count, size_t work, Task task) {
        const int parts =
            std::min<size_t>({size_t(count), 2 * size_t(model_.threads), work / kPartWork});
        if (parts > 1)
            if (auto claim = model_.claim_helpers()) {
                auto part = [&](int index, int thread) {
                    task(int(int64_t(count) * index / parts),
                         int(int64_t(count) * (index + 1) / parts), thread);
                };
                return model_.helpers().run(parts, part);
            }
        task(0, count, 0);
    }

    // Reading a weight from memory costs about as much as using it on a few rows.
    static size_t work_of(const Matrix& m, int rows) {
        return size_t(m.outputs) * m.inputs * (rows + 4);
    }

    Arena& arena() { return *arena_; }

    // If set: for each layer, the encoder's first, a count of the nonzero hidden units.
    int64_t* active_units = nullptr;

    // Calls work(first, count) on blocks of equal size, none above kBlockRows.
    template <class Work>
    static void in_blocks(size_t total, Work work) {
        const size_t blocks = (total + kBlockRows - 1) / kBlockRows;
        for (size_t block = 0; block < blocks; ++block) {
            const size_t first = total * block / blocks;
            work(first, int(total * (block + 1) / blocks - first));
        }
    }

private:
    static constexpr size_t kPartWork = 250'000;

    struct Table {  // row-major floats
        float* data;
        size_t stride;
        float* operator[](size_t row) const { return data + row * stride; }
        Table from(size_t row) const { return {(*this)[row], stride}; }
    };

    Table table(size_t rows, int width);
    void encode_rows(const std::vector<Row>& rows, const Slot* memories);
    void embed(const Stack& stack, const Row* rows, size_t count);
    void prepare(Table x, int count, int width, const Norm* norm);
    void enter(Table x, int count, const Norm& norm);
    void leave(Table x, int count, const Matrix& matrix, Table hidden, const Norm& norm);
    void normalise_after(Table x, int count, const Norm& norm);
    void multiply(const Matrix& matrix, Epilogue epilogue, Table out);
    void keep(const float* keys_and_values, Slot slot, int layer);
    void attend(const Stack* self, int layer, const Row* rows, int count, Table queries);
    void recur(const Layer& layer, int index, const Row* rows, int count);
    void report_attention(const Row& row, int layer, const float* weights, float* sums) const;
    void add_sparse(Table hidden, int count, const Matrix& matrix, Table out);
    void feed_forward(const Layer& layer, int index, Table x, int count);

    Model& model_;
    std::unique_ptr<Arena> arena_;
    Table x_, projected_;      // a row for each token of a pass
    Table normed_, hidden_;    // a row for each token of a block
    Table attention_sums_;     // likewise, for coverage
    Table attention_weights_;  // a row for each thread
    int32_t* sparse_scratch_;  // likewise
    Input input_;
    std::vector<Slot> free_slots_;
    std::vector<Slot> encoder_slots_;  // the keys and values of each row of `projected_`
};

}  // namespace zhuyi
