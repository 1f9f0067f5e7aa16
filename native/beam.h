// Plain beam search, looped here because a small model's step is shorter than Python's turn.
// It follows decoding/beam.py, which is the reference, and a test holds the two equal.
#pragma once

#include <tuple>

#include "decoding.h"

namespace zhuyi {

struct BeamRules {
    int64_t eos_id;
    Sentence banned;  // never chosen
    Sentence blank;   // sorted; a hypothesis of only these can't end
};

using Hypothesis = std::tuple<Sentence, double, double>;  // ids, log-probability, score

std::vector<std::vector<Hypothesis>> beam_search(Model& model, const std::vector<Sentence>& sources,
                                                 const std::vector<int>& max_lengths, int beam,
                                                 int n_best, double alpha, const BeamRules& rules);

}  // namespace zhuyi
