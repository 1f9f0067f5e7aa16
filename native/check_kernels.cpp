// Tests and times each kernel table that this processor runs. It needs no Python, so it also runs
// under an emulator. The speed is the int8 matmul's ceiling: one core, weights in cache.
#include <chrono>
#include <cstdio>

#include "kernels/choose.h"
#include "self_test.h"

using namespace zhuyi;

static double ceiling_in_gops(const Kernels& kernels) {
    constexpr int kSize = 512;
    std::vector<int8_t> weights(kSize * kSize, 1);
    std::vector<uint8_t> bytes(pitch_of(kBlockRows) * kSize, 1);
    std::vector<float> ones(kSize, 1), out(kBlockRows * (kSize + kPanel));
    const Matrix matrix{kSize,       kSize,       weights.data(), nullptr,
                        ones.data(), ones.data(), ones.data()};
    const Input input{kBlockRows, nullptr, 0, bytes.data(), {}, {}};
    const auto start = std::chrono::steady_clock::now();
    for (int rounds = 1;; ++rounds) {
        kernels.matmul(input, matrix, 0, kSize / kPanel, Epilogue::store, out.data(),
                       kSize + kPanel);
        const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
        if (spent.count() > 0.3) return 2e-9 * rounds * kBlockRows * kSize * kSize / spent.count();
    }
}

int main() {
    int faults = 0;
    for (const Kernels* kernels : usable_kernels()) {
        const char* fault = first_fault(*kernels);
        std::printf("%s: %s, %.0f GOPS\n", kernels->name, fault ? fault : "correct",
                    ceiling_in_gops(*kernels));
        faults += fault != nullptr;
    }
    return faults;
}
