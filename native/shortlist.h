// A lexical shortlist: the few target tokens that are worth scoring for a source.
// It follows models/shortlist.py, and a test holds the two equal.
#pragma once

#include <vector>

#include "kernels/kernels.h"

namespace zhuyi {

struct Shortlist {
    std::vector<uint32_t> offsets, ids;  // source token i allows ids[offsets[i]..offsets[i + 1])
    int first;                           // the ids below this are always allowed
    bool copies_source;
    int eos_id;

    void check(int source_vocab, int vocab) const;
    std::vector<int> allowed(const std::vector<int64_t>& source, int vocab) const;  // sorted
};

// Some outputs of a matrix that is laid out by output. The weights stay where they are.
class Selection {
public:
    Selection(const Matrix& whole, std::vector<int> sorted_ids);
    Selection(const Selection&) = delete;

    int size() const { return size_; }
    int id(int column) const { return ids_[column]; }
    int column(int64_t id) const;  // -1 if it isn't among them
    const Matrix& matrix() const { return matrix_; }

private:
    int size_;
    std::vector<int> ids_;
    std::vector<float> columns_;  // each output's bias, scale and sum, gathered once
    Matrix matrix_;
};

}  // namespace zhuyi
