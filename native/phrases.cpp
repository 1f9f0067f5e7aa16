#include "phrases.h"

#include <cstdlib>

namespace zhuyi {

constexpr double kPenaltyPerDisplacedToken = 1.5;  // in log-probability

Progress::Progress(const std::vector<Phrase>& phrases) {
    for (const Phrase& phrase : phrases) unmet_.push_back(&phrase);
}

bool Progress::is_committed_like(const Progress& other) const {
    if (committed_ != other.committed_) return false;
    return !committed_ || std::equal(current_->ids.end() - committed_, current_->ids.end(),
                                     other.current_->ids.end() - committed_);
}

int Progress::owed() const {
    int tokens = committed_;
    for (const Phrase* phrase : unmet_) tokens += int(phrase->ids.size());
    return tokens;
}

double Progress::deduction(int length) const {
    double overdue = 0;
    for (const Phrase* phrase : unmet_)
        overdue += phrase->sureness * std::max(length - phrase->place - int(phrase->ids.size()), 0);
    return kPenaltyPerDisplacedToken * (displacement_ + overdue);
}

// Of the unmet phrases that the token completes, the one that is expected nearest.
const Phrase* Progress::met_by_chance(const Sentence& ids, int64_t token) const {
    const Phrase* nearest = nullptr;
    auto distance = [&](const Phrase* p) { return std::abs(int(ids.size()) + 1 - p->place); };
    for (const Phrase* phrase : unmet_) {
        const Sentence& own = phrase->ids;
        const bool is_complete = own.back() == token && own.size() <= ids.size() + 1 &&
                                 std::equal(own.rbegin() + 1, own.rend(), ids.rbegin());
        if (is_complete && (!nearest || distance(phrase) < distance(nearest))) nearest = phrase;
    }
    return nearest;
}

Progress Progress::then(const Sentence& ids, int64_t token, const Phrase* begun) const {
    Progress next = *this;
    if (committed_) {
        --next.committed_;
        return next;
    }
    const Phrase* met = next.current_ = begun || current_ ? begun : met_by_chance(ids, token);
    if (!met) return next;
    const int rest = int(met->ids.size()) - 1, start = int(ids.size()) - (begun ? 0 : rest);
    next.committed_ = begun ? rest : 0;
    next.displacement_ += met->sureness * std::abs(start - met->place);
    next.unmet_.erase(std::find(next.unmet_.begin(), next.unmet_.end(), met));
    return next;
}

}  // namespace zhuyi
