#include "output.h"

#include <cmath>

namespace zhuyi {
namespace {

// Tiles are summed in their own order, so the result is the same whichever thread made each.
Mass joined(const Mass* parts, int count) {
    Mass total{parts[0].largest, 0};
    for (int i = 1; i < count; ++i) total.largest = std::max(total.largest, parts[i].largest);
    for (int i = 0; i < count; ++i)
        total.sum += parts[i].sum * std::exp(parts[i].largest - total.largest);
    return total;
}

float log_probability(float logit, Mass total) {
    const float value = logit - total.largest - std::log(total.sum);
    return logit > kRuledOut && value > kRuledOut ? std::min(value, 0.f) : -INFINITY;
}

}  // namespace

LogitScan::LogitScan(Model& model, Forward& forward)
    : model_(model),
      forward_(forward),
      tiles_((model.output.outputs + kTile - 1) / kTile),
      logits_(forward.arena().take<float>(size_t(model.threads) * kBlockRows * kTileStride)),
      masses_(forward.arena().take<Mass>(size_t(kBlockRows) * tiles_)),
      leaders_(model.threads * kBlockRows) {}

void LogitScan::scan(const Input& input, Query* const* queries) {
    const Matrix& matrix = model_.output;
    for (int thread = 0; thread < model_.threads; ++thread)
        for (int r = 0; r < input.rows; ++r) leaders_[thread * kBlockRows + r].reset(k_);
    auto some_tiles = [&](int first, int last, int thread) {
        float* logits = logits_ + size_t(thread) * kBlockRows * kTileStride;
        for (int tile = first; tile < last; ++tile) {
            const int start = tile * kTile, size = std::min(kTile, matrix.outputs - start);
            model_.kernels.matmul(input, matrix, start / kPanel, (start + size) / kPanel,
                                  Epilogue::store, logits, kTileStride);
            for (int r = 0; r < input.rows; ++r)
                read_tile(logits + r * kTileStride, tile, r, leaders_[thread * kBlockRows + r],
                          *queries[r]);
        }
    };
    forward_.split(tiles_, Forward::work_of(matrix, input.rows), some_tiles);
}

void LogitScan::read_tile(const float* logits, int tile, int row, Leaders& leaders, Query& query) {
    const int start = tile * kTile, real = std::min(kTile, model_.shape.vocab - start);
    const Mass mass = masses_[row * tiles_ + tile] = model_.kernels.exp_sum(logits, padded(real));
    for (size_t w = 0; w < query.wanted.size(); ++w)
        if (const int64_t id = std::max<int64_t>(query.wanted[w], 0); id / kTile == tile)
            query.wanted_log_probs[w] = logits[id - start];
    if (query.all_log_probs) std::copy_n(logits, real, query.all_log_probs + start);
    if (!k_ || !(mass.largest >= leaders.bar())) return;
    // The first logits raise the bar a lot, so they go in small parts.
    for (int first = 0, size; first < real; first += size) {
        size = std::min(tile ? kTile : std::max(first, kPanel), padded(real) - first);
        int places[kTile];
        const int count = model_.kernels.find_all(logits + first, size, leaders.bar(), places);
        for (int n = 0; n < count; ++n) {
            const int i = first + places[n];
            if (i >= real || logits[i] < leaders.bar() || query.bans(start + i)) continue;
            leaders.add({logits[i], start + i});
        }
    }
}

void LogitScan::best(int row, std::vector<Candidate>& found) {
    Leaders& all = leaders_[row];
    for (int thread = 1; thread < model_.threads; ++thread) {
        const Leaders& more = leaders_[thread * kBlockRows + row];
        for (int i = 0; i < more.size(); ++i) all.add(more[i]);
    }
    all.trim(k_);
    found.resize(all.size());
    for (int i = 0; i < all.size(); ++i) found[i] = all[i];
    std::sort(found.begin(), found.end(), beats);
}

void LogitScan::answer(const Input& input, Query* const* queries) {
    k_ = 0;
    for (int r = 0; r < input.rows; ++r) {
        k_ = std::max(k_, queries[r]->k);
        queries[r]->wanted_log_probs.resize(queries[r]->wanted.size());
    }
    scan(input, queries);
    for (int r = 0; r < input.rows; ++r) {
        Query& query = *queries[r];
        const Mass total = joined(masses_ + r * tiles_, tiles_);
        best(r, query.best);
        query.best.resize(std::min<size_t>(query.best.size(), query.k));
        for (Candidate& each : query.best) each.logit = log_probability(each.logit, total);
        for (float& each : query.wanted_log_probs) each = log_probability(each, total);
        if (float* all = query.all_log_probs)
            for (int i = 0; i < model_.shape.vocab; ++i) all[i] = log_probability(all[i], total);
    }
}

}  // namespace zhuyi
