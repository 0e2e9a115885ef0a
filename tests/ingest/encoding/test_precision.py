"""Precisions, memory and devices. With no GPU here, the CPU takes a GPU's settings, and its faults are mocked."""

import numpy as np
import psutil
import pytest
import torch
import transformers
from torch.utils._python_dispatch import TorchDispatchMode

from lexstore.ingest import encode
from lexstore.ingest.encoding import devices, encoder
from lexstore.ingest.encoding.accuracy import alarms, are_close_enough
from lexstore.ingest.encoding.placement import Placement
from lexstore.ingest.encoding.recipe import Options, recipe_for
from lexstore.store import LexstoreError

CUDA_FULL = torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
MPS_FULL = RuntimeError("MPS backend out of memory (MPS allocated: 17.8 GiB)")
MPS_TOO_LARGE = RuntimeError("Invalid buffer size: 24.00 GiB")
WINDOWS_FULL = RuntimeError("DefaultCPUAllocator: not enough memory: you tried to allocate 2147483648 bytes.")


@pytest.fixture
def like_a_gpu(monkeypatch):
    monkeypatch.setitem(devices.TUNINGS, "cpu", devices.TUNINGS["cuda"])


def scaled(model, factor):
    network = transformers.AutoModel.from_pretrained(model)
    network.encoder.layer[-1].output.LayerNorm.weight.data *= factor
    network.save_pretrained(model)
    return model


def loaded(model, **options):
    return encoder.Encoder(recipe_for(model, Options(**options)), "cpu", ["The seal broke the seal."])


@pytest.mark.parametrize("factor", [1e5, 1e-7])
def test_a_layer_that_float16_would_change_is_stored_as_float32(tiny_model, stored, oracle, awkward, factor):
    model = scaled(tiny_model("bert"), factor)
    db, _ = stored(model, awkward)
    oracle(model).check(db)
    assert [chunks[0].dtype for chunks in db.snapshot.space("s").chunks.values()] == ["float16"] * 3 + ["float32"]


def test_a_batch_that_overflows_in_float16_is_redone_with_the_exact_weights(tiny_model, oracle, awkward):
    model = scaled(tiny_model("bert"), 1e5)
    encoded = encode(model, awkward, precision="float16")
    assert oracle.errors(encoded.array, oracle(model).like(encoded, awkward)).max() < 1e-5


def test_values_that_are_not_finite_in_float32_are_refused(tiny_model):
    with pytest.raises(LexstoreError, match="not finite, even in float32"):
        encode(scaled(tiny_model("bert"), np.inf), "The seal.")


@pytest.mark.parametrize(("factor", "chosen"), [(1, "float16"), (6e4, "tf32")])
def test_auto_takes_the_first_precision_that_agrees_with_float32(
    tiny_model, like_a_gpu, stored, awkward, factor, chosen
):
    db, _ = stored(scaled(tiny_model("bert"), factor), awkward)
    assert db.snapshot.space("s").space.made_with.precision == chosen


@pytest.mark.parametrize(
    ("outliers", "passes"), [([0.99979] * 3, True), ([0.9998] * 200, False), ([0.979], False), ([np.nan], False)]
)
def test_the_check_tolerates_a_few_near_misses_and_no_far_one(outliers, passes):
    assert are_close_enough(np.append(np.full(3_000, 0.9999996), outliers), np.empty(0)) == passes


@pytest.mark.parametrize("is_fragile", [True, False])
def test_a_named_precision_that_is_far_off_gets_a_warning(tiny_model, caplog, is_fragile):
    model = tiny_model("bert")
    if is_fragile:  # as in Pythia: a large bias that attention ignores, and that drowns the keys once they are rounded
        network = transformers.AutoModel.from_pretrained(model)
        network.encoder.layer[0].attention.self.key.bias.data += 1_000
        network.save_pretrained(model)
    loaded(model, precision="bfloat16")
    assert ("not accurate in bfloat16: on a few sentences, a vector has a cosine" in caplog.text) == is_fragile


def test_surprisal_that_is_far_off_is_an_alarm_and_an_overflow_is_none():
    assert alarms(np.array([np.nan, 1]), np.array([np.inf, 0.1])) == []
    assert alarms(np.empty(0), np.array([1.4])) == ["a surprisal or entropy is 1.4 bits from float32's"]


def test_a_model_without_kernels_for_float16_is_refused_in_it_and_auto_goes_on(tiny_model, like_a_gpu):
    model = tiny_model("fnet")  # its Fourier transform needs float32
    assert loaded(model).precision == "tf32"
    with pytest.raises(LexstoreError, match="cannot run in float16"):
        loaded(model, precision="float16")


def test_the_check_against_float32_never_holds_the_model_in_float32(tiny_bert, like_a_gpu):
    most = 0

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            nonlocal most
            with torch._C.DisableTorchFunction():  # or it would see the weights as operations do
                most = max(most, sum(weight.dtype == torch.float32 for weight in weights))
            return func(*args, **kwargs or {})

    model = loaded(tiny_bert)
    weights = list(model.network.module.parameters())
    sample = model.prepare(encoder.Passage.of([encoder.cut("The seal broke.")]))
    with Watch():
        cosines, _ = model._compared_with_float32(sample)
    assert most == 0 and len(cosines) == 4 * 4 and 0.9999 < cosines.min() < 1


def test_weights_that_run_as_they_were_saved_stay_in_their_file(tiny_model):
    model = tiny_model("bert")
    transformers.AutoModel.from_pretrained(model, dtype=torch.bfloat16).save_pretrained(model)
    module = loaded(model, precision="bfloat16").network.module
    mapped = [m.addr.split("-") for m in psutil.Process().memory_maps(grouped=False) if m.path.startswith(str(model))]
    for weight in module.parameters():
        in_file = any(int(start, 16) <= weight.data_ptr() < int(end, 16) for start, end in mapped)
        assert (in_file, weight.dtype) == ((True, torch.bfloat16) if weight.ndim > 1 else (False, torch.float32))


def test_in_bfloat16_on_a_cpu_only_the_products_are_rounded(tiny_bert, awkward):
    exact, rounded = (encode(tiny_bert, awkward, precision=name).vectors for name in ("float32", "bfloat16"))
    np.testing.assert_allclose(rounded[0], exact[0], atol=1e-6)  # the embeddings have no product
    assert 1e-4 < np.abs(rounded[3] - exact[3]).max() < 0.2


@pytest.mark.parametrize(("precision", "kept"), [("float16", ["always", "large"]), ("bfloat16", ["always"])])
def test_weights_that_a_model_wants_in_float32_stay_so(precision, kept):
    module = torch.nn.ModuleDict({name: torch.nn.Linear(2, 2) for name in ("always", "large", "other")})
    module._keep_in_fp32_modules_strict, module._keep_in_fp32_modules = {"always"}, {"large"}
    Placement(module, torch.device("cpu")).set_precision(precision)
    assert [name for name, layer in module.items() if layer.weight.dtype == torch.float32] == kept


@pytest.mark.parametrize(
    ("precision", "exact", "mode"), [("float32", False, "ieee"), ("tf32", False, "tf32"), ("tf32", True, "ieee")]
)
def test_cuda_rounds_float32_only_under_tf32_and_its_settings_are_put_back(precision, exact, mode):
    def modes():
        return [torch.backends.cuda.matmul.fp32_precision, torch.backends.cudnn.conv.fp32_precision]

    before, placement = modes(), Placement(torch.nn.Linear(2, 2), torch.device("cpu"))
    placement.set_precision(precision)
    with placement.running(exact=exact):
        assert modes() == [mode, mode]
    assert modes() == before


def test_a_batch_follows_the_free_memory_the_width_and_the_layers_kept(monkeypatch):
    def pieces(free, dim, layers):
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free, 80 * 10**9))
        return devices.batch_pieces(torch.device("cuda"), dim, layers)

    assert pieces(70 * 10**9, 1024, 1) == 32_768
    assert 1_000 < pieces(60 * 10**9, 4096, 33) <= 2**30 / (33 * 4096 * 4) < pieces(60 * 10**9, 4096, 1)
    assert 100 < pieces(2 * 10**9, 4096, 33) < 2e9 / (33 * 4096 * 12)
    assert pieces(0, 4096, 33) == 1


def room_for_one_row(monkeypatch, error, *, only_in_float32=False):
    pooled = encoder.Encoder._pooled

    def scarce(self, batch, *, exact=False):
        if len(batch.ids) > 1 and (exact or not only_in_float32):
            raise error
        return pooled(self, batch, exact=exact)

    monkeypatch.setattr(encoder.Encoder, "_pooled", scarce)


@pytest.mark.parametrize("error", [CUDA_FULL, MPS_FULL, MPS_TOO_LARGE, WINDOWS_FULL])
def test_out_of_memory_halves_the_batch(tiny_bert, oracle, awkward, monkeypatch, error):
    room_for_one_row(monkeypatch, error)
    encoded = encode(tiny_bert, awkward)
    assert oracle.errors(encoded.array, oracle(tiny_bert).like(encoded, awkward)).max() < 1e-5


def test_out_of_memory_halves_the_check_against_float32(tiny_bert, like_a_gpu, stored, awkward, monkeypatch):
    room_for_one_row(monkeypatch, CUDA_FULL, only_in_float32=True)
    db, _ = stored(tiny_bert, awkward)
    assert db.snapshot.space("s").space.made_with.precision == "float16"


def test_out_of_memory_halves_a_batch_that_is_redone(tiny_model, reader, oracle, awkward, monkeypatch):
    model = scaled(tiny_model("bert"), 1e5)
    read = reader(model, precision="float16")
    room_for_one_row(monkeypatch, CUDA_FULL, only_in_float32=True)
    assert oracle.errors(read(awkward).vectors, reader(model)(awkward).vectors).max() < 1e-5


@pytest.mark.parametrize("error", [CUDA_FULL, MPS_FULL])
@pytest.mark.parametrize(("precision", "advises_half"), [("float32", True), ("float16", False)])
def test_weights_that_do_not_fit_get_advice_that_is_new(tiny_bert, monkeypatch, error, precision, advises_half):
    def full(self, precision):
        self.precision = precision
        raise error

    monkeypatch.setattr(Placement, "set_precision", full)
    with pytest.raises(LexstoreError, match="does not fit on cpu") as raised:
        loaded(tiny_bert, precision=precision)
    assert ("--precision" in str(raised.value)) == advises_half


def test_a_gpu_that_torch_cannot_run_is_passed_over_by_auto_and_refused_by_name(monkeypatch, caplog):
    def old_driver(*_, device):
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 11040).\nPlease update.")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", old_driver)
    assert devices.device_named("auto").type == "cpu"
    assert "driver on your system is too old" in caplog.text
    with pytest.raises(LexstoreError, match=r"cannot run on cuda:0: .* too old .* --device cpu"):
        devices.device_named("cuda:0")


def test_a_pytorch_without_cuda_is_named_as_the_cause(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    with pytest.raises(LexstoreError, match=r"no device 'cuda:0' here, since PyTorch .* was built without CUDA"):
        devices.device_named("cuda:0")


def test_a_device_may_be_given_as_pytorch_does(tiny_bert):
    assert len(encode(tiny_bert, "The seal.", device=torch.device("cpu"))) == 3
