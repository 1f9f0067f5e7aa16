// Compiled three times: for AVX2, for AVX-VNNI and for AVX-512 VNNI.
#include "shared.h"

namespace zhuyi {
namespace {

inline __m256i four_bytes_everywhere(const uint8_t* bytes) {
    int32_t four;
    memcpy(&four, bytes, sizeof four);
    return _mm256_set1_epi32(four);
}

// sum + sixteen inputs times the weights of eight outputs.
inline __m256i add_products(__m256i sum, const __m256i (&x)[4], const __m256i (&w)[4]) {
#if defined(ZHUYI_AVX512_VNNI)
    for (int i = 0; i < 4; ++i) sum = _mm256_dpbusd_epi32(sum, x[i], w[i]);
    return sum;
#elif defined(ZHUYI_AVX_VNNI)
    for (int i = 0; i < 4; ++i) sum = _mm256_dpbusd_avx_epi32(sum, x[i], w[i]);
    return sum;
#else
    // Eight products meet in each 16-bit lane before it is widened, which saves three of every
    // eight multiplications. `pack` has scaled the weights so that such a sum can't overflow.
    __m256i words = _mm256_maddubs_epi16(x[0], w[0]);
    for (int i = 1; i < 4; ++i) words = _mm256_add_epi16(words, _mm256_maddubs_epi16(x[i], w[i]));
    return _mm256_add_epi32(sum, _mm256_madd_epi16(words, _mm256_set1_epi16(1)));
#endif
}

// A round's weights stay in registers while the rows stream past; the sums stay in the L1 cache.
template <bool kFirst>
inline void one_round(const uint8_t* bytes, const int8_t* panel, int rows, int32_t* sums) {
    prefetch_round(panel);
    auto weights = reinterpret_cast<const __m256i*>(panel);
    __m256i left[4], right[4];
    for (int i = 0; i < 4; ++i) {
        left[i] = _mm256_loadu_si256(weights + 2 * i);
        right[i] = _mm256_loadu_si256(weights + 2 * i + 1);
    }
    auto sum = reinterpret_cast<__m256i*>(sums);
    for (auto end = sum + 2 * rows; sum != end; sum += 2, bytes += kDepth) {
        __m256i x[4];
        for (int i = 0; i < 4; ++i) x[i] = four_bytes_everywhere(bytes + 4 * i);
        sum[0] = add_products(kFirst ? _mm256_setzero_si256() : sum[0], x, left);
        sum[1] = add_products(kFirst ? _mm256_setzero_si256() : sum[1], x, right);
    }
}

void accumulate(const uint8_t* bytes, const int8_t* panel, int inputs, int rows, int32_t* sums) {
    one_round<true>(bytes, panel, rows, sums);
    for (size_t done = kDepth; done < size_t(inputs); done += kDepth)
        one_round<false>(bytes + done * rows, panel + done * kPanel, rows, sums);
}

}  // namespace

#if defined(ZHUYI_AVX512_VNNI)
const Kernels kAvx512Vnni = make_kernels("avx512-vnni");
#elif defined(ZHUYI_AVX_VNNI)
const Kernels kAvxVnni = make_kernels("avx-vnni");
#else
const Kernels kAvx2 = make_kernels("avx2");
#endif

}  // namespace zhuyi
