#include "output.h"

#include <climits>
#include <cmath>

namespace zhuyi {
namespace {

constexpr int kTile = 256, kTileStride = kTile + kPanel;
constexpr float kRuledOut = -1e29f;  // the packed bias puts padding and a masked id below this

}  // namespace

Output::Output(Model& model, Forward& forward)
    : model_(model),
      forward_(forward),
      tiles_((model.output.outputs + kTile - 1) / kTile),
      logits_(forward.arena().take<float>(size_t(model.threads) * kBlockRows * kTileStride)),
      masses_(forward.arena().take<Mass>(size_t(kBlockRows) * tiles_)) {}

void Output::answer(const Input& input, const Question& question, size_t first_row) {
    const Matrix& matrix = model_.output;
    const int k = question.k;
    best_.resize(size_t(model_.threads) * kBlockRows * k);
    for (int thread = 0; thread < model_.threads; ++thread)
        std::fill_n(best_of(thread, 0, k), size_t(input.rows) * k, Candidate{kRuledOut, INT_MAX});
    forward_.split(tiles_, Forward::work_of(matrix, input.rows),
                   [&](int first, int last, int thread) {
                       float* logits = logits_ + size_t(thread) * kBlockRows * kTileStride;
                       for (int tile = first; tile < last; ++tile) {
                           const int end = std::min((tile + 1) * kTile, matrix.outputs);
                           model_.kernels.matmul(input, matrix, tile * kTile / kPanel,
                                                  end / kPanel, Epilogue::store, logits, kTileStride);
                           for (int r = 0; r < input.rows; ++r)
                               read_tile(logits + r * kTileStride, tile, question, first_row + r,
                                         masses_[r * tiles_ + tile], best_of(thread, r, k));
                       }
                   });
    for (int r = 0; r < input.rows; ++r) conclude(question, first_row + r, r);
}

void Output::read_tile(const float* logits, int tile, const Question& q, size_t row, Mass& mass,
                       Candidate* best) const {
    const int start = tile * kTile, vocab = model_.shape.vocab;
    const int real = std::min(kTile, vocab - start), width = padded(real);
    model_.kernels.exp_sum(logits, width, &mass.largest, &mass.sum);
    for (size_t w = row * q.wanted_count; w < (row + 1) * q.wanted_count; ++w)
        if (const int64_t id = std::max<int64_t>(q.wanted[w], 0); id / kTile == tile)
            q.wanted_log_probs[w] = logits[id - start];
    if (q.all_log_probs) std::copy_n(logits, real, q.all_log_probs + row * vocab + start);
    if (!q.k || !(mass.largest >= best[q.k - 1].logit)) return;
    const int64_t *banned = q.banned + row * q.banned_count, *end = banned + q.banned_count;
    for (int i = 0; (i = model_.kernels.find(logits, i, width, best[q.k - 1].logit)) < real; ++i)
        if (std::find(banned, end, start + i) == end) insert(best, q.k, {logits[i], start + i});
}

void Output::insert(Candidate* best, int k, Candidate candidate) {
    int place = k - 1;
    if (!candidate.beats(best[place])) return;
    for (; place > 0 && candidate.beats(best[place - 1]); --place) best[place] = best[place - 1];
    best[place] = candidate;
}

// Tiles are summed in their own order, so the result is the same whichever thread made each.
void Output::conclude(const Question& q, size_t row, int block_row) {
    const Mass* masses = masses_ + block_row * tiles_;
    float largest = masses[0].largest, sum = 0;
    for (int tile = 1; tile < tiles_; ++tile) largest = std::max(largest, masses[tile].largest);
    for (int tile = 0; tile < tiles_; ++tile)
        sum += masses[tile].sum * std::exp(masses[tile].largest - largest);
    const float log_sum = std::log(sum);
    auto log_prob = [&](float logit) {
        const float value = logit - largest - log_sum;
        return logit > kRuledOut && value > kRuledOut ? std::min(value, 0.f) : -INFINITY;
    };

    Candidate* best = best_of(0, block_row, q.k);
    for (int thread = 1; thread < model_.threads; ++thread)
        for (int i = 0; i < q.k; ++i) insert(best, q.k, best_of(thread, block_row, q.k)[i]);
    for (int i = 0; i < q.k; ++i) {
        q.ids[row * q.k + i] = best[i].id == INT_MAX ? 0 : best[i].id;
        q.log_probs[row * q.k + i] = log_prob(best[i].logit);
    }
    for (size_t w = row * q.wanted_count; w < (row + 1) * q.wanted_count; ++w)
        q.wanted_log_probs[w] = log_prob(q.wanted_log_probs[w]);
    if (const size_t vocab = model_.shape.vocab; q.all_log_probs)
        for (size_t i = row * vocab; i < (row + 1) * vocab; ++i)
            q.all_log_probs[i] = log_prob(q.all_log_probs[i]);
}

}  // namespace zhuyi
