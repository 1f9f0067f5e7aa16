#include "shortlist.h"

#include <algorithm>
#include <cstring>

#include "model.h"

namespace zhuyi {

void Shortlist::check(int source_vocab, int vocab) const {
    require(offsets.size() == size_t(source_vocab) + 1 && offsets.back() <= ids.size() &&
                std::is_sorted(offsets.begin(), offsets.end()),
            "the shortlist doesn't fit the source vocabulary");
    require(
        std::all_of(ids.begin(), ids.end(), [=](uint32_t id) { return id < uint32_t(vocab); }) &&
            first >= 0 && eos_id >= 0 && eos_id < vocab &&
            (source_vocab <= vocab || !copies_source),
        "the shortlist doesn't fit the target vocabulary");
}

std::vector<int> Shortlist::allowed(const Sentence& source, int vocab) const {
    constexpr size_t kMultiple = 8;  // Marian's lists have such a length
    std::vector<char> is_allowed(vocab);
    size_t count = 0;
    auto allow = [&](int64_t id) { count += !is_allowed[id], is_allowed[id] = true; };
    for (int id = 0; id < std::min(first, vocab); ++id) allow(id);
    for (int64_t token : source) {
        for (size_t i = offsets[token]; i < offsets[token + 1]; ++i) allow(ids[i]);
        if (copies_source) allow(token);
    }
    for (int id = 0; id < vocab && count % kMultiple; ++id) allow(id);
    allow(eos_id);

    std::vector<int> sorted(count);
    const char *start = is_allowed.data(), *next = start;
    for (int& id : sorted) {
        next = static_cast<const char*>(std::memchr(next, true, start + vocab - next));
        id = int(next++ - start);
    }
    return sorted;
}

Selection::Selection(const Matrix& whole, std::vector<int> sorted_ids)
    : size_(int(sorted_ids.size())), ids_(std::move(sorted_ids)), matrix_(whole) {
    const size_t outputs = matrix_.outputs = padded(size_);
    ids_.resize(outputs + kListedAhead), columns_.resize(3 * outputs);
    float *bias = columns_.data(), *scales = bias + outputs, *sums = scales + outputs;
    for (int i = 0; i < size_; ++i) {
        const int id = ids_[i];
        bias[i] = whole.bias[id], scales[i] = whole.scales[id], sums[i] = whole.sums[id];
    }
    std::fill(bias + size_, bias + outputs, kPaddingBias);
    matrix_.ids = ids_.data(), matrix_.bias = bias, matrix_.scales = scales, matrix_.sums = sums;
}

int Selection::column(int64_t id) const {
    const auto end = ids_.begin() + size_, found = std::lower_bound(ids_.begin(), end, id);
    return found != end && *found == id ? int(found - ids_.begin()) : -1;
}

}  // namespace zhuyi
