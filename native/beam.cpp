#include "beam.h"

#include <cmath>
#include <map>

namespace zhuyi {

constexpr int kSpareCandidates = 6;  // for those that would run on from the end of a phrase

Beam::Beam(const SearchSettings& settings, Request given, int vocab)
    : request(std::move(given)),
      live(1),
      settings_(settings),
      vocab_(vocab),
      largest_penalty_(penalty(request.max_length)) {
    live[0].progress = Progress(request.phrases);
    if (request.coverage) live[0].coverage.resize(request.source.size());
}

double Beam::penalty(size_t length) const { return std::pow((5. + length) / 6, settings_.alpha); }

int64_t Beam::forced_token(const Live& parent) const {
    const size_t done = parent.ids.size();
    if (int(done) + 1 == request.max_length) return settings_.eos_id;
    if (done < request.prefix.size()) return request.prefix[done];
    return parent.progress.committed() ? parent.progress.next_token() : -1;
}

// The rules of search/rules.py: forced tokens, the two limits on length, and the bans.
void Beam::ask(const Live& parent, Query& query) const {
    query.k = 0, query.wanted.clear();
    if (const int64_t forced = forced_token(parent); forced >= 0)
        return query.wanted.push_back(forced);

    const bool has_phrases = !request.phrases.empty();
    query.k = std::min(settings_.beam + (has_phrases ? kSpareCandidates : 0), vocab_);
    for (const Phrase* phrase : parent.progress.unmet()) query.wanted.push_back(phrase->ids[0]);
    if (has_phrases) query.wanted.push_back(settings_.eos_id);

    const Sentence& ids = parent.ids;
    const int done = int(ids.size()), n = settings_.no_repeat_ngram;
    query.banned = request.banned;
    if (parent.is_blank || done < request.min_length) query.banned.push_back(settings_.eos_id);
    for (int start = 0; n && start <= done - n; ++start)
        if (std::equal(ids.end() - (n - 1), ids.end(), ids.begin() + start))
            query.banned.push_back(ids[start + n - 1]);
}

void Beam::propose(size_t row, const Query& answer) {
    const Live& parent = live[row];
    const Progress& progress = parent.progress;
    const int done = int(parent.ids.size());
    auto add = [&](int64_t token, float log_prob, const Phrase* begun = nullptr) {
        if (std::isinf(log_prob)) return;
        Progress next = progress.then(parent.ids, token, begun);
        const double deduction = next.deduction(done + 1);
        extensions_.push_back({row, token, parent.log_prob + log_prob, deduction, std::move(next)});
    };
    if (!answer.k)
        return add(answer.wanted[0], done < request.unscored ? 0 : answer.wanted_log_probs[0]);

    const bool ends_a_word = progress.current() && progress.current()->ends_a_word;
    auto may_follow = [&](int64_t id) { return !(ends_a_word && settings_.continues_a_word[id]); };
    const auto& unmet = progress.unmet();
    for (size_t i = 0; i < unmet.size(); ++i)
        if (may_follow(answer.wanted[i]))
            add(answer.wanted[i], answer.wanted_log_probs[i], unmet[i]);
    if (progress.current() && unmet.empty()) add(settings_.eos_id, answer.wanted_log_probs[0]);
    if (progress.owed() >= request.max_length - 1 - done) return;  // only the phrases still fit
    for (const Candidate& each : answer.best)
        if ((each.id != settings_.eos_id || unmet.empty()) && may_follow(each.id))
            add(each.id, each.logit);
}

// Keeps the best of each bank, the fullest bank first; then the second best of each; and so on.
// The extensions come best first.
void Beam::share_among_banks() {
    std::map<int, int> bank_sizes;                     // by the tokens owed
    std::map<std::pair<int, int>, Extension*> placed;  // by the rank in the bank, and the bank
    for (auto next = extensions_.begin(); next != extensions_.end(); ++next) {
        auto is_same = [&](const Extension& other) {
            return other.token == next->token && other.progress.is_committed_like(next->progress) &&
                   live[other.parent].ids == live[next->parent].ids;
        };
        if (std::any_of(extensions_.begin(), next, is_same)) continue;
        const int owed = next->progress.owed();
        placed[{bank_sizes[owed]++, owed}] = &*next;
    }
    const size_t beam = settings_.beam, places = std::clamp(bank_sizes.size() + 1, beam, 4 * beam);
    std::vector<Extension> kept;
    for (const auto& entry : placed)
        if (kept.size() < places) kept.push_back(std::move(*entry.second));
    extensions_.swap(kept);
}

void Beam::finish(const Extension& extension) {
    const Live& parent = live[extension.parent];
    const double score = extension.adjusted() / penalty(parent.ids.size() + 1);
    auto is_same = [&](const Hypothesis& other) { return other.ids == parent.ids; };
    auto is_worse = [&](const Hypothesis& other) { return other.score < score; };
    if (std::any_of(finished.begin(), finished.end(), is_same)) return;
    finished.insert(std::find_if(finished.begin(), finished.end(), is_worse),
                    {parent.ids, extension.log_prob, score, parent.coverage});
    finished.resize(std::min<size_t>(finished.size(), settings_.n_best));
}

void Beam::extend(const Query* answers) {
    extensions_.clear();
    for (size_t row = 0; row < live.size(); ++row) propose(row, answers[row]);
    if (extensions_.size() > 1)
        std::stable_sort(extensions_.begin(), extensions_.end(),
                         [](auto& a, auto& b) { return a.adjusted() > b.adjusted(); });
    if (request.phrases.empty())
        extensions_.resize(std::min<size_t>(extensions_.size(), settings_.beam));
    else
        share_among_banks();
    for (const Extension& extension : extensions_)
        if (extension.token == settings_.eos_id) finish(extension);

    // A log-probability only falls, so a hypothesis at or below this can no longer win.
    const double to_beat =
        int(finished.size()) == settings_.n_best ? finished.back().score : -INFINITY;
    size_t count = 0;
    for (Extension& e : extensions_) {
        if (e.token == settings_.eos_id || !(e.adjusted() / largest_penalty_ > to_beat)) continue;
        if (children_.size() == count) children_.emplace_back();
        Live& child = children_[count++] = live[e.parent];
        child.ids.push_back(e.token), child.log_prob = e.log_prob;
        child.progress = std::move(e.progress);
        child.is_blank = child.is_blank && std::binary_search(settings_.blank.begin(),
                                                              settings_.blank.end(), e.token);
    }
    children_.resize(count);
    live.swap(children_);
}

}  // namespace zhuyi
