// The Python module `zhuyi._native`. Array shapes are checked here, and the GIL is released.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cmath>
#include <map>

#include "decoding.h"
#include "generation.h"
#include "kernels/choose.h"
#include "panels.h"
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

const Kernels& kernels_named(const std::string& name) {
    for (const Kernels* kernels : usable_kernels())
        if (name == kernels->name) return *kernels;
    throw std::invalid_argument("this processor can't run the kernel " + name);
}

// Returns the panels, and a table of three rows: the bias, the scales and the sums.
nb::tuple to_panels(In<float, 2> weights, In<float, 1> bias, bool int8, const std::string& kernel) {
    const Kernels& kernels = kernels_named(kernel);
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
    if (nb::gil_scoped_release unlocked; int8)
        to_int8_panels(kernels, weights.data(), int(outputs), int(inputs), integers.data(),
                       &columns[outputs], &columns[2 * outputs]);
    else
        to_float_panels(weights.data(), int(outputs), int(inputs), floats.data());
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
            flag("ssru"),
            activations.at(nb::cast<std::string>(given["activation"]))};
}

// `fill` writes straight into the model's memory, and must not keep the view that it is given.
Reader reader(nb::callable fill) {
    return [fill](const std::string& name, void* out, size_t bytes) {
        fill(name, nb::steal(PyMemoryView_FromMemory(static_cast<char*>(out), bytes, PyBUF_WRITE)));
    };
}

void make_model(Model* self, nb::dict shape, nb::callable fill, const std::string& kernel,
                int threads) {
    new (self) Model(read_shape(shape), reader(fill), kernels_named(kernel), threads);
}

void use_shortlist(Model& model, In<uint32_t, 1> offsets, In<uint32_t, 1> ids, int first,
                   bool copies_source, int eos_id) {
    auto copy = [](auto& array) { return std::vector(array.data(), array.data() + array.size()); };
    model.use_shortlist({copy(offsets), copy(ids), first, copies_source, eos_id});
}

void make_settings(SearchSettings* self, int beam, int n_best, double alpha, int no_repeat_ngram,
                   int64_t eos_id, Sentence banned, Sentence blank, nb::bytes continues_a_word) {
    new (self) SearchSettings{beam,
                              n_best,
                              alpha,
                              no_repeat_ngram,
                              eos_id,
                              std::move(banned),
                              std::move(blank),
                              {continues_a_word.c_str(), continues_a_word.size()}};
}

// With k=0 the log-probabilities cover the whole vocabulary.
nb::tuple step(Decoding& decoding, In<int64_t, 1> parents, In<int64_t, 1> tokens, int k,
               In<int64_t, 2> wanted, In<int64_t, 2> banned) {
    const size_t rows = parents.size(), asked = wanted.shape(1),
                 vocab = decoding.model().shape.vocab;
    require(tokens.size() == rows && wanted.shape(0) == rows && banned.shape(0) == rows,
            "parents, tokens, wanted and banned need the same number of rows");
    require(k >= 0 && size_t(k) <= vocab, "k is outside the vocabulary");
    const size_t columns = k ? k : vocab;
    std::vector<int64_t> ids(rows * k);
    std::vector<float> log_probs(rows * columns, -INFINITY), wanted_log_probs(rows * asked);
    // Copied, so that no other thread can change an id after it has been checked.
    auto copy = [](auto& array, size_t row, size_t size) {
        return Sentence(array.data() + row * size, array.data() + (row + 1) * size);
    };
    const Sentence from = copy(parents, 0, rows), last = copy(tokens, 0, rows);
    std::vector<Query> queries(rows);
    for (size_t r = 0; r < rows; ++r) {
        queries[r].k = k, queries[r].all_log_probs = k ? nullptr : &log_probs[r * vocab];
        queries[r].wanted = copy(wanted, r, asked);
        queries[r].banned = copy(banned, r, banned.shape(1));
    }
    {
        nb::gil_scoped_release unlocked;
        decoding.step(from, last, queries);
    }
    for (size_t r = 0; r < rows; ++r) {
        const Query& answer = queries[r];
        for (size_t i = 0; i < answer.best.size(); ++i)
            ids[r * k + i] = answer.best[i].id, log_probs[r * k + i] = answer.best[i].logit;
        std::copy_n(answer.wanted_log_probs.begin(), asked, wanted_log_probs.begin() + r * asked);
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

nb::dict step_generation(Generation& generation) {
    Ended ended;
    {
        nb::gil_scoped_release unlocked;
        ended = generation.step();
    }
    nb::dict answers;
    for (auto& [number, hypotheses] : ended) {
        nb::list best;
        for (Hypothesis& each : hypotheses) {
            const size_t size = each.coverage.size();
            const nb::object coverage =
                size ? to_numpy(std::move(each.coverage), {size}) : nb::none();
            best.append(nb::make_tuple(each.ids, each.log_prob, each.score, coverage));
        }
        answers[nb::int_(number)] = best;
    }
    return answers;
}

}  // namespace

NB_MODULE(_native, module) {
    nb::set_leak_warnings(false);  // a model that is still alive at exit is no leak
    module.def("kernels", kernel_names);
    module.def("to_panels", to_panels);
    nb::class_<Model>(module, "Model")
        .def("__init__", make_model)
        .def("make_sparse", &Model::make_sparse)
        .def("use_shortlist", use_shortlist);
    nb::class_<Decoding>(module, "Decoding")
        .def(nb::init<Model&, const std::vector<Sentence>&, int>(), nb::keep_alive<1, 2>(),
             Unlocked())
        .def("step", step)
        .def("force", force)
        .def("active_units", &Decoding::active_units, Unlocked());
    nb::class_<SearchSettings>(module, "SearchSettings").def("__init__", make_settings);
    nb::class_<Phrase>(module, "Phrase").def(nb::init<Sentence, int, double, bool>());
    nb::class_<Request>(module, "Request")
        .def(nb::init<Sentence, Sentence, Sentence, int, int, int, std::vector<Phrase>, bool>());
    nb::class_<Generation>(module, "Generation")
        .def(nb::init<Model&, SearchSettings>(), nb::keep_alive<1, 2>())
        .def("capacity", &Generation::capacity)
        .def("add", &Generation::add)
        .def("step", step_generation)
        .def("abort", &Generation::abort);
}
