// The Python module `zhuyi._native`. Array shapes are checked here, and the GIL is released.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cmath>
#include <cstring>
#include <map>

#include "beam.h"
#include "kernels/choose.h"
#include "pack.h"
#include "self_test.h"

namespace nb = nanobind;
using namespace nb::literals;
using namespace zhuyi;

namespace {

template <class T, size_t kDimensions>
using In = nb::ndarray<const T, nb::ndim<kDimensions>, nb::c_contig, nb::device::cpu>;
using Unlocked = nb::call_guard<nb::gil_scoped_release>;

template <class T>
nb::object to_numpy(std::vector<T> values, std::initializer_list<size_t> shape) {
    auto owned = new std::vector<T>(std::move(values));
    nb::capsule owner(owned, [](void* p) noexcept { delete static_cast<std::vector<T>*>(p); });
    return nb::ndarray<nb::numpy, T>(owned->data(), shape, owner).cast();
}

std::vector<std::string> kernel_names() {
    std::vector<std::string> names;
    for (const Kernels* kernels : usable_kernels())
        if (!first_fault(*kernels)) names.push_back(kernels->name);
    return names;
}

// Returns the packed weights, and a table of three rows: the bias, the scales and the sums.
nb::tuple pack(In<float, 2> weights, In<float, 1> bias, bool int8) {
    const size_t outputs = weights.shape(0), inputs = weights.shape(1), size = weights.size();
    require(size && outputs % kPanel == 0 && inputs % kPanel == 0, "the matrix isn't padded");
    require(outputs <= 1 << 25 && inputs <= 1 << 16, "the matrix is too large");
    require(bias.size() == outputs, "the bias doesn't fit the matrix");
    require(std::all_of(weights.data(), weights.data() + size,
                        [](float w) { return std::isfinite(w); }),
            "a weight isn't finite");
    std::vector<float> columns(3 * outputs), floats(int8 ? 0 : size);
    std::vector<int8_t> integers(int8 ? size : 0);
    std::copy_n(bias.data(), outputs, columns.data());
    if (int8)
        pack_int8(weights.data(), int(outputs), int(inputs), integers.data(), &columns[outputs],
                  &columns[2 * outputs]);
    else
        pack_floats(weights.data(), int(outputs), int(inputs), floats.data());
    return nb::make_tuple(
        int8 ? to_numpy(std::move(integers), {size}) : to_numpy(std::move(floats), {size}),
        to_numpy(std::move(columns), {3, outputs}));
}

Shape read_shape(const nb::dict& given) {
    auto whole = [&](const char* key) { return nb::cast<int>(given[key]); };
    auto real = [&](const char* key) { return nb::cast<float>(given[key]); };
    auto flag = [&](const char* key) { return nb::cast<bool>(given[key]); };
    const std::map<std::string, Epilogue> activations{{"relu", Epilogue::relu},
                                                    {"gelu", Epilogue::gelu},
                                                    {"gelu_tanh", Epilogue::gelu_tanh},
                                                    {"swish", Epilogue::swish}};
    return {whole("source_vocab"),
            whole("vocab"),
            whole("encoder_layers"),
            whole("decoder_layers"),
            whole("d_model"),
            whole("d_ff"),
            whole("heads"),
            whole("d_k"),
            whole("d_v"),
            whole("max_length"),
            whole("start_id"),
            real("epsilon"),
            flag("int8"),
            flag("norm_first"),
            flag("rms_norm"),
            flag("gated"),
            flag("relative"),
            flag("shared_source"),
            flag("tied_output"),
            flag("embedding_norm"),
            activations.at(nb::cast<std::string>(given["activation"]))};
}

void make_model(Model* self, nb::dict shape, nb::callable array_named, const std::string& kernel,
                int threads) {
    auto read = [&](const std::string& name, void* out, size_t bytes) {
        auto array =
            nb::cast<nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>>(array_named(name));
        require(array.nbytes() == bytes, (name + " has the wrong size").c_str());
        std::memcpy(out, array.data(), bytes);
    };
    for (const Kernels* kernels : usable_kernels())
        if (kernel == kernels->name) {
            new (self) Model(read_shape(shape), read, *kernels, threads);
            return;
        }
    throw std::invalid_argument("this processor can't run the kernel " + kernel);
}

// With k=0 the log-probabilities cover the whole vocabulary.
nb::tuple step(Decoding& decoding, In<int64_t, 1> parents, In<int64_t, 1> tokens, int k,
               In<int64_t, 2> wanted, In<int64_t, 2> banned) {
    const size_t rows = parents.size(), asked = wanted.shape(1), vocab = decoding.vocab();
    require(tokens.size() == rows && wanted.shape(0) == rows && banned.shape(0) == rows,
            "parents, tokens, wanted and banned need the same number of rows");
    require(k >= 0 && size_t(k) <= vocab, "k is outside the vocabulary");
    require(asked <= 1 << 24 && banned.shape(1) <= 1 << 24, "too many wanted or banned ids");
    const size_t columns = k ? k : vocab;
    std::vector<int64_t> ids(rows * k);
    std::vector<float> log_probs(rows * columns), wanted_log_probs(rows * asked);
    // Copied, so that no other thread can change an id after it has been checked.
    auto copy = [](auto& array) { return Sentence(array.data(), array.data() + array.size()); };
    const Sentence from = copy(parents), last = copy(tokens), want = copy(wanted),
                   ban = copy(banned);
    {
        nb::gil_scoped_release unlocked;
        decoding.step(from.data(), last.data(), rows,
                      {k, int(asked), int(banned.shape(1)), want.data(), ban.data(), ids.data(),
                       log_probs.data(), wanted_log_probs.data(), k ? nullptr : log_probs.data()});
    }
    return nb::make_tuple(to_numpy(std::move(ids), {rows, size_t(k)}),
                          to_numpy(std::move(log_probs), {rows, columns}),
                          to_numpy(std::move(wanted_log_probs), {rows, asked}));
}

nb::list force(Decoding& decoding, const std::vector<Sentence>& targets, bool attention) {
    std::vector<Forced> results;
    {
        nb::gil_scoped_release unlocked;
        results = decoding.force(targets, attention);
    }
    nb::list arrays;
    for (const Forced& forced : results)
        arrays.append(nb::make_tuple(to_numpy(forced.log_probs, {forced.log_probs.size()}),
                                     to_numpy(forced.attention, {forced.attention.size()})));
    return arrays;
}

}  // namespace

NB_MODULE(_native, module) {
    nb::set_leak_warnings(false);  // a model that is still alive at exit is no leak
    module.def("kernels", kernel_names);
    module.def("pack", pack);
    nb::class_<BeamRules>(module, "BeamRules").def(nb::init<int64_t, Sentence, Sentence>());
    nb::class_<Model>(module, "Model")
        .def("__init__", make_model)
        .def("beam_search", beam_search, Unlocked());
    nb::class_<Decoding>(module, "Decoding")
        .def(nb::init<Model&, const std::vector<Sentence>&, int>(), nb::keep_alive<1, 2>(),
             Unlocked())
        .def("step", step)
        .def("force", force);
}
