"""Launches one kernel on pieces of any shapes. Generated code flattens them, cuts them and picks the kernel's form."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from augprim.compiler.kernel.work import Launch
from augprim.host.launch import thread_pool, tiling


class Launcher:
    """`recipe` is a `tiling.recipe`. `compiled` gives the address of the tile function for one of its forms.

    With a `finish`, as `Pool.run_tiles` takes it, it can only `run`, and on one piece.
    """

    def __init__(self, recipe: bytes, compiled: Callable[[int], int], finish: tuple[int, int] | None = None) -> None:
        self._recipe, self._compiled, self._cut, self._finish = recipe, compiled, tiling.cutter(), finish
        self._functions: dict[int, int] = {}
        self.parts = self._cut, recipe, self._functions  # for generated code that does as `run`

    def prepare(self, pieces: bytes) -> Launch | None:
        """Cut the records of some pieces once for many launches, unless the schedule cannot take them."""
        if not (cut := self._cut(self._recipe, pieces, None)):
            return None
        pieces, tiles, threads, form = cut
        return tiling.TiledLaunch(self.function(form), pieces, tiles, threads)

    def run(self, pieces: bytes, arrays: tuple[Any, ...], packed_params: bytes, count: int = 1) -> bool:
        """Cut and run at once. Tell whether the pieces and the arrays were taken."""
        if not (cut := self._cut(self._recipe, pieces, None)):
            return False
        pieces, tiles, threads, form = cut
        function = self._functions.get(form) or self.function(form)
        return thread_pool.shared().run_tiles(
            function, pieces, tiles, threads, arrays, packed_params, count, self._finish
        )

    def function(self, form: int) -> int:
        if form not in self._functions:
            self._functions[form] = self._compiled(form)
        return self._functions[form]
