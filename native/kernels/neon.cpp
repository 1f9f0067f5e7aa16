// Arm's dot-product instructions.
#include <arm_neon.h>

#include "shared.h"

namespace zhuyi {
namespace {

// sdot is signed on both sides. So it takes byte - 128, and 128 times the weights is added back.
void accumulate(const uint8_t* bytes, const int8_t* panel, int inputs, int rows, int32_t* sums) {
    memset(sums, 0, sizeof(int32_t) * kPanel * rows);
    int32x4_t totals[4] = {};
    for (int done = 0; done < inputs; done += kDepth, panel += kRoundBytes) {
        prefetch_round(panel);
        int8x16_t w[16];
        for (int i = 0; i < 16; ++i) {
            w[i] = vld1q_s8(panel + 16 * i);
            totals[i % 4] = vdotq_s32(totals[i % 4], w[i], vdupq_n_s8(1));
        }
        for (int row = 0; row < rows; ++row, bytes += kDepth) {
            const int8x16_t x = vreinterpretq_s8_u8(veorq_u8(vld1q_u8(bytes), vdupq_n_u8(128)));
            for (int part = 0; part < 4; ++part) {
                int32x4_t sum = vld1q_s32(sums + row * kPanel + 4 * part);
                sum = vdotq_laneq_s32(sum, w[part], x, 0);
                sum = vdotq_laneq_s32(sum, w[4 + part], x, 1);
                sum = vdotq_laneq_s32(sum, w[8 + part], x, 2);
                sum = vdotq_laneq_s32(sum, w[12 + part], x, 3);
                vst1q_s32(sums + row * kPanel + 4 * part, sum);
            }
        }
    }
    for (int i = 0; i < 4 * rows; ++i)
        vst1q_s32(sums + 4 * i, vmlaq_n_s32(vld1q_s32(sums + 4 * i), totals[i % 4], 128));
}

}  // namespace

const Kernels kNeon = make_kernels("neon-dotprod");

}  // namespace zhuyi
