#include "beam.h"

#include <cmath>

namespace zhuyi {
namespace {

struct Live {
    size_t owner;
    Sentence ids;
    double log_prob;
    bool blank;
};

struct Extension {
    double log_prob;
    size_t parent;
    int64_t token;
};

}  // namespace

std::vector<std::vector<Hypothesis>> beam_search(Model& model, const std::vector<Sentence>& sources,
                                                 const std::vector<int>& max_lengths, int beam,
                                                 int n_best, double alpha, const BeamRules& rules) {
    require(!sources.empty() && sources.size() == max_lengths.size(),
            "each source needs a length cap");
    require(*std::min_element(max_lengths.begin(), max_lengths.end()) >= 1,
            "a length cap is below 1");
    require(n_best >= 1 && n_best <= beam && beam <= 1 << 16, "need 1 <= n_best <= beam <= 65536");
    Decoding decoding(model, sources, *std::max_element(max_lengths.begin(), max_lengths.end()));
    auto penalty = [&](int length) { return std::pow((5. + length) / 6, alpha); };
    std::vector<std::vector<Hypothesis>> finished(sources.size());
    std::vector<Live> live, next;
    Sentence parents, tokens, ids, wanted, banned;
    std::vector<float> log_probs, end_log_probs;
    std::vector<Extension> extensions;
    for (size_t s = 0; s < sources.size(); ++s)
        live.push_back({s, {}, 0, true}), parents.push_back(s), tokens.push_back(0);

    const int k = std::min(beam, model.shape.vocab);
    for (int length = 1; !live.empty(); ++length, live.swap(next)) {
        const size_t rows = live.size();
        ids.resize(rows * k), log_probs.resize(rows * k), end_log_probs.resize(rows);
        wanted.assign(rows, rules.eos_id), banned.clear();
        for (const Live& row : live) {
            banned.push_back(row.blank ? rules.eos_id : -1);
            banned.insert(banned.end(), rules.banned.begin(), rules.banned.end());
        }
        decoding.step(parents.data(), tokens.data(), rows,
                      {k, 1, int(rules.banned.size()) + 1, wanted.data(), banned.data(), ids.data(),
                       log_probs.data(), end_log_probs.data(), nullptr});

        next.clear(), parents.clear(), tokens.clear();
        for (size_t row = 0; row < rows;) {
            const size_t owner = live[row].owner;
            for (extensions.clear(); row < rows && live[row].owner == owner; ++row)
                if (length == max_lengths[owner])
                    extensions.push_back(
                        {live[row].log_prob + end_log_probs[row], row, rules.eos_id});
                else
                    for (size_t i = row * k; i < (row + 1) * k; ++i)
                        extensions.push_back({live[row].log_prob + log_probs[i], row, ids[i]});
            std::stable_sort(extensions.begin(), extensions.end(),
                             [](auto& a, auto& b) { return a.log_prob > b.log_prob; });
            extensions.resize(std::min<size_t>(extensions.size(), beam));

            std::vector<Hypothesis>& best = finished[owner];
            for (const Extension& e : extensions) {
                if (e.token != rules.eos_id || std::isinf(e.log_prob)) continue;
                const double score = e.log_prob / penalty(length);
                auto worse = [&](const Hypothesis& h) { return std::get<2>(h) < score; };
                best.emplace(std::find_if(best.begin(), best.end(), worse), live[e.parent].ids,
                             e.log_prob, score);
                best.resize(std::min<size_t>(best.size(), n_best));
            }
            const double to_beat =
                int(best.size()) == n_best ? std::get<2>(best.back()) : -INFINITY;
            const double largest_penalty = penalty(max_lengths[owner]);
            for (const Extension& e : extensions) {
                if (e.token == rules.eos_id || !(e.log_prob / largest_penalty > to_beat)) continue;
                Live& child = next.emplace_back(live[e.parent]);
                child.ids.push_back(e.token), child.log_prob = e.log_prob;
                child.blank = child.blank &&
                              std::binary_search(rules.blank.begin(), rules.blank.end(), e.token);
                parents.push_back(e.parent), tokens.push_back(e.token);
            }
        }
    }
    return finished;
}

}  // namespace zhuyi
