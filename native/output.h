// The output matmul, the softmax's sum and the top k, fused: the logits exist a tile at a time.
#pragma once

#include "forward.h"

namespace zhuyi {

// What is asked of each row, and where the answers go. Every table is row-major; -1 is no id.
struct Question {
    int k = 0, wanted_count = 0, banned_count = 0;
    const int64_t *wanted = nullptr, *banned = nullptr;
    int64_t* ids = nullptr;      // [row][k], best first; the lower id wins a tie
    float* log_probs = nullptr;  // [row][k]
    float* wanted_log_probs = nullptr;
    float* all_log_probs = nullptr;  // [row][vocab], if wanted; bans don't apply to it
};

class Output {
public:
    Output(Model& model, Forward& forward);

    // The rows of `input` are the question's rows from `first_row` on.
    void answer(const Input& input, const Question& question, size_t first_row);

private:
    struct Candidate {
        float logit;
        int id;
        bool beats(const Candidate& other) const {
            return logit > other.logit || (logit == other.logit && id < other.id);
        }
    };
    struct Mass {  // of one tile of one row: the sum of exp(logit - largest)
        float largest, sum;
    };

    void read_tile(const float* logits, int tile, const Question& question, size_t row, Mass& mass,
                   Candidate* best) const;
    void conclude(const Question& question, size_t row, int block_row);
    Candidate* best_of(int thread, int block_row, int k) {
        return best_.data() + (size_t(thread) * kBlockRows + block_row) * k;
    }
    static void insert(Candidate* best, int k, Candidate candidate);

    Model& model_;
    Forward& forward_;
    const int tiles_;
    float* logits_;  // [thread][block row][tile]
    Mass* masses_;   // [block row][tile]
    std::vector<Candidate> best_;
};

}  // namespace zhuyi
