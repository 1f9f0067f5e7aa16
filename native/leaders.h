// The k best of a stream of logits. A few are kept in order. Many are gathered up to 2k at a time,
// and then the bar is raised.
#pragma once

#include <algorithm>
#include <vector>

namespace zhuyi {

constexpr float kRuledOut = -1e29f;  // the output's bias puts padding and a masked id below this

struct Candidate {
    float logit;
    int id;
};

inline bool beats(const Candidate& a, const Candidate& b) {  // the lower id wins a tie
    return a.logit > b.logit || (a.logit == b.logit && a.id < b.id);
}

class alignas(64) Leaders {
public:
    void reset(int k) {
        k_ = k, count_ = 0, bar_ = kRuledOut;
        if (logits_.size() < 2 * size_t(k)) logits_.resize(2 * k), ids_.resize(2 * k);
    }

    float bar() const { return bar_; }  // a logit below this is not among the best
    int size() const { return count_; }
    Candidate operator[](int i) const { return {logits_[i], ids_[i]}; }

    void add(Candidate candidate) {
        if (k_ < kFewestToGather) return insert(candidate);
        logits_[count_] = candidate.logit, ids_[count_] = candidate.id;
        count_ += candidate.logit >= bar_;
        if (count_ == 2 * k_) trim(k_ + k_ / 4);
    }

    // Keeps the best few: at least k, if there are so many, and at most `most`.
    void trim(int most) {
        if (count_ <= most) return;
        if (!bisect(most)) select();
    }

private:
    static constexpr int kFewestToGather = 32;

    void insert(Candidate candidate) {
        int place = count_;
        for (; place > 0 && beats(candidate, (*this)[place - 1]); --place)
            logits_[place] = logits_[place - 1], ids_[place] = ids_[place - 1];
        logits_[place] = candidate.logit, ids_[place] = candidate.id;
        count_ = std::min(count_ + 1, k_);
        if (count_ == k_) bar_ = logits_[k_ - 1];
    }

    // Counting has no branches to mispredict, so this is several times as fast as `select`.
    bool bisect(int most) {
        const float* logits = logits_.data();
        float low = logits[0], high = low;
        for (int i = 0; i < count_; ++i)
            low = std::min(low, logits[i]), high = std::max(high, logits[i]);
        for (int round = 0; round < 20; ++round) {
            const float middle = low + (high - low) * (round ? 0.5f : 0.125f);
            int above = 0;
            for (int i = 0; i < count_; ++i) above += logits[i] >= middle;
            if (above >= k_ && above <= most) return keep_from(middle), true;
            (above < k_ ? high : low) = middle;
        }
        return false;  // ties, or infinities
    }

    void keep_from(float bar) {
        int kept = 0;
        for (int i = 0, count = count_; i < count; ++i) {
            logits_[kept] = logits_[i], ids_[kept] = ids_[i];
            kept += logits_[i] >= bar;
        }
        count_ = kept, bar_ = bar;
    }

    void select() {
        scratch_.clear();
        for (int i = 0; i < count_; ++i) scratch_.push_back((*this)[i]);
        std::nth_element(scratch_.begin(), scratch_.begin() + k_ - 1, scratch_.end(), beats);
        for (int i = 0; i < k_; ++i) logits_[i] = scratch_[i].logit, ids_[i] = scratch_[i].id;
        count_ = k_, bar_ = logits_[k_ - 1];
    }

    int k_ = 0, count_ = 0;
    float bar_ = kRuledOut;
    std::vector<float> logits_;
    std::vector<int> ids_;
    std::vector<Candidate> scratch_;
};

}  // namespace zhuyi
