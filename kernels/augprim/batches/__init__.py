"""The ragged batch, and the ways to make one."""

from augprim.batches.conversion import is_usable, usable
from augprim.batches.core import Batch, allocate, borrow, gather
from augprim.batches.making import as_batch, batch

__all__ = ["Batch", "allocate", "as_batch", "batch", "borrow", "gather", "is_usable", "usable"]
