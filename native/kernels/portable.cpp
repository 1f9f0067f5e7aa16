// Plain C++: the fallback, and the reference that the other kernels are checked against.
#include "shared.h"

namespace zhuyi {
namespace {

void accumulate(const uint8_t* bytes, const int8_t* panel, int inputs, int rows, int32_t* sums) {
    memset(sums, 0, sizeof(int32_t) * kPanel * rows);
    for (int done = 0; done < inputs; done += kDepth, panel += kRoundBytes) {
        prefetch_round(panel);
        int16_t weights[kPanel][kDepth];  // unpacked into the dot products that compilers know
        for (int out = 0; out < kPanel; ++out)
            for (int i = 0; i < kDepth; ++i) weights[out][i] = panel[i / 4 * 64 + out * 4 + i % 4];
        for (int row = 0; row < rows; ++row, bytes += kDepth)
            for (int out = 0; out < kPanel; ++out) {
                int32_t sum = 0;
                for (int i = 0; i < kDepth; ++i) sum += int16_t(bytes[i]) * weights[out][i];
                sums[row * kPanel + out] += sum;
            }
    }
}

}  // namespace

const Kernels kPortable = make_kernels("portable");

}  // namespace zhuyi
