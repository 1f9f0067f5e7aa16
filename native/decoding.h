// One encoded batch and its cache. Every id and index is checked here, before it is used.
#pragma once

#include "output.h"

namespace zhuyi {

using Sentence = std::vector<int64_t>;

struct Forced {
    std::vector<float> log_probs;  // [position]
    std::vector<float> attention;  // [position][layer][source token], if asked for
};

class Decoding {
public:
    Decoding(Model& model, const std::vector<Sentence>& sources, int max_steps);

    // Row i continues the last step's row parents[i] with tokens[i]. At the first step the
    // parents are sources, and the tokens are unused.
    void step(const int64_t* parents, const int64_t* tokens, size_t rows, const Question& question);

    // The log-probability of each token of each source's target.
    std::vector<Forced> force(const std::vector<Sentence>& targets, bool attention);

    int vocab() const { return model_.shape.vocab; }

private:
    void run(const std::vector<Row>& rows, const Question& question);
    Span memory_of(size_t source) const {
        return {memory_[source].data(), int(memory_[source].size())};
    }

    Model& model_;
    const int max_steps_;
    Forward forward_;
    Output output_;
    std::mutex mutex_;
    std::vector<std::vector<Slot>> memory_;
    // Keys and values never move. When beams fork, only this table of ancestors is copied.
    std::vector<Slot> ancestors_;  // [row][step]
    std::vector<size_t> owners_;   // each row's source
    int steps_ = 0;
};

}  // namespace zhuyi
