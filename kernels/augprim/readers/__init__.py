"""Readers that turn files into arrays and batches. Decoder libraries are imported only when a file needs them."""

from augprim.readers.audio import read_audio
from augprim.readers.errors import ReadError
from augprim.readers.images import imread
from augprim.readers.volumes import read_affine, read_volume

__all__ = ["ReadError", "imread", "read_affine", "read_audio", "read_volume"]
