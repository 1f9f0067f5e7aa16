#include "choose.h"

#if defined(ZHUYI_HAS_AVX2) && defined(_MSC_VER)
#include <intrin.h>
#elif defined(ZHUYI_HAS_AVX2)
#include <cpuid.h>
#elif defined(ZHUYI_HAS_NEON) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace zhuyi {
namespace {

#ifdef ZHUYI_HAS_AVX2
struct Registers {
    uint32_t a, b, c, d;
};

Registers cpuid(int leaf, int subleaf) {
    Registers r{};
#ifdef _MSC_VER
    __cpuidex(reinterpret_cast<int*>(&r), leaf, subleaf);
#else
    __cpuid_count(leaf, subleaf, r.a, r.b, r.c, r.d);
#endif
    return r;
}

uint32_t registers_that_the_system_saves() {
#ifdef _MSC_VER
    return uint32_t(_xgetbv(0));
#else
    uint32_t low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
#endif
}

bool has(uint32_t flags, uint32_t wanted) { return (flags & wanted) == wanted; }

void add_x86(std::vector<const Kernels*>& found) {
    constexpr uint32_t kFmaXsaveAvxF16c = 1u << 12 | 1u << 27 | 1u << 28 | 1u << 29;
    if (cpuid(0, 0).a < 7 || !has(cpuid(1, 0).c, kFmaXsaveAvxF16c)) return;
    const Registers features = cpuid(7, 0);
    const uint32_t saved = registers_that_the_system_saves();
    if (!has(saved, 0x6) || !has(features.b, 1u << 5)) return;
#ifdef ZHUYI_HAS_AVX512_VNNI
    constexpr uint32_t kFoundationBytesLengths = 1u << 16 | 1u << 30 | 1u << 31;
    if (has(saved, 0xE6) && has(features.b, kFoundationBytesLengths) && has(features.c, 1u << 11))
        found.push_back(&kAvx512Vnni);
#endif
#ifdef ZHUYI_HAS_AVX_VNNI
    if (features.a >= 1 && has(cpuid(7, 1).a, 1u << 4)) found.push_back(&kAvxVnni);
#endif
    found.push_back(&kAvx2);
}
#endif

}  // namespace

std::vector<const Kernels*> usable_kernels() {
    std::vector<const Kernels*> found;
#if defined(ZHUYI_HAS_AVX2)
    add_x86(found);
#elif defined(ZHUYI_HAS_NEON) && defined(__linux__)
    if (getauxval(AT_HWCAP) & 1 << 20) found.push_back(&kNeon);  // HWCAP_ASIMDDP
#elif defined(ZHUYI_HAS_NEON) && defined(__APPLE__)
    found.push_back(&kNeon);  // every Apple processor for the Mac has it
#endif
    found.push_back(&kPortable);
    return found;
}

}  // namespace zhuyi
