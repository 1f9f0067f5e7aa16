#include "screening.h"

#include <cmath>

namespace zhuyi {

constexpr int kCandidatesPerAnswer = 8;  // a wider beam than this allows is answered exactly

Screening::Screening(Model& model, Forward& forward)
    : model_(model),
      forward_(forward),
      scan_(model, forward),
      reduced_(forward.arena().take<float>(size_t(kBlockRows) * model.width)),
      scratch_(model.threads) {
    input_.bytes = forward.arena().take<uint8_t>(size_t(kBlockRows) * model.width);
}

bool Screening::allows(const Query& query) const {
    return query.source && query.k && query.k * kCandidatesPerAnswer <= model_.screen.candidates;
}

void Screening::answer(const Input& input, Query* const* queries) {
    bool answered[kBlockRows];
    for (int r = 0; r < input.rows; ++r)
        answered[r] = !queries[r]->k && queries[r]->wanted.empty(), queries[r]->best.clear();
    if (std::any_of(queries, queries + input.rows, [&](Query* query) { return allows(*query); })) {
        scan_roughly(input);
        const size_t work = size_t(8) * input.rows * model_.screen.candidates * model_.width;
        forward_.split(input.rows, work, [&](int first, int last, int thread) {
            for (int r = first; r < last; ++r)
                if (allows(*queries[r]))
                    answered[r] = rescore(input, r, *queries[r], scratch_[thread]);
        });
    }

    input_.rows = int(std::count(answered, answered + input.rows, false));
    if (input_.rows == input.rows) return answer_exactly(model_, scan_, input, queries);
    Query* left[kBlockRows];
    for (int r = 0, count = 0; r < input.rows; ++r)
        if (!answered[r]) {
            model_.kernels.quantise(input.floats + r * input.stride, model_.width, input_, count);
            left[count++] = queries[r];
        }
    if (input_.rows) answer_exactly(model_, scan_, input_, left);
}

void Screening::scan_roughly(const Input& input) {
    const Screen& screen = model_.screen;
    const int rank = screen.down.outputs;
    model_.kernels.matmul(input, screen.down, 0, rank / kPanel, Epilogue::store, reduced_, rank);
    input_.rows = input.rows;
    for (int r = 0; r < input.rows; ++r)
        model_.kernels.quantise(reduced_ + r * rank, rank, input_, r);
    scan_.run(input_, screen.up, screen.candidates, nullptr);
}

Mass Screening::mass_of(std::vector<float>& logits) const {
    logits.resize(padded(int(logits.size()) + 1), -INFINITY);
    return model_.kernels.exp_sum(logits.data(), int(logits.size()));
}

// False if the bans leave too few candidates.
bool Screening::rescore(const Input& input, int row, Query& query, Scratch& scratch) {
    auto& [rough, ids, logits, is_candidate] = scratch;
    scan_.best(row, rough);
    ids.clear(), logits.clear(), is_candidate.resize(model_.shape.vocab);
    for (const Candidate& each : rough)
        ids.push_back(each.id), logits.push_back(each.logit), is_candidate[each.id] = true;
    if (model_.shape.shared_source)  // a rare name that is being copied is what a screen misses
        for (int64_t id : *query.source)
            if (!is_candidate[id]) ids.push_back(int(id)), is_candidate[id] = true;
    for (int id : ids) is_candidate[id] = false;
    const Mass all = scan_.mass(row);
    const Mass others{all.largest, std::max(all.sum - mass_of(logits).sum, 0.f)};

    logits.resize(ids.size());
    model_.kernels.some_outputs(input.floats + row * input.stride, model_.output, ids.data(),
                                int(ids.size()), logits.data());
    std::vector<Candidate>& best = query.best;
    for (size_t i = 0; i < ids.size(); ++i) {
        const Candidate each{logits[i], ids[i]};
        const bool is_full = int(best.size()) == query.k;
        if (!(each.logit > kRuledOut) || (is_full && !beats(each, best.back()))) continue;
        if (query.bans(each.id)) continue;
        if (is_full) best.pop_back();
        best.insert(std::upper_bound(best.begin(), best.end(), each, beats), each);
    }
    const Mass parts[] = {mass_of(logits), others}, total = joined(parts, 2);
    for (Candidate& each : best) each.logit = log_probability(each.logit, total);
    return int(best.size()) == query.k;
}

}  // namespace zhuyi
