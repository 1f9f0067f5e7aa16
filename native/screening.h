// The output layer in two passes: every logit roughly, through the model's screen, and then the
// best of them and the source's own tokens exactly. The rough logits stand in for the others in
// the softmax's sum.
#pragma once

#include "output.h"

namespace zhuyi {

class Screening {
public:
    Screening(Model& model, Forward& forward);

    // Each row is screened if it and the model allow that, and otherwise answered exactly.
    void answer(const Input& input, Query* const* queries);

private:
    struct alignas(64) Scratch {  // of one thread
        std::vector<Candidate> rough;
        std::vector<int> ids;
        std::vector<float> logits;
        std::vector<bool> is_candidate;
    };

    bool allows(const Query& query) const;
    void scan_roughly(const Input& input);
    Mass mass_of(std::vector<float>& logits) const;
    bool rescore(const Input& input, int row, Query& query, Scratch& scratch);

    Model& model_;
    Forward& forward_;
    LogitScan scan_;
    float* reduced_;  // [row][rank]
    Input input_;     // the reduced rows, and later those that need exact answers
    std::vector<Scratch> scratch_;
};

}  // namespace zhuyi
