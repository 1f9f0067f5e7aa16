// The output matmul, the softmax's sum and the top k, fused: the logits exist a tile at a time.
#pragma once

#include "forward.h"
#include "leaders.h"

namespace zhuyi {

// What is asked about one row's next token, and the answers.
struct Query {
    int k = 0;
    Sentence wanted, banned;         // -1 is no id
    float* all_log_probs = nullptr;  // [vocab], if wanted; bans don't apply to it
    std::vector<Candidate> best;     // at most k, best first, with log-probabilities as logits
    std::vector<float> wanted_log_probs;

    bool bans(int id) const { return std::find(banned.begin(), banned.end(), id) != banned.end(); }
};

// Goes through the logits of a block of rows. It finds each row's mass and its best few.
class LogitScan {
public:
    LogitScan(Model& model, Forward& forward);

    void answer(const Input& input, Query* const* queries);  // a query for each row

private:
    static constexpr int kTile = 256, kTileStride = kTile + kPanel;

    void scan(const Input& input, Query* const* queries);
    void read_tile(const float* logits, int tile, int row, Leaders& leaders, Query& query);
    void best(int row, std::vector<Candidate>& found);

    Model& model_;
    Forward& forward_;
    const int tiles_;
    int k_ = 0;
    float* logits_;                 // [thread][row][tile]
    Mass* masses_;                  // [row][tile]
    std::vector<Leaders> leaders_;  // [thread][row]
};

}  // namespace zhuyi
