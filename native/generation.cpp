#include "generation.h"

#include <chrono>
#include <cmath>

namespace zhuyi {
namespace {

using namespace std::chrono_literals;

// A small model's token takes less time than Python's turn, so a step makes several. It is longer
// while sequences wait, since a newcomer would then have to wait anyway.
constexpr auto kStepTime = 2ms, kBusyStepTime = 20ms;

// A bound on memory. A source's token takes a slot, and about one more for each hypothesis.
constexpr size_t kMaxSlots = 5120;

}  // namespace

Generation::Generation(Model& model, SearchSettings settings)
    : model_(model), settings_(std::move(settings)), forward_(model), scan_(model, forward_) {
    const SearchSettings& s = settings_;
    require(s.n_best >= 1 && s.n_best <= s.beam && s.beam <= 1 << 16,
            "need 1 <= n_best <= beam <= 65536");
    require(s.no_repeat_ngram >= 0, "no_repeat_ngram is negative");
    require_ids({s.eos_id}, 0, model.shape.vocab, "the end token is outside the vocabulary");
}

int64_t Generation::add(Request request) {
    std::lock_guard lock(mutex_);
    model_.check(request.source, model_.shape.source_vocab);
    require_ids(request.prefix, 0, model_.shape.vocab, "a prefix is outside the vocabulary");
    require(request.max_length >= 1 && request.max_length <= model_.shape.max_length,
            "a length cap is outside the model's range");
    for (const Phrase& phrase : request.phrases) {
        require(!phrase.ids.empty() && std::abs(phrase.sureness) < 1e9 &&
                    phrase.place > -(1 << 24) && phrase.place < 1 << 24,
                "a phrase is empty, or its place is out of range");
        require_ids(phrase.ids, 0, model_.shape.vocab, "a phrase is outside the vocabulary");
        require(settings_.continues_a_word.size() == size_t(model_.shape.vocab),
                "phrases need to know which tokens continue a word");
    }
    request.banned.insert(request.banned.end(), settings_.banned.begin(), settings_.banned.end());
    waiting_.emplace_back(added_, settings_, std::move(request), model_.shape.vocab);
    return added_++;
}

void Generation::abort(int64_t number) {
    std::lock_guard lock(mutex_);
    for (auto* sequences : {&waiting_, &running_})
        sequences->remove_if([&](const Sequence& sequence) {
            if (sequence.number == number) release(sequence);
            return sequence.number == number;
        });
}

Ended Generation::step() {
    std::lock_guard lock(mutex_);
    const auto start = std::chrono::steady_clock::now();
    auto has_time = [&](auto limit) { return std::chrono::steady_clock::now() - start < limit; };
    Ended ended;
    do {
        admit();
        next_tokens(ended);
    } while (waiting_.empty() ? ended.empty() && !running_.empty() && has_time(kStepTime)
                              : has_time(kBusyStepTime));
    return ended;
}

void Generation::release(const Sequence& sequence) {
    for (const auto* slots : {&sequence.slots, &sequence.memory})
        std::for_each(slots->rbegin(), slots->rend(), [&](Slot slot) { forward_.free_slot(slot); });
}

void Generation::admit() {
    size_t tokens = 0, new_tokens = 0;
    for (const Sequence& sequence : running_) tokens += sequence.memory.size();
    std::vector<const Sentence*> sources;
    for (const Sequence& sequence : waiting_) {
        const size_t count = running_.size() + sources.size(),
                     size = sequence.beam.request.source.size();
        const bool fits = (tokens + new_tokens + size) * (settings_.beam + 1) <= kMaxSlots;
        if (count && (count == size_t(capacity()) || !fits)) break;
        sources.push_back(&sequence.beam.request.source), new_tokens += size;
    }
    // The encoder's weights are read once a block, so a few tokens wait for more to join them.
    const bool are_few = new_tokens < kBlockRows && sources.size() < waiting_.size();
    if (sources.empty() || (are_few && 4 * sources.size() < running_.size())) return;
    for (std::vector<Slot>& memory : forward_.encode(sources)) {
        Sequence& sequence = waiting_.front();
        sequence.memory = std::move(memory);
        sequence.shortlist = model_.shortlist_for(sequence.beam.request.source);
        running_.splice(running_.end(), waiting_, waiting_.begin());
    }
}

void Generation::add_rows(Sequence& sequence) {
    std::vector<Beam::Live>& hypotheses = sequence.beam.live;
    if (model_.shape.ssru) {  // of the past, a hypothesis needs only its last state
        std::vector<Slot>& slots = sequence.slots;
        const auto latest = slots.end() - sequence.last_rows;
        std::for_each(slots.begin(), latest, [&](Slot slot) { forward_.free_slot(slot); });
        slots.erase(slots.begin(), latest);
        for (Beam::Live& live : hypotheses)
            if (live.ancestors.size() > 1) live.ancestors.erase(live.ancestors.begin());
    }
    sequence.last_rows = hypotheses.size();
    for (Beam::Live& live : hypotheses) {
        live.ancestors.push_back(sequence.slots.emplace_back(forward_.new_slot()));
        const int token = live.ids.empty() ? model_.shape.start_id : int(live.ids.back());
        if (queries_.size() == rows_.size()) queries_.emplace_back();
        Query& query = queries_[rows_.size()];
        sequence.beam.ask(live, query);
        query.shortlist = sequence.shortlist.get();
        rows_.push_back(
            {token, int(live.ids.size()), span_of(live.ancestors), span_of(sequence.memory)});
        if (sequence.beam.request.coverage) rows_.back().coverage = live.coverage.data();
    }
}

void Generation::next_tokens(Ended& ended) {
    rows_.clear();
    for (Sequence& sequence : running_) add_rows(sequence);
    Forward::in_blocks(rows_.size(), [&](size_t first, int count) {
        scan_.answer(forward_.decode(&rows_[first], count), &queries_[first]);
    });
    const Query* answers = queries_.data();
    for (auto sequence = running_.begin(); sequence != running_.end();) {
        sequence->beam.extend(answers);
        answers += sequence->last_rows;
        if (!sequence->beam.live.empty()) {
            ++sequence;
            continue;
        }
        release(*sequence);
        ended.emplace_back(sequence->number, std::move(sequence->beam.finished));
        sequence = running_.erase(sequence);
    }
}

}  // namespace zhuyi
