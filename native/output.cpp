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
      thread_logits_(model.shortlist ? model.output.outputs : kBlockRows * kTileStride),
      thread_bytes_(listed_scratch(model.width)),
      logits_(forward.arena().take<float>(model.threads * thread_logits_)),
      bytes_(forward.arena().take<uint8_t>(model.threads * thread_bytes_)),
      masses_(forward.arena().take<Mass>(size_t(kBlockRows) * tiles_)),
      leaders_(model.threads * kBlockRows) {}

int LogitScan::columns(const Query& query) const {
    return query.shortlist ? query.shortlist->size() : model_.shape.vocab;
}

void LogitScan::scan_vocabulary(const Input& input, Query* queries) {
    const Matrix& matrix = model_.output;
    auto some_tiles = [&](int first, int last, int thread) {
        float* logits = logits_ + thread * thread_logits_;
        for (int tile = first; tile < last; ++tile) {
            const int start = tile * kTile, size = std::min(kTile, matrix.outputs - start);
            model_.kernels.matmul(input, matrix, start / kPanel, (start + size) / kPanel,
                                  Epilogue::store, logits, kTileStride);
            for (int r = 0; r < input.rows; ++r)
                read_tile(logits + r * kTileStride, tile, r, leaders_[thread * kBlockRows + r],
                          queries[r]);
        }
    };
    forward_.split(tiles_, Forward::work_of(matrix, input.rows), some_tiles);
}

void LogitScan::scan_shortlists(const Input& input, Query* queries) {
    auto some_rows = [&](int first, int last, int thread) {
        float* logits = logits_ + thread * thread_logits_;
        for (int r = first; r < last; ++r) {
            const Matrix& matrix = queries[r].shortlist->matrix();
            model_.kernels.multiply_listed(input, r, matrix, bytes_ + thread * thread_bytes_,
                                           logits);
            for (int tile = 0; tile * kTile < matrix.outputs; ++tile)
                read_tile(logits + tile * kTile, tile, r, leaders_[r], queries[r]);
        }
    };
    forward_.split(input.rows, input.rows * Forward::work_of(queries->shortlist->matrix(), 1),
                   some_rows);
}

void LogitScan::read_tile(const float* logits, int tile, int row, Leaders& leaders, Query& query) {
    const int start = tile * kTile, real = std::min(kTile, columns(query) - start);
    const Mass mass = masses_[row * tiles_ + tile] = model_.kernels.exp_sum(logits, padded(real));
    for (size_t w = 0; w < query.wanted.size(); ++w)
        if (const int i = query.column_of(query.wanted[w]) - start; i >= 0 && i < real)
            query.wanted_log_probs[w] = logits[i];
    if (query.all_log_probs)
        for (int i = 0; i < real; ++i) query.all_log_probs[query.id_at(start + i)] = logits[i];
    if (!query.k || !(mass.largest >= leaders.bar())) return;
    // The first logits raise the bar a lot, so they go in small parts.
    for (int first = 0, size; first < real; first += size) {
        size = std::min(tile ? kTile : std::max(first, kPanel), padded(real) - first);
        int places[kTile + kSparePlaces];
        const int count = model_.kernels.find_all(logits + first, size, leaders.bar(), places);
        for (int n = 0; n < count; ++n) {
            const int i = first + places[n];
            if (i >= real || logits[i] < leaders.bar()) continue;
            if (const int id = query.id_at(start + i); !query.bans(id))
                leaders.add({logits[i], id});
        }
    }
}

float LogitScan::unlisted_log_prob(const Input& input, int row, int id, Mass listed) {
    const Selection alone(model_.output, {id});
    model_.kernels.multiply_listed(input, row, alone.matrix(), bytes_, logits_);
    const Mass parts[] = {listed, {*logits_, 1}};
    return log_probability(*logits_, joined(parts, 2));
}

void LogitScan::best(int row, Query& query) {
    Leaders& all = leaders_[row];
    for (int thread = 1; thread < model_.threads; ++thread) {
        const Leaders& more = leaders_[thread * kBlockRows + row];
        for (int i = 0; i < more.size(); ++i) all.add(more[i]);
    }
    all.trim(query.k);
    query.best.resize(all.size());
    for (int i = 0; i < all.size(); ++i) query.best[i] = all[i];
    std::sort(query.best.begin(), query.best.end(), beats);
}

void LogitScan::answer(const Input& input, Query* queries) {
    for (int r = 0; r < input.rows; ++r) {
        queries[r].wanted_log_probs.resize(queries[r].wanted.size());
        for (int thread = 0; thread < model_.threads; ++thread)
            leaders_[thread * kBlockRows + r].reset(queries[r].k);
    }
    if (model_.shortlist)
        scan_shortlists(input, queries);
    else
        scan_vocabulary(input, queries);
    for (int r = 0; r < input.rows; ++r) {
        Query& query = queries[r];
        const Mass total = joined(masses_ + r * tiles_, (columns(query) + kTile - 1) / kTile);
        best(r, query);
        for (Candidate& each : query.best) each.logit = log_probability(each.logit, total);
        for (size_t w = 0; w < query.wanted.size(); ++w) {
            float& value = query.wanted_log_probs[w];
            value = query.column_of(query.wanted[w]) < 0
                        ? unlisted_log_prob(input, r, int(query.wanted[w]), total)
                        : log_probability(value, total);
        }
        if (float* all = query.all_log_probs)
            for (int i = 0; i < model_.shape.vocab; ++i) all[i] = log_probability(all[i], total);
    }
}

}  // namespace zhuyi
