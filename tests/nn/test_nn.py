import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from helpers import VARIANTS, random_transformer
from zhuyi import nn
from zhuyi.models.config import weight_shapes
from zhuyi.models.position_tables import fixed_positions, sinusoids

variants = pytest.mark.parametrize("variant", VARIANTS)
sentences = st.lists(st.integers(0, 29), min_size=1, max_size=9)


def twin_parameters(ours, theirs):
    """Each parameter of a torch.nn layer, with those of ours that make it up."""
    attentions = [(ours.self_attention, theirs.self_attn)]
    if isinstance(ours, nn.DecoderLayer):
        attentions.append((ours.cross_attention, theirs.multihead_attn))
    modules = [(ours.feed_forward.w_1, theirs.linear1), (ours.feed_forward.w_2, theirs.linear2)]
    norms = [child.norm for name, child in ours.named_children() if name.endswith("residual")]
    modules += [(norm, getattr(theirs, f"norm{index}")) for index, norm in enumerate(norms, 1)]
    for kind in ("weight", "bias"):
        for mine, other in attentions:
            parts = [getattr(linear, kind) for linear in (mine.w_q, mine.w_k, mine.w_v)]
            yield getattr(other, f"in_proj_{kind}"), parts
            yield getattr(other.out_proj, kind), [getattr(mine.w_o, kind)]
        for mine, other in modules:
            yield getattr(other, kind), [getattr(mine, kind)]


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize("norm", ["post", "pre"])
@pytest.mark.parametrize("stack", ["encoder", "decoder"])
def test_layers_match_torch_in_outputs_and_gradients(stack, norm, traced):
    ours = getattr(random_transformer(norm=norm), stack).layers[0].double()
    kind = getattr(torch.nn, f"Transformer{stack.title()}Layer")
    theirs = kind(24, 2, 40, dropout=0, batch_first=True, norm_first=norm == "pre").double()
    twins = list(twin_parameters(ours, theirs))
    assert len(twins) == len(list(theirs.parameters()))
    for whole, parts in twins:
        whole.data = torch.cat(parts).detach()
    x, memory = (torch.randn(3, n, 24, dtype=torch.float64, requires_grad=True) for n in (5, 7))
    masks = nn.Masks.from_lengths(torch.tensor([5, 2, 3]), 5, causal=stack == "decoder")
    trace = {"trace": nn.Trace()} if traced else {}
    if stack == "encoder":
        inputs = [x]
        found, expected = ours(x, masks, **trace), theirs(x, src_key_padding_mask=~masks.keys)
    else:
        inputs, real = [x, memory], nn.Masks.from_lengths(torch.tensor([4, 7, 1]), 7).keys
        found = ours(x, memory, masks, nn.Masks(real, masks.queries), **trace)
        future = torch.ones(5, 5, dtype=torch.bool).triu(1)
        expected = theirs(x, memory, future, None, ~masks.keys, ~real)
    found, expected = found[masks.keys], expected[masks.keys]
    assert_close(found, expected)
    direction = torch.randn_like(found)
    assert_close(*(torch.autograd.grad(y, inputs, direction, True) for y in (found, expected)))
    found.backward(direction), expected.backward(direction)
    for whole, parts in twins:
        assert_close(torch.cat([part.grad for part in parts]), whole.grad)


@pytest.mark.parametrize(("preset", "count"), [("base", 63_082_496), ("big", 214_245_376)])
def test_the_papers_parameter_counts(preset, count):
    with torch.device("meta"):
        model = nn.Transformer(nn.ModelConfig.preset(preset, 37_000))
    assert sum(parameter.numel() for parameter in model.parameters()) == count
    assert model.config.norm == "post"


@variants
def test_the_store_knows_every_weight(variant):
    model = random_transformer(**VARIANTS[variant])
    assert {k: tuple(v.shape) for k, v in model.state_dict().items()} == weight_shapes(model.config)


@variants
@given(pairs=st.lists(st.tuples(sentences, sentences), min_size=2, max_size=4))
def test_padding_and_batch_mates_change_nothing(variant, pairs):
    model, sides = random_transformer(**VARIANTS[variant]), list(zip(*pairs, strict=True))
    pad = torch.nn.utils.rnn.pad_sequence
    batch = [pad([torch.tensor(ids) for ids in side], True, 7) for side in sides]
    together = model(*batch, *(torch.tensor([len(ids) for ids in side]) for side in sides))
    for row, (source, target) in enumerate(pairs):
        alone = model(torch.tensor([source]), torch.tensor([target]))[0]
        assert_close(together[row, : len(target)], alone, atol=2e-5, rtol=1e-4)


@variants
@given(source=sentences, target=sentences, data=st.data())
def test_no_position_sees_the_future(variant, source, target, data):
    model, cut = random_transformer(**VARIANTS[variant]), data.draw(st.integers(0, len(target) - 1))
    changed = target[:cut] + [(id_ + 1) % 30 for id_ in target[cut:]]
    before, after = (model(torch.tensor([source]), torch.tensor([t])) for t in (target, changed))
    assert torch.equal(before[:, : cut + 1], after[:, : cut + 1])
    assert cut + 1 == len(target) or not torch.equal(before, after)


@variants
@given(source=sentences, target=sentences, stride=st.integers(1, 3))
@torch.no_grad()
def test_cached_decoding_equals_uncached(variant, source, target, stride):
    model, previous = random_transformer(**VARIANTS[variant]), torch.tensor([target])
    memory = model.encode(torch.tensor([source]))
    cache = nn.DecoderCache(model.config.decoder_layers, len(target))
    steps = [model.decode(part, memory, cache=cache) for part in previous.split(stride, 1)]
    assert_close(torch.cat(steps, 1), model.decode(previous, memory), atol=2e-5, rtol=1e-4)


@given(position=st.integers(0, 200), k=st.integers(0, 200), half=st.integers(1, 32))
def test_a_shift_is_a_rotation(position, k, half):
    table = nn.sinusoidal_positions(401, 2 * half)
    assert_close(table[position + k], nn.position_rotation(k, 2 * half) @ table[position])


def test_positions_follow_the_formula_in_both_libraries():
    table, angle = nn.sinusoidal_positions(9, 16), torch.tensor(7 / 10000 ** (6 / 16))
    assert_close(table[7, 6:8], torch.stack([angle.sin(), angle.cos()]))
    assert_close(table, torch.from_numpy(sinusoids(9, 16)))


def test_marians_positions_count_from_zero_and_end_at_the_slowest_wave():
    table = fixed_positions(nn.ModelConfig(30, d_model=6, heads=1, positions="marian"))
    angles = 7 * torch.tensor([1, 1e-2, 1e-4])
    assert_close(torch.from_numpy(table[7]), torch.cat([angles.sin(), angles.cos()]))


def test_the_ssru_follows_its_formula_and_forgets_between_the_sentences_of_a_row():
    ssru, x, trace = nn.SSRU(6), torch.randn(1, 5, 6), nn.Trace()
    positions = torch.tensor([[0, 1, 2, 0, 1]])
    found = ssru(x, nn.Masks(positions=positions), trace=trace)
    for t, position in enumerate(positions[0]):
        if position == 0:
            state = 0
        gate = torch.sigmoid(ssru.w_f(x[0, t]))
        state = gate * state + (1 - gate) * ssru.w(x[0, t])
        assert_close(found[0, t], state.relu())
        assert_close(trace.tensors["gate"][0, t], gate)


def test_the_firefox_preset_has_the_published_size():
    with torch.device("meta"):
        model = nn.Transformer(nn.ModelConfig.preset("firefox-tiny", 32_000))
    # The published 16,907,062 also counts 54 scales of activations.
    assert sum(parameter.numel() for parameter in model.parameters()) == 16_907_008


@pytest.mark.parametrize("with_bias", [False, True])
def test_a_row_with_every_key_masked_is_zero_on_both_paths(with_bias):
    q, k, v = (torch.randn(2, 3, 4, 8, requires_grad=True) for _ in range(3))
    masks = nn.Masks(keys=torch.tensor([[True, True, False, False], [False] * 4]))
    bias, results = torch.randn(1, 3, 4, 4) if with_bias else None, []
    for path in ({}, {"fused": False}, {"trace": nn.Trace()}):
        out = nn.scaled_dot_product_attention(q, k, v, masks, bias=bias, **path)
        results.append([out, *torch.autograd.grad(out.square().sum(), (q, k, v))])
        assert all(tensor.isfinite().all() for tensor in results[-1]) and not out[1].any()
        assert_close(results[-1], results[0], atol=1e-4, rtol=1e-4)


def test_padded_queries_get_zero_weights_and_not_uniform_ones():
    trace, masks = nn.Trace(), nn.Masks.from_lengths(torch.tensor([2]), 3, causal=True)
    nn.MultiHeadAttention(10, 3, d_k=2, d_v=5)(torch.randn(1, 3, 10), masks=masks, trace=trace)
    seen = trace.tensors["weights"][0, 0] > 0
    assert seen.tolist() == [[True, False, False], [True, True, False], [False, False, False]]


@pytest.mark.parametrize("norm", ["post", "pre"])
def test_dropout_falls_on_the_embeddings_and_on_each_sublayers_output(norm):
    model, trace, ids = random_transformer(norm=norm, dropout=0.5), nn.Trace(), torch.arange(30)
    model.train()(ids[None], ids[None], trace=trace)
    for stack in ("encoder", "decoder"):
        layer = f"{stack}.0.self_attention."
        output, total = trace.tensors[layer + "output"], trace.tensors[layer + "sum"]
        embedded = trace.tensors[f"{stack}.input"]
        # Each of the two terms was either dropped or doubled.
        cases = [0 * total, 2 * embedded, 2 * output, 2 * (embedded + output)]
        shares = [torch.isclose(total, case, atol=1e-5).float().mean().item() for case in cases]
        assert shares == pytest.approx([0.25] * 4, abs=0.07)


def test_a_sentence_past_max_length_is_refused():
    with pytest.raises(ValueError, match="max_length = 4"):
        random_transformer(max_length=4).encode(torch.zeros(1, 5, dtype=torch.long))


@pytest.mark.parametrize("fused", [True, False])
def test_attention_works_alone_on_plain_matrices_with_a_plain_mask(fused):
    q, k, v = torch.randn(3, 4, 9)
    past = torch.ones(4, 4, dtype=torch.bool).tril()
    expected = (q @ k.T / 3).masked_fill(~past, -torch.inf).softmax(-1) @ v
    assert_close(nn.scaled_dot_product_attention(q, k, v, past, fused=fused), expected)
