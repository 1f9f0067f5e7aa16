// The output matmul, the softmax's sum and the top k, fused: the logits exist a tile at a time.
#pragma once

#include "forward.h"
#include "leaders.h"

namespace zhuyi {

// What is asked about one row's next token, and the answers.
struct Query {
    int k = 0;
    Sentence wanted, banned;  // -1 is no id
    // The tokens of its softmax, if the model has a shortlist. A wanted one that is not among them
    // is scored as if it alone were added.
    const Selection* shortlist = nullptr;
    float* all_log_probs = nullptr;  // [vocab], if wanted; bans don't apply to it
    std::vector<Candidate> best;     // at most k, best first, with log-probabilities as logits
    std::vector<float> wanted_log_probs;

    bool bans(int id) const { return std::find(banned.begin(), banned.end(), id) != banned.end(); }
    int id_at(int column) const { return shortlist ? shortlist->id(column) : column; }
    int column_of(int64_t id) const {
        return id < 0 ? 0 : shortlist ? shortlist->column(id) : int(id);
    }
};

// Goes through the logits of a block of rows. It finds each row's mass and its best few.
class LogitScan {
public:
    LogitScan(Model& model, Forward& forward);

    void answer(const Input& input, Query* queries);  // a query for each row

private:
    static constexpr int kTile = 512, kTileStride = kTile + kPanel;

    void scan_vocabulary(const Input& input, Query* queries);
    void scan_shortlists(const Input& input, Query* queries);
    void read_tile(const float* logits, int tile, int row, Leaders& leaders, Query& query);
    float unlisted_log_prob(const Input& input, int row, int id, Mass listed);
    void best(int row, Query& query);
    int columns(const Query& query) const;

    Model& model_;
    Forward& forward_;
    const int tiles_;
    const size_t thread_logits_, thread_bytes_;
    float* logits_;                 // [thread][row][tile], or [thread][shortlist]
    uint8_t* bytes_;                // [thread]: the scratch of `multiply_listed`
    Mass* masses_;                  // [row][tile]
    std::vector<Leaders> leaders_;  // [thread][row]
};

}  // namespace zhuyi
