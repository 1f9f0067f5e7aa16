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

#endif

}  // namespace

Processor this_processor() {
    Processor found;
#if defined(ZHUYI_HAS_AVX2)
    constexpr uint32_t kFmaXsaveAvxF16c = 1u << 12 | 1u << 27 | 1u << 28 | 1u << 29;
    constexpr uint32_t kFoundationDoublesBytesLengths = 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31;
    if (cpuid(0, 0).a < 7 || !has(cpuid(1, 0).c, kFmaXsaveAvxF16c)) return found;
    const Registers features = cpuid(7, 0);
    const uint32_t saved = registers_that_the_system_saves();
    found.avx2 = has(saved, 0x6) && has(features.b, 1u << 5);
    found.avx_vnni = found.avx2 && features.a >= 1 && has(cpuid(7, 1).a, 1u << 4);
    found.avx512 =
        found.avx2 && has(saved, 0xE6) && has(features.b, kFoundationDoublesBytesLengths);
    found.avx512_vnni = found.avx512 && has(features.c, 1u << 11);
    constexpr uint32_t kTilesAndTheirBfloat16 = 1u << 22 | 1u << 24;
    found.amx_bf16 = found.avx512 && has(saved, 0x60000) &&
                     has(features.d, kTilesAndTheirBfloat16) && has(cpuid(7, 1).a, 1u << 5);
#elif defined(ZHUYI_HAS_NEON) && defined(__linux__)
    found.neon_dotprod = getauxval(AT_HWCAP) & 1 << 20;  // HWCAP_ASIMDDP
#elif defined(ZHUYI_HAS_NEON) && defined(__APPLE__)
    found.neon_dotprod = true;  // every Apple processor for the Mac has it
#endif
    return found;
}

std::vector<const Kernels*> usable_kernels() {
    [[maybe_unused]] const Processor processor = this_processor();
    std::vector<const Kernels*> found;
#ifdef ZHUYI_HAS_AVX512_VNNI
    if (processor.avx512_vnni) found.push_back(&kAvx512Vnni);
#endif
#ifdef ZHUYI_HAS_AVX_VNNI
    if (processor.avx_vnni) found.push_back(&kAvxVnni);
#endif
#ifdef ZHUYI_HAS_AVX512
    if (processor.avx512) found.push_back(&kAvx512);
#endif
#ifdef ZHUYI_HAS_AVX2
    if (processor.avx2) found.push_back(&kAvx2);
#endif
#ifdef ZHUYI_HAS_NEON
    if (processor.neon_dotprod) found.push_back(&kNeon);
#endif
    found.push_back(&kPortable);
    return found;
}

}  // namespace zhuyi
