#include "decoding.h"

#include <numeric>

namespace zhuyi {
namespace {

void require_ids(const int64_t* ids, size_t count, int64_t lowest, int64_t limit,
                 const char* message) {
    require(std::all_of(ids, ids + count, [&](int64_t id) { return id >= lowest && id < limit; }),
            message);
}

int longest_of(const std::vector<Sentence>& sentences, int vocab, int max_length) {
    size_t longest = 0;
    for (const Sentence& sentence : sentences) {
        require(!sentence.empty(), "a sentence has no tokens");
        require(sentence.size() <= size_t(max_length), "a sentence is too long for the model");
        require_ids(sentence.data(), sentence.size(), 0, vocab, "an id is outside the vocabulary");
        longest = std::max(longest, sentence.size());
    }
    return int(longest);
}

int checked_steps(int steps, const Shape& shape) {
    require(steps >= 1 && steps <= shape.max_length, "max_steps is outside the model's range");
    return steps;
}

}  // namespace

Decoding::Decoding(Model& model, const std::vector<Sentence>& sources, int max_steps)
    : model_(model),
      max_steps_(checked_steps(max_steps, model.shape)),
      forward_(model, std::max(max_steps, longest_of(sources, model.shape.source_vocab,
                                                     model.shape.max_length))),
      output_(model, forward_),
      memory_(sources.size()),
      owners_(sources.size()) {
    std::iota(owners_.begin(), owners_.end(), 0);
    std::vector<Row> rows;
    for (size_t s = 0; s < sources.size(); ++s) {
        const Sentence& source = sources[s];
        if (rows.size() + source.size() > kEncoderRows) forward_.encode(rows), rows.clear();
        for (size_t i = 0; i < source.size(); ++i) memory_[s].push_back(forward_.new_slot());
        for (size_t i = 0; i < source.size(); ++i)
            rows.push_back({int(source[i]), int(i), memory_of(s), {}});
    }
    forward_.encode(rows);
}

void Decoding::step(const int64_t* parents, const int64_t* tokens, size_t count,
                    const Question& q) {
    std::lock_guard lock(mutex_);
    require(steps_ < max_steps_, "more steps than max_steps");
    require(q.k >= 0 && q.k <= vocab(), "k is outside the vocabulary");
    require_ids(parents, count, 0, owners_.size(), "a parent is not a row of the last step");
    if (steps_) require_ids(tokens, count, 0, vocab(), "a token is outside the vocabulary");
    require_ids(q.wanted, count * q.wanted_count, -1, vocab(),
                "a wanted id is outside the vocabulary");
    require_ids(q.banned, count * q.banned_count, -1, vocab(),
                "a banned id is outside the vocabulary");

    std::vector<Slot> ancestors(count * (steps_ + 1));
    std::vector<size_t> owners(count);
    std::vector<Row> rows(count);
    for (size_t r = 0; r < count; ++r) {
        Slot* line = &ancestors[r * (steps_ + 1)];
        std::copy_n(ancestors_.data() + parents[r] * steps_, steps_, line);
        line[steps_] = forward_.new_slot();
        owners[r] = owners_[parents[r]];
        const int token = steps_ ? int(tokens[r]) : model_.shape.start_id;
        rows[r] = {token, steps_, {line, steps_ + 1}, memory_of(owners[r])};
    }
    run(rows, q);
    ancestors_.swap(ancestors), owners_.swap(owners), ++steps_;
}

std::vector<Forced> Decoding::force(const std::vector<Sentence>& targets, bool attention) {
    std::lock_guard lock(mutex_);
    require(targets.size() == memory_.size(), "each source needs one target");
    longest_of(targets, vocab(), max_steps_);
    std::vector<Forced> results(targets.size());
    std::vector<std::vector<Slot>> slots(targets.size());
    std::vector<Row> rows;
    Sentence wanted;
    for (size_t s = 0; s < targets.size(); ++s) {
        const Sentence& target = targets[s];
        const size_t weights =
            attention ? memory_[s].size() * model_.shape.decoder_layers * model_.shape.heads : 0;
        results[s].attention.resize(target.size() * weights);
        slots[s].resize(target.size());
        for (int i = 0; i < int(target.size()); ++i) {
            slots[s][i] = forward_.new_slot();
            rows.push_back({i ? int(target[i - 1]) : model_.shape.start_id,
                            i,
                            {slots[s].data(), i + 1},
                            memory_of(s),
                            attention ? &results[s].attention[i * weights] : nullptr});
        }
        wanted.insert(wanted.end(), target.begin(), target.end());
    }
    std::vector<float> log_probs(wanted.size());
    Question question;
    question.wanted_count = 1, question.wanted = wanted.data();
    question.wanted_log_probs = log_probs.data();
    run(rows, question);
    for (size_t s = 0, done = 0; s < targets.size(); done += targets[s++].size())
        results[s].log_probs.assign(&log_probs[done], &log_probs[done] + targets[s].size());
    return results;
}

void Decoding::run(const std::vector<Row>& rows, const Question& question) {
    Forward::in_blocks(rows.size(), [&](size_t first, int count) {
        output_.answer(forward_.decode(&rows[first], count), question, first);
    });
}

}  // namespace zhuyi
