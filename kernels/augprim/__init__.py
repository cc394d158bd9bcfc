"""Data-augmentation kernels for ragged batches, on the CPU and on NVIDIA GPUs."""

from augprim import audio, image, nd, voxel
from augprim.batches import Batch, as_batch, batch
from augprim.fusing import fuse
from augprim.readers import ReadError, imread, read_audio, read_volume
from augprim.threads import get_num_threads, set_num_threads

__all__ = [
    "Batch",
    "ReadError",
    "as_batch",
    "audio",
    "batch",
    "fuse",
    "get_num_threads",
    "image",
    "imread",
    "nd",
    "read_audio",
    "read_volume",
    "set_num_threads",
    "voxel",
]
