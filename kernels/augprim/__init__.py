"""Data-augmentation kernels for ragged batches, on the CPU and on NVIDIA GPUs."""

from augprim.batches import Batch, as_batch, batch

__all__ = ["Batch", "as_batch", "batch"]
