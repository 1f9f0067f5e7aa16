// Add, step and abort: beam search over sequences that join as others end.
// It follows search/beam.py, which is the reference, and a test holds the two equal.
#pragma once

#include <list>
#include <tuple>

#include "output.h"

namespace zhuyi {

struct SearchSettings {
    int beam, n_best;
    double alpha;
    int no_repeat_ngram;
    int64_t eos_id;
    Sentence banned;  // never chosen
    Sentence blank;   // sorted; a hypothesis of only these can't end
};

struct Request {
    Sentence source, prefix, banned;
    int min_length, max_length;
    int unscored;  // tokens of the prefix that add nothing to the log-probability
};

using Hypothesis = std::tuple<Sentence, double, double>;  // ids, log-probability, score
using Ended = std::vector<std::pair<int64_t, std::vector<Hypothesis>>>;

class Generation {
public:
    Generation(Model& model, SearchSettings settings);

    int64_t add(Request request);  // returns the sequence's number
    Ended step();  // works for some milliseconds, or for one token if that is longer
    void abort(int64_t number);

    int capacity() const { return std::max(kBlockRows / settings_.beam, 1); }  // in sequences

private:
    struct Live {
        Sentence ids;
        std::vector<Slot> ancestors;
        double log_prob = 0;
        bool is_blank = true;
    };
    struct Sequence {
        int64_t number;
        Request request;
        std::vector<Slot> memory, slots;
        std::vector<Live> live;
        std::vector<Hypothesis> finished;
    };
    struct Extension {
        double log_prob;
        size_t parent;
        int64_t token;
    };

    void admit();
    void next_tokens(Ended& ended);
    void ask(const Request& request, const Live& live, Query& query) const;
    void extend(Sequence& sequence, const Query* answers);
    void release(const Sequence& sequence);
    double penalty(size_t length) const;

    Model& model_;
    const SearchSettings settings_;
    Forward forward_;
    LogitScan scan_;
    std::mutex mutex_;
    int64_t added_ = 0;
    std::list<Sequence> waiting_, running_;
    // Kept between steps only for their memory.
    std::vector<Row> rows_;
    std::vector<Query> queries_;
    std::vector<Extension> extensions_;
    std::vector<Live> children_;
};

}  // namespace zhuyi
