// Add, step and abort: the searches of many sentences share each pass, and join as others end.
#pragma once

#include <list>

#include "beam.h"

namespace zhuyi {

using Ended = std::vector<std::pair<int64_t, std::vector<Hypothesis>>>;

class Generation {
public:
    Generation(Model& model, SearchSettings settings);

    int64_t add(Request request);  // returns the sequence's number
    Ended step();  // works for some milliseconds, or for one token if that is longer
    void abort(int64_t number);

    int capacity() const { return std::max(kBlockRows / settings_.beam, 1); }  // in sequences

private:
    struct Sequence {
        Sequence(int64_t given, const SearchSettings& settings, Request request, int vocab)
            : number(given), beam(settings, std::move(request), vocab) {}

        const int64_t number;
        Beam beam;
        std::vector<Slot> memory, slots;
        size_t last_rows = 0;  // its hypotheses in the last pass
        std::unique_ptr<Selection> shortlist;
    };

    void admit();
    void next_tokens(Ended& ended);
    void add_rows(Sequence& sequence);
    void release(const Sequence& sequence);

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
};

}  // namespace zhuyi
