// The Python module `zhuyi._training`. Shapes and strides are checked here, and the GIL is released.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <stdexcept>
#include <vector>

#ifdef ZHUYI_HAS_AMX
#include <sys/syscall.h>
#include <unistd.h>
#endif

#include "../kernels/choose.h"
#include "training.h"

namespace nb = nanobind;
using namespace zhuyi;

namespace {

template <class T, size_t kDimensions>
using Array = nb::ndarray<T, nb::ndim<kDimensions>, nb::device::cpu>;
using Bias = nb::ndarray<const float, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using Heads = Array<const float, 4>;  // (B, H, length, width)
using HeadsOut = Array<float, 4>;
using Weights = nb::ndarray<float, nb::ndim<4>, nb::c_contig, nb::device::cpu>;

void require(bool holds, const char* fault) {
    if (!holds) throw std::invalid_argument(fault);
}

float* scratch(size_t floats) {  // aligned to a cache line
    thread_local std::vector<float> memory;
    if (memory.size() < floats + 16) memory.resize(floats + 16);
    return memory.data() + -uintptr_t(memory.data()) % 64 / sizeof(float);
}

// The last two dimensions, at `outer` in the first and, of four, at `inner` in the second.
template <class A>
auto matrix(const A& array, size_t outer, size_t inner = 0) {
    const size_t last = array.ndim() - 1;
    auto data = array.data() + int64_t(outer) * array.stride(0) + int64_t(inner) * array.stride(1);
    auto stride = [&](size_t axis) { return array.shape(axis) == 1 ? 1 : array.stride(axis); };
    return Strided<std::remove_pointer_t<decltype(data)>>{
        data, ptrdiff_t(array.shape(last - 1)), ptrdiff_t(array.shape(last)),
        ptrdiff_t(stride(last - 1)), ptrdiff_t(stride(last))};
}

template <class A>
bool has_shape(const A& array, std::initializer_list<size_t> shape) {
    return array.size() && std::equal(shape.begin(), shape.end(), array.shape_ptr());
}

#ifdef ZHUYI_HAS_AMX
bool linux_grants_tiles() {  // a process must ask before it uses AMX
    constexpr int kRequestPermission = 0x1023, kTileData = 18;
    return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}
#endif

const std::vector<std::pair<std::string, Matmul*>>& usable_matmuls() {  // the fastest first
    static const auto usable = [] {
        const Processor processor = this_processor();
        std::vector<std::pair<std::string, Matmul*>> found;
#ifdef ZHUYI_HAS_AMX
        if (processor.amx_bf16 && linux_grants_tiles()) found.emplace_back("amx-bf16", matmul_amx);
#endif
#ifdef ZHUYI_HAS_AVX512_VNNI
        if (processor.avx512_vnni) found.emplace_back("avx512-vnni", matmul_avx512_vnni);
        if (processor.avx512) found.emplace_back("avx512", matmul_avx512);
#endif
        if (processor.avx2) found.emplace_back("avx2", matmul_avx2);
        return found;
    }();
    return usable;
}

std::vector<std::string> instruction_sets() {
    std::vector<std::string> names;
    for (const auto& [name, matmul] : usable_matmuls()) names.push_back(name);
    return names;
}

void batched_matmul(const std::string& instructions, Array<const float, 3> a,
                    Array<const float, 3> b, std::optional<Bias> bias, bool add,
                    Array<float, 3> out) {
    Matmul* matmul = nullptr;
    for (const auto& [name, usable] : usable_matmuls())
        if (name == instructions) matmul = usable;
    require(matmul, "this processor doesn't run that instruction set");
    const size_t count = a.shape(0), depth = a.shape(2), columns = b.shape(2);
    require(has_shape(b, {count, depth, columns}) && has_shape(out, {count, a.shape(1), columns}) &&
                (!bias || bias->size() == columns),
            "the shapes don't make a matmul");
    for (const Factor m : {matrix(a, 0), matrix(b, 0)})
        require(m.column_stride == 1 || m.row_stride == 1,
                "a factor needs contiguous rows or columns");
    require(matrix(out, 0).column_stride == 1, "the result needs contiguous rows");
    nb::gil_scoped_release unlocked;
    float* memory = scratch(matmul_scratch(matrix(a, 0), matrix(b, 0)));
    for (size_t i = 0; i < count; ++i)
        matmul(matrix(a, i), matrix(b, i), bias ? bias->data() : nullptr, add, matrix(out, i),
                memory);
}

// One call's queries, keys, values and weights, checked against each other.
struct Attention {
    Heads q, k, v;
    float scale;
    Weights weights;

    template <class A>
    void expect(const A& array, size_t rows, size_t columns) const {
        require(has_shape(array, {q.shape(0), q.shape(1), rows, columns}),
                "the shapes don't make an attention");
        require(array.stride(3) == 1 && columns % 8 == 0,
                "rows must be contiguous, and a multiple of 8 wide");
    }

    template <class Work>
    void each_head(Work work) const {
        expect(q, q.shape(2), k.shape(3));
        expect(k, k.shape(2), k.shape(3));
        expect(v, k.shape(2), v.shape(3));
        expect(weights, q.shape(2), (k.shape(2) + 7) / 8 * 8);
        nb::gil_scoped_release unlocked;
        for (size_t b = 0; b < q.shape(0); ++b)
            for (size_t h = 0; h < q.shape(1); ++h) {
                const Head head{matrix(q, b, h), matrix(k, b, h), matrix(v, b, h), scale,
                                matrix(weights, b, h).data};
                work(head, b, h, scratch(attention_scratch(head)));
            }
    }
};

void forward(Heads q, Heads k, Heads v, float scale, Weights weights, Array<const bool, 4> visible,
             HeadsOut out) {
    const Attention attention{q, k, v, scale, weights};
    attention.expect(out, q.shape(2), v.shape(3));
    require(has_shape(visible, {q.shape(0), q.shape(1), q.shape(2), k.shape(2)}),
            "the mask doesn't fit");
    attention.each_head([&](const Head& head, size_t b, size_t h, float* memory) {
        attend(head, matrix(visible, b, h), matrix(out, b, h), memory);
    });
}

void backward(Heads q, Heads k, Heads v, float scale, Weights weights, Heads d_out, HeadsOut d_q,
              HeadsOut d_k, HeadsOut d_v) {
    const Attention attention{q, k, v, scale, weights};
    attention.expect(d_out, q.shape(2), v.shape(3));
    attention.expect(d_q, q.shape(2), q.shape(3));
    attention.expect(d_k, k.shape(2), k.shape(3));
    attention.expect(d_v, v.shape(2), v.shape(3));
    attention.each_head([&](const Head& head, size_t b, size_t h, float* memory) {
        attend_backward(head, matrix(d_out, b, h), matrix(d_q, b, h), matrix(d_k, b, h),
                        matrix(d_v, b, h), memory);
    });
}

}  // namespace

NB_MODULE(_training, module) {
    // An output that was converted would be a copy, and the result would be lost.
    auto in = nb::arg();
    auto out = nb::arg().noconvert();
    module.def("instruction_sets", instruction_sets);
    module.def("batched_matmul", batched_matmul, in, in, in, nb::arg().none(), in, out);
    module.def("attend", forward, in, in, in, in, out, in, out);
    module.def("attend_backward", backward, in, in, in, in, in, in, out, out, out);
}
