// How far a hypothesis has come with the phrases that it must hold.
// It follows search/constrained.py, which explains the method, and a test holds the two equal.
#pragma once

#include "model.h"

namespace zhuyi {

struct Phrase {
    Sentence ids;
    int place;         // about where
    double sureness;   // of that place
    bool ends_a_word;  // so the next token must not continue one
};

class Progress {
public:
    Progress() = default;
    explicit Progress(const std::vector<Phrase>& phrases);  // which must outlive it

    const std::vector<const Phrase*>& unmet() const { return unmet_; }
    const Phrase* current() const { return current_; }  // the one that the last token belongs to
    int committed() const { return committed_; }        // how many of its tokens are still to come
    int64_t next_token() const { return current_->ids.end()[-committed_]; }
    bool is_committed_like(const Progress& other) const;
    int owed() const;                    // tokens of all phrases that are still to come
    double deduction(int length) const;  // for phrases that are out of place, or overdue

    // After `ids` and then `token`, which may be the first of the phrase `begun`.
    Progress then(const Sentence& ids, int64_t token, const Phrase* begun) const;

private:
    const Phrase* met_by_chance(const Sentence& ids, int64_t token) const;

    std::vector<const Phrase*> unmet_;
    const Phrase* current_ = nullptr;
    int committed_ = 0;
    double displacement_ = 0;  // how many tokens from their places its phrases began
};

}  // namespace zhuyi
