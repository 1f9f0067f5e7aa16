"""What PyTorch's devices can do."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from zhuyi.errors import UserError, require


def choose_device(name: str) -> torch.device:
    available = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    if name == "auto":
        name = next(kind for kind, present in available.items() if present)
    try:
        device = torch.device(name)
    except RuntimeError:
        raise UserError(f"Unknown device '{name}'. Use auto, cpu, cuda, cuda:N or mps.") from None
    present = available.get(device.type, False)
    if device.type == "cuda":
        present = present and (device.index or 0) < torch.cuda.device_count()
    require(present, f"PyTorch finds no device '{name}' here.", "Use {device:cpu}.")
    return device


def has_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def without_cudnn_attention(device: torch.device) -> AbstractContextManager[object]:
    """cuDNN builds a plan for each new shape."""
    others = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    return sdpa_kernel(others) if device.type == "cuda" else nullcontext()


def upload(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """On CUDA, the host doesn't wait for the copy."""
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def rough_flops(device: torch.device) -> float:
    """What training gets out of a GPU. It is no measurement, so one command gets one plan."""
    if device.type != "cuda":
        return 2e12
    card = torch.cuda.get_device_properties(device)
    per_multiprocessor = 2e12 if card.major in (9, 10) else 5e11 if card.major >= 8 else 8e10
    return float(card.multi_processor_count * per_multiprocessor)
