import pytest
import torch


@pytest.fixture(autouse=True)
def exact_kernels():
    """Skip without a GPU. With one, cuDNN rounds as the CPU does, and alike each time."""
    if not torch.cuda.is_available():
        pytest.skip("needs CUDA")
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        yield
