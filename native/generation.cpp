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
    request.banned.insert(request.banned.end(), settings_.banned.begin(), settings_.banned.end());
    waiting_.push_back({added_, std::move(request), {}, {}, std::vector<Live>(1), {}});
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
    forward_.free_slots(sequence.slots), forward_.free_slots(sequence.memory);
}

void Generation::admit() {
    size_t tokens = 0, new_tokens = 0;
    for (const Sequence& sequence : running_) tokens += sequence.memory.size();
    std::vector<const Sentence*> sources;
    for (const Sequence& sequence : waiting_) {
        const size_t count = running_.size() + sources.size(),
                     size = sequence.request.source.size();
        const bool fits = (tokens + new_tokens + size) * (settings_.beam + 1) <= kMaxSlots;
        if (count && (count == size_t(capacity()) || !fits)) break;
        sources.push_back(&sequence.request.source), new_tokens += size;
    }
    // The encoder's weights are read once a block, so a few tokens wait for more to join them.
    const bool are_few = new_tokens < kBlockRows && sources.size() < waiting_.size();
    if (sources.empty() || (are_few && 4 * sources.size() < running_.size())) return;
    for (std::vector<Slot>& memory : forward_.encode(sources)) {
        waiting_.front().memory = std::move(memory);
        running_.splice(running_.end(), waiting_, waiting_.begin());
    }
}

void Generation::next_tokens(Ended& ended) {
    rows_.clear();
    for (Sequence& sequence : running_)
        for (Live& live : sequence.live) {
            live.ancestors.push_back(sequence.slots.emplace_back(forward_.new_slot()));
            const int token = live.ids.empty() ? model_.shape.start_id : int(live.ids.back());
            if (queries_.size() == rows_.size()) queries_.emplace_back();
            ask(sequence.request, live, queries_[rows_.size()]);
            rows_.push_back(
                {token, int(live.ids.size()), span_of(live.ancestors), span_of(sequence.memory)});
        }
    Forward::in_blocks(rows_.size(), [&](size_t first, int count) {
        Query* block[kBlockRows];
        for (int r = 0; r < count; ++r) block[r] = &queries_[first + r];
        scan_.answer(forward_.decode(&rows_[first], count), block);
    });
    const Query* answers = queries_.data();
    for (auto sequence = running_.begin(); sequence != running_.end();) {
        const size_t rows = sequence->live.size();
        extend(*sequence, answers);
        answers += rows;
        if (!sequence->live.empty()) {
            ++sequence;
            continue;
        }
        release(*sequence);
        ended.emplace_back(sequence->number, std::move(sequence->finished));
        sequence = running_.erase(sequence);
    }
}

// The rules of search/rules.py: forced tokens, the two limits on length, and the bans.
void Generation::ask(const Request& request, const Live& live, Query& query) const {
    const Sentence& ids = live.ids;
    const int done = int(ids.size()), n = settings_.no_repeat_ngram;
    query.wanted.clear();
    const bool is_last = done + 1 == request.max_length;
    const bool is_forced = is_last || ids.size() < request.prefix.size();
    if (is_last || (is_forced && done >= request.unscored))
        query.wanted.push_back(is_last ? settings_.eos_id : request.prefix[done]);
    query.k = is_forced ? 0 : std::min(settings_.beam, model_.shape.vocab);
    query.banned = request.banned;
    if (live.is_blank || done < request.min_length) query.banned.push_back(settings_.eos_id);
    for (int start = 0; n && start <= done - n; ++start)
        if (std::equal(ids.end() - (n - 1), ids.end(), ids.begin() + start))
            query.banned.push_back(ids[start + n - 1]);
}

double Generation::penalty(size_t length) const {
    return std::pow((5. + length) / 6, settings_.alpha);
}

void Generation::extend(Sequence& sequence, const Query* answers) {
    std::vector<Live>& live = sequence.live;
    extensions_.clear();
    for (size_t r = 0; r < live.size(); ++r) {
        const Query& answer = answers[r];
        if (!answer.wanted.empty())
            extensions_.push_back(
                {live[r].log_prob + answer.wanted_log_probs[0], r, answer.wanted[0]});
        else if (!answer.k)  // forced, and unscored
            extensions_.push_back(
                {live[r].log_prob, r, sequence.request.prefix[live[r].ids.size()]});
        for (const Candidate& each : answer.best)
            extensions_.push_back({live[r].log_prob + each.logit, r, each.id});
    }
    std::stable_sort(extensions_.begin(), extensions_.end(),
                     [](auto& a, auto& b) { return a.log_prob > b.log_prob; });
    extensions_.resize(std::min<size_t>(extensions_.size(), settings_.beam));

    std::vector<Hypothesis>& best = sequence.finished;
    for (const Extension& e : extensions_) {
        if (e.token != settings_.eos_id || std::isinf(e.log_prob)) continue;
        const Sentence& ids = live[e.parent].ids;
        const double score = e.log_prob / penalty(ids.size() + 1);
        auto worse = [&](const Hypothesis& h) { return std::get<2>(h) < score; };
        best.emplace(std::find_if(best.begin(), best.end(), worse), ids, e.log_prob, score);
        best.resize(std::min<size_t>(best.size(), settings_.n_best));
    }

    // A log-probability only falls, so a hypothesis at or below this can no longer win.
    const double to_beat =
        int(best.size()) == settings_.n_best ? std::get<2>(best.back()) : -INFINITY;
    const double largest_penalty = penalty(sequence.request.max_length);
    size_t count = 0;
    for (const Extension& e : extensions_) {
        if (e.token == settings_.eos_id || !(e.log_prob / largest_penalty > to_beat)) continue;
        if (children_.size() == count) children_.emplace_back();
        Live& child = children_[count++] = live[e.parent];
        child.ids.push_back(e.token), child.log_prob = e.log_prob;
        child.is_blank &=
            std::binary_search(settings_.blank.begin(), settings_.blank.end(), e.token);
    }
    children_.resize(count);
    live.swap(children_);
}

}  // namespace zhuyi
