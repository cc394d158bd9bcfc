"""Data-augmentation kernels for ragged batches, on the CPU and on NVIDIA GPUs."""

from augprim.batches import Batch, as_batch, batch
from augprim.readers import ReadError, imread

__all__ = ["Batch", "ReadError", "as_batch", "batch", "imread"]
