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

    void reset() {
        current_ = used_ = 0;
        if (kSmallestChunk == 0) chunks_.clear();
    }

private:
#ifdef ZHUYI_SANITIZE  // each piece is an allocation of its own, so that an overrun is seen
    static constexpr size_t kPage = 64, kSmallestChunk = 0;
#else
    // From 32 MB up, glibc always gives a freed block back to the system.
    static constexpr size_t kPage = 2 << 20, kSmallestChunk = 16 * kPage;
#endif

    struct Release {
        void operator()(std::byte* p) const { ::operator delete(p, std::align_val_t(kPage)); }
    };
    struct Chunk {
        std::unique_ptr<std::byte, Release> memory;
        size_t size;
    };

    void grow(size_t bytes) {
        const size_t size = (std::max(bytes, kSmallestChunk) + kPage - 1) / kPage * kPage;
        auto memory = static_cast<std::byte*>(::operator new(size, std::align_val_t(kPage)));
        chunks_.push_back({std::unique_ptr<std::byte, Release>(memory), size});
#ifdef MADV_HUGEPAGE
        if (kSmallestChunk) madvise(memory, size, MADV_HUGEPAGE);  // untouched pages cost nothing
#endif
    }

    std::vector<Chunk> chunks_;
    size_t current_ = 0, used_ = 0;
};

}  // namespace zhuyi
