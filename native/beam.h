// One sentence's beam search: what it asks about each next token, and which hypotheses it keeps.
// It follows search/beam.py and search/constrained.py, and tests hold it equal to them.
#pragma once

#include "output.h"
#include "phrases.h"

namespace zhuyi {

struct SearchSettings {
    int beam, n_best;
    double alpha;
    int no_repeat_ngram;
    int64_t eos_id;
    Sentence banned;               // never chosen
    Sentence blank;                // sorted; a hypothesis of only these can't end
    std::string continues_a_word;  // a flag for each token; only requests with phrases need it
};

struct Request {
    Sentence source, prefix, banned;
    int min_length, max_length;
    int unscored;  // tokens of the prefix that add nothing to the log-probability
    std::vector<Phrase> phrases;
    bool coverage;
};

struct Hypothesis {
    Sentence ids;
    double log_prob, score;
    std::vector<float> coverage;
};

class Beam {
public:
    struct Live {
        Sentence ids;
        std::vector<Slot> ancestors;
        double log_prob = 0;
        bool is_blank = true;
        Progress progress;
        std::vector<float> coverage;  // if asked for: the most attention that each source token got
    };

    Beam(const SearchSettings& settings, Request request, int vocab);
    Beam(const Beam&) = delete;

    void ask(const Live& parent, Query& query) const;
    void extend(const Query* answers);  // one for each live hypothesis

    const Request request;
    std::vector<Live> live;
    std::vector<Hypothesis> finished;  // best first

private:
    struct Extension {
        size_t parent;
        int64_t token;
        double log_prob, deduction;
        Progress progress;

        double adjusted() const { return log_prob - deduction; }
    };

    int64_t forced_token(const Live& parent) const;  // -1 leaves the choice free
    void propose(size_t row, const Query& answer);
    void share_among_banks();
    void finish(const Extension& extension);
    double penalty(size_t length) const;

    const SearchSettings& settings_;
    const int vocab_;
    const double largest_penalty_;
    // Kept between steps only for their memory.
    std::vector<Extension> extensions_;
    std::vector<Live> children_;
};

}  // namespace zhuyi
