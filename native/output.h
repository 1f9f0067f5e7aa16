// The output matmul, the softmax's sum and the top k, fused: the logits exist a tile at a time.
#pragma once

#include "forward.h"
#include "leaders.h"

namespace zhuyi {

// What is asked about one row's next token, and the answers.
struct Query {
    int k = 0;
    Sentence wanted, banned;           // -1 is no id
    const Sentence* source = nullptr;  // set if a screened answer will do
    float* all_log_probs = nullptr;    // [vocab], if wanted; bans don't apply to it
    std::vector<Candidate> best;       // at most k, best first, with log-probabilities as logits
    std::vector<float> wanted_log_probs;

    bool bans(int id) const { return std::find(banned.begin(), banned.end(), id) != banned.end(); }
};

Mass joined(const Mass* parts, int count);
float log_probability(float logit, Mass total);

// Goes through a matrix's logits for a block of rows. It finds each row's mass and its best few.
class LogitScan {
public:
    LogitScan(Model& model, Forward& forward);

    // With `queries`, banned ids are left out of the best, and wanted logits are noted.
    void run(const Input& input, const Matrix& matrix, int k, Query* const* queries);

    Mass mass(int row) const;
    void best(int row, std::vector<Candidate>& found);  // in the order of their ids

private:
    static constexpr int kTile = 256, kTileStride = kTile + kPanel;

    void read_tile(const float* logits, int tile, int row, Leaders& leaders, Query* query);

    Model& model_;
    Forward& forward_;
    const int tiles_;
    int k_ = 0;
    float* logits_;                 // [thread][row][tile]
    int8_t* panels_;                // [thread][tile][inputs]
    Mass* masses_;                  // [row][tile]
    std::vector<Leaders> leaders_;  // [thread][row]
};

// Exact answers for the rows of `input`.
void answer_exactly(Model& model, LogitScan& scan, const Input& input, Query* const* queries);

}  // namespace zhuyi
