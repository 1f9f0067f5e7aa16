// One encoded batch and its cache, for scoring and for the searches that run in Python.
// Every id and index is checked here, before it is used.
#pragma once

#include "output.h"

namespace zhuyi {

struct Forced {
    std::vector<float> log_probs;  // [position]
    std::vector<float> attention;  // [position][layer][head][source token], if asked for
};

class Decoding {
public:
    Decoding(Model& model, const std::vector<Sentence>& sources, int max_steps);

    // Row i continues the last step's row parents[i] with tokens[i]. At the first step the
    // parents are sources, and the tokens are unused.
    void step(const Sentence& parents, const Sentence& tokens, std::vector<Query>& queries);

    // The log-probability of each token of each source's target.
    std::vector<Forced> force(const std::vector<Sentence>& targets, bool attention);

    // For each layer, the hidden units that aren't zero in the sources and in these targets.
    std::vector<int64_t> active_units(const std::vector<Sentence>& targets);

    const Model& model() const { return model_; }

private:
    using Slots = std::vector<std::vector<Slot>>;

    std::vector<Row> rows_of(const std::vector<Sentence>& targets, Slots& slots);
    void run(const std::vector<Row>& rows, std::vector<Query>& queries);

    Model& model_;
    const int max_steps_;
    Forward forward_;
    LogitScan scan_;
    std::mutex mutex_;
    Slots memories_;
    std::vector<std::unique_ptr<Selection>> shortlists_;  // for each source
    // Keys and values never move. When beams fork, only this table of ancestors is copied.
    std::vector<Slot> ancestors_;  // [row][step]
    std::vector<size_t> owners_;   // each row's source
    std::vector<int64_t> active_units_;
    int steps_ = 0;
};

}  // namespace zhuyi
