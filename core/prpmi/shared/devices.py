"""Choose where torch computes."""

from prpmi.shared.errors import PrpmiError


def torch_device(name: str = "auto") -> str:
    """Check a device name, turning "auto" into CUDA or MPS where present, else the CPU."""
    import torch

    present = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    if name == "auto":
        return next(kind for kind, there in present.items() if there)
    kind, _, number = name.partition(":")
    numbers = ["", *map(str, range(torch.cuda.device_count() if kind == "cuda" else 1))]
    if not present.get(kind) or number not in numbers:
        choices = ", ".join(kind for kind, there in present.items() if there)
        raise PrpmiError(f"The device {name!r} is not available here. Choose auto or {choices}.")
    return name


def has_fast_bfloat16(device: str) -> bool:
    """Whether the hardware has bfloat16. Emulated, it is a hundred times slower than float32."""
    import torch

    if device.startswith("cuda"):
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
