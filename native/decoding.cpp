#include "decoding.h"

#include <numeric>

namespace zhuyi {

Decoding::Decoding(Model& model, const std::vector<Sentence>& sources, int max_steps)
    : model_(model),
      max_steps_(max_steps),
      forward_(model),
      scan_(model, forward_),
      owners_(sources.size()),
      active_units_(model.shape.encoder_layers + model.shape.decoder_layers) {
    require(max_steps >= 1 && max_steps <= model.shape.max_length,
            "max_steps is outside the model's range");
    std::iota(owners_.begin(), owners_.end(), 0);
    std::vector<const Sentence*> checked;
    for (const Sentence& source : sources)
        model.check(source, model.shape.source_vocab), checked.push_back(&source);
    for (const Sentence& source : sources) shortlists_.push_back(model.shortlist_for(source));
    if (model.shape.int8) forward_.active_units = active_units_.data();
    memories_ = forward_.encode(checked);
}

void Decoding::step(const Sentence& parents, const Sentence& tokens, std::vector<Query>& queries) {
    std::lock_guard lock(mutex_);
    const size_t count = parents.size();
    const int vocab = model_.shape.vocab;
    require(steps_ < max_steps_, "more steps than max_steps");
    require_ids(parents, 0, owners_.size(), "a parent is not a row of the last step");
    if (steps_) require_ids(tokens, 0, vocab, "a token is outside the vocabulary");
    for (const Query& query : queries) {
        require_ids(query.wanted, -1, vocab, "a wanted id is outside the vocabulary");
        require_ids(query.banned, -1, vocab, "a banned id is outside the vocabulary");
    }

    std::vector<Slot> ancestors(count * (steps_ + 1));
    std::vector<size_t> owners(count);
    std::vector<Row> rows(count);
    for (size_t r = 0; r < count; ++r) {
        Slot* line = &ancestors[r * (steps_ + 1)];
        std::copy_n(ancestors_.data() + parents[r] * steps_, steps_, line);
        line[steps_] = forward_.new_slot();
        owners[r] = owners_[parents[r]];
        queries[r].shortlist = shortlists_[owners[r]].get();
        const int token = steps_ ? int(tokens[r]) : model_.shape.start_id;
        rows[r] = {token, steps_, {line, steps_ + 1}, span_of(memories_[owners[r]])};
    }
    run(rows, queries);
    ancestors_.swap(ancestors), owners_.swap(owners), ++steps_;
}

std::vector<Row> Decoding::rows_of(const std::vector<Sentence>& targets, Slots& slots) {
    require(targets.size() == memories_.size(), "each source needs one target");
    slots.resize(targets.size());
    std::vector<Row> rows;
    for (size_t s = 0; s < targets.size(); ++s) {
        const Sentence& target = targets[s];
        model_.check(target, model_.shape.vocab);
        slots[s].resize(target.size());
        for (int i = 0; i < int(target.size()); ++i) {
            slots[s][i] = forward_.new_slot();
            const int token = i ? int(target[i - 1]) : model_.shape.start_id;
            rows.push_back({token, i, {slots[s].data(), i + 1}, span_of(memories_[s])});
        }
    }
    return rows;
}

std::vector<Forced> Decoding::force(const std::vector<Sentence>& targets, bool attention) {
    std::lock_guard lock(mutex_);
    Slots slots;
    std::vector<Row> rows = rows_of(targets, slots);
    std::vector<Query> queries(rows.size());
    std::vector<Forced> results(targets.size());
    for (size_t s = 0, r = 0; s < targets.size(); ++s) {
        const size_t size = memories_[s].size() * model_.shape.decoder_layers * model_.shape.heads;
        if (attention) results[s].attention.resize(targets[s].size() * size);
        for (size_t i = 0; i < targets[s].size(); ++i, ++r) {
            queries[r].wanted = {targets[s][i]}, queries[r].shortlist = shortlists_[s].get();
            if (attention) rows[r].cross_weights = &results[s].attention[i * size];
        }
    }
    run(rows, queries);
    for (size_t s = 0, r = 0; s < targets.size(); ++s)
        for (size_t i = 0; i < targets[s].size(); ++i)
            results[s].log_probs.push_back(queries[r++].wanted_log_probs[0]);
    return results;
}

std::vector<int64_t> Decoding::active_units(const std::vector<Sentence>& targets) {
    std::lock_guard lock(mutex_);
    Slots slots;
    const std::vector<Row> rows = rows_of(targets, slots);
    Forward::in_blocks(rows.size(),
                       [&](size_t first, int count) { forward_.decode(&rows[first], count); });
    return active_units_;
}

void Decoding::run(const std::vector<Row>& rows, std::vector<Query>& queries) {
    forward_.active_units = nullptr;
    Forward::in_blocks(rows.size(), [&](size_t first, int count) {
        scan_.answer(forward_.decode(&rows[first], count), &queries[first]);
    });
}

}  // namespace zhuyi
