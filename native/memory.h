// Memory that is taken in large pages and handed out in pieces.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace zhuyi {

// Pieces live until `reset`, after which the same memory serves again.
class Arena {
public:
    template <class T>
    T* take(size_t count) {
        const size_t bytes = (count * sizeof(T) + 63) / 64 * 64;
        while (current_ < chunks_.size() && used_ + bytes > chunks_[current_].size)
            ++current_, used_ = 0;
        if (current_ == chunks_.size()) grow(bytes);
        used_ += bytes;
        return reinterpret_cast<T*>(chunks_[current_].memory.get() + used_ - bytes);
    }

    void reset() { current_ = used_ = 0; }

private:
    static constexpr size_t kPage = 2 << 20;

    struct Release {
        void operator()(std::byte* p) const { ::operator delete(p, std::align_val_t(kPage)); }
    };
    struct Chunk {
        std::unique_ptr<std::byte, Release> memory;
        size_t size;
    };

    void grow(size_t bytes) {
#ifdef ZHUYI_SANITIZE
        const size_t size = bytes;  // a piece of its own, so that an overrun is seen
#else
        const size_t size = (std::max(bytes, 8 * kPage) + kPage - 1) / kPage * kPage;
#endif
        auto memory = static_cast<std::byte*>(::operator new(size, std::align_val_t(kPage)));
        chunks_.push_back({std::unique_ptr<std::byte, Release>(memory), size});
#ifdef MADV_HUGEPAGE
        madvise(memory, size, MADV_HUGEPAGE);  // only a hint; untouched pages cost nothing
#endif
    }

    std::vector<Chunk> chunks_;
    size_t current_ = 0, used_ = 0;
};

}  // namespace zhuyi
