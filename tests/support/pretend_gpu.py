"""A pretend CUDA device for machines without one: tensors say `cuda:0`, and the CPU does their arithmetic.

It enforces CUDA's placement rules and cuDNN's rule on eval-mode RNNs, and reports waits as torch's sync debug mode
does. `tests/gpu/test_rules.py` holds it and a real card to the same rules.
`install()` cannot be undone, so it needs a process of its own. It says nothing of kernels, autocast, memory or speed.
"""

import warnings
from types import SimpleNamespace

import torch
from torch.utils._python_dispatch import TorchDispatchMode

aten, CPU, CUDA = torch.ops.aten, torch.device("cpu"), torch.device("cuda:0")
# Autograd asks the driver about any tensor that C++ takes for CUDA. So C++ sees a Python backend, and only Python
# sees `cuda:0`; autocast then does nothing.
INNER = "pretend:0"
state = SimpleNamespace(sync_debug_mode=0)
WAITING = {
    "_local_scalar_dense",
    "nonzero",
    "masked_select",
    "equal",
    "allclose",
    "bincount",
    "_unique",
    "_unique2",
    "unique_consecutive",
    "unique_dim",
    "_linalg_check_errors",
    "is_nonzero",
}
INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}


def note_wait(what):
    if state.sync_debug_mode in (2, "error"):
        raise RuntimeError(f"called a synchronizing CUDA operation: {what}")
    if state.sync_debug_mode:
        warnings.warn(f"called a synchronizing CUDA operation: {what}", stacklevel=2)


def written_by(func, args, kwargs):
    arguments = enumerate(func._schema.arguments)
    return [
        args[i] if i < len(args) else kwargs.get(a.name) for i, a in arguments if a.alias_info and a.alias_info.is_write
    ]


class OnGpu(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host):
        self = torch.Tensor._make_wrapper_subclass(
            cls, host.shape, strides=host.stride(), storage_offset=host.storage_offset(), dtype=host.dtype, device=INNER
        )
        self.host = host
        return self

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return dispatch(func, args, kwargs or {})

    device, is_cuda = CUDA, True

    def to(self, *args, **kwargs):
        device, dtype, *_ = torch._C._nn._parse_to(*args, **{k: v for k, v in kwargs.items() if k != "copy"})
        if device is not None and device.type == "cuda":
            return super().to(dtype or self.dtype, copy=kwargs.get("copy", False))
        return super().to(*args, **kwargs)

    def cuda(self):
        return self

    @property
    def data(self):
        return OnGpu(self.host)

    @data.setter
    def data(self, value):
        torch.Tensor.data.__set__(self, value)
        self.host = value.host

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, force=False):
        if not force:
            raise TypeError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() first.")
        return self.detach().cpu().numpy()

    def untyped_storage(self):
        return self.host.untyped_storage()

    def __format__(self, spec):
        return format(self.item(), spec) if self.dim() == 0 else repr(self)

    def __repr__(self):
        return f"OnGpu({self.host})"

    def __reduce_ex__(self, protocol):
        return rebuilt, (self.host, self.requires_grad, isinstance(self, torch.nn.Parameter))

    def __deepcopy__(self, memo):
        if not self.is_leaf:
            raise RuntimeError("Only Tensors created explicitly by the user support the deepcopy protocol")
        return rebuilt(self.host.clone(), self.requires_grad, isinstance(self, torch.nn.Parameter))


def rebuilt(host, requires_grad, is_parameter):
    return torch.nn.Parameter(OnGpu(host), requires_grad) if is_parameter else OnGpu(host).requires_grad_(requires_grad)


def mapped(change, value):
    if isinstance(value, torch.Tensor):
        return change(value)
    return type(value)([mapped(change, each) for each in value]) if isinstance(value, (list, tuple)) else value


def dispatch(func, args, kwargs):
    name, there, here = func.overloadpacket.__name__, [], []

    def unwrap(tensor):
        (there if isinstance(tensor, OnGpu) else here).append(tensor)
        return getattr(tensor, "host", tensor)

    plain, options = mapped(unwrap, args), {key: mapped(unwrap, value) for key, value in kwargs.items()}
    target = options.get("device")
    to_gpu = target.type in ("cuda", "pretend") if target else bool(there)
    if not (there or to_gpu):
        return func(*args, **kwargs)
    if target:
        options["device"] = CPU
    options.pop("pin_memory", None)
    if name in ("_to_copy", "copy_"):
        crosses = bool(there and here) if name == "copy_" else to_gpu != bool(there)
        if crosses and not (options.get("non_blocking") or args[2:] == (True,)):
            note_wait("copy")
    elif name in INDEXING:
        indices = [each for each in args[1] if each is not None]
        if not isinstance(args[0], OnGpu):
            raise RuntimeError(f"{func}: indices and values should be on the same device as the indexed tensor (cpu)")
        if name != "index" and not isinstance(args[2], OnGpu) and args[2].dim():
            raise RuntimeError(f"{func}: Expected all tensors to be on the same device, but found cuda:0 and cpu!")
        fills = name != "index" and not isinstance(args[2], OnGpu) and len(indices) == 1
        if any((each.dtype == torch.bool and not fills) or not isinstance(each, OnGpu) for each in indices):
            note_wait("mask or CPU index")
    elif there and (any(each.dim() for each in here) or (here and name.endswith("_") and here[0] is args[0])):
        raise RuntimeError(f"{func}: Expected all tensors to be on the same device, but found cuda:0 and cpu!")
    elif options.get("generator") is not None:
        raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
    elif name in WAITING:
        note_wait(name)
    result, written = func(*plain, **options), written_by(func, args, kwargs)
    if written and result is not None:
        for each in written:
            if isinstance(each, OnGpu) and (each.shape, each.stride()) != (each.host.shape, each.host.stride()):
                torch.Tensor.data.__set__(each, OnGpu(each.host))
        return written[0] if len(written) == 1 else tuple(written)
    return mapped(OnGpu, result) if to_gpu else result


class Mode(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return dispatch(func, args, kwargs or {})


class Lstm(torch.autograd.Function):
    """The CPU's LSTM in place of cuDNN's."""

    @staticmethod
    def forward(ctx, options, *tensors):
        ctx.refuses = torch.backends.cudnn.enabled and not options[3]
        ctx.inputs = x, h, c, *weights = [each.host.detach().requires_grad_() for each in tensors]
        with torch.enable_grad():
            ctx.outputs = torch.lstm(x, (h, c), weights, *options)
        return tuple(OnGpu(each.detach()) for each in ctx.outputs)

    @staticmethod
    def backward(ctx, *gradients):
        if ctx.refuses:
            raise RuntimeError("cudnn RNN backward can only be called in training mode")
        found = torch.autograd.grad(ctx.outputs, ctx.inputs, [each.host for each in gradients], retain_graph=True)
        return None, *(OnGpu(each.clone()) for each in found)


def lstm(x, state, weights, *options):
    if len({each.device for each in (x, *state, *weights)}) > 1:
        raise RuntimeError("Input and parameter tensors are not at the same device")
    return Lstm.apply(options, x, *state, *weights) if x.is_cuda else torch.lstm(x, state, weights, *options)


def install():
    usual_attention = torch.nn.functional.scaled_dot_product_attention

    def attention(query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, **options):
        if not query.is_cuda:
            return usual_attention(query, key, value, attn_mask, dropout_p, is_causal, **options)
        if attn_mask is not None and attn_mask.dtype == torch.bool:
            attn_mask = torch.where(attn_mask, 0.0, -torch.inf)
        return aten._scaled_dot_product_attention_math(query, key, value, attn_mask, dropout_p, is_causal, **options)[0]

    torch._C._ensureCUDADeviceGuardSet()  # what FakeTensorMode does on a machine without a GPU
    torch.utils.backend_registration._setup_privateuseone_for_python_backend("pretend")
    torch._C._set_only_lift_cpu_tensors(True)  # so that torch.tensor(..., device=) reaches the mode
    torch.autograd.set_multithreading_enabled(False)
    for name, value in {
        "_lazy_init": None,
        "is_available": True,
        "current_device": 0,
        "device_count": 1,
        "synchronize": None,
        "is_bf16_supported": True,
        "get_device_name": "Pretend GPU",
        "get_device_capability": (9, 0),
        "is_current_stream_capturing": False,
        "set_rng_state": None,
        "get_rng_state": torch.zeros(16, dtype=torch.uint8),
    }.items():
        setattr(torch.cuda, name, lambda *_, value=value, **__: value)
    torch.cuda.get_sync_debug_mode = lambda: state.sync_debug_mode
    torch.cuda.set_sync_debug_mode = lambda mode: setattr(state, "sync_debug_mode", mode)
    torch.Tensor.pin_memory = lambda self: self
    torch._has_compatible_shallow_copy_type = lambda a, b: isinstance(a, OnGpu) == isinstance(b, OnGpu)  # Module.to
    torch.nn.RNNBase.flatten_parameters = lambda self: None
    torch._VF.lstm = lstm
    torch.nn.functional.scaled_dot_product_attention = attention
    Mode().__enter__()
