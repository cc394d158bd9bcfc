"""Writes a kernel on pixels as CUDA C: the .cuh files that it needs, and an entry point that calls their steps."""

from __future__ import annotations

from collections.abc import Sequence

from augprim.batches.formats import ONE_CHANNEL, Format
from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.expression import Expr
from augprim.compiler.kernel.block_transform import Blocks
from augprim.compiler.kernel.pixel_kernel import Kernel, Resample
from augprim.compiler.kernel.window_filters import Neighbourhood, Ranking, Stencil, Window, narrow_parts
from augprim.cuda.source.expressions import Scope
from augprim.cuda.source.launchable import ENTRY, TAPS_ENTRY
from augprim.cuda.source.text import braced, constants, entry_point, format_type, headers, lambda_, unit, unrolled
from augprim.cuda.tiles.launch_tables import CARRIED_BYTES, inline_params
from augprim.cuda.tiles.schedule import PATCH_WIDTH, THREADS, Schedule, schedule_of, uses_tensor_cores

_BOTH = 0x10001  # times a number, puts it in both lanes of a word
_ON_TWO_LANES = {"add": "{} + {}", "sub": "{} - {}", "min": "__vminu2({}, {})", "max": "__vmaxu2({}, {})"}


def source(kernel: Kernel) -> str:
    schedule = schedule_of(kernel)
    kernel = schedule.kernel
    needs = {
        "pixel_map": schedule.has_map,
        "geometric_gather": bool(schedule.gathered),
        "window_filters": isinstance(kernel.stage, Window),
        "window_median": isinstance(kernel.stage, Ranking),
        "window_neighbourhood": isinstance(kernel.stage, Neighbourhood),
        "jpeg_block_transform": isinstance(kernel.stage, Blocks),
        "resize_taps": schedule.resampling is not None,
        "resize_gathers": schedule.gathered_resize is not None,
        "resize_float": isinstance(kernel.stage, Resample) and not uses_tensor_cores(kernel),
        "resize_tensor_core": uses_tensor_cores(kernel),
    }
    formats = {f"Input{index}": format_ for index, format_ in enumerate(kernel.inputs)} | {"Output": kernel.output}
    if kernel.stage is not None:
        formats["Staged"] = kernel.loaded[0]
    return unit(
        constants(THREADS=THREADS, INPUTS=len(kernel.inputs), INLINE_PARAMS=inline_params(schedule)),
        [] if schedule.resampling is None else constants(CARRIED_BYTES=CARRIED_BYTES),
        headers("intrinsics", "pixel_formats", "tile_io", *(name for name, needed in needs.items() if needed)),
        [f"using {alias} = {format_type(format_)};" for alias, format_ in formats.items()],
        entry_point(ENTRY, f"THREADS, {schedule.resident_blocks}", _steps(schedule), "IN_PLACE Arguments"),
        []
        if schedule.resampling is None
        else entry_point(TAPS_ENTRY, "", _fill_taps(schedule), "IN_PLACE TapArguments"),
    )


def _steps(schedule: Schedule) -> list[str]:
    """Write what a block does: fetch the inputs, run the stage, fill the tables, run the map, store the tile."""
    kernel = schedule.kernel
    scope = Scope(kernel.inputs, kernel.loaded)
    lines = ["Tile tile(arguments);", *scope.compute(kernel.moves)]
    mirror = ", ".join(map(scope.name, kernel.mirror)) if kernel.mirror else "false, false"
    shift = ", ".join(map(scope.name, kernel.shift)) if kernel.shift else "0, 0"
    # Tiles are cut for the stage if there is one, and else for the output, whose chunks then stay aligned.
    moved = "source" if kernel.stage is None and schedule.gathered_resize is None else "tile"
    lines += ["Tile source = tile;", f"{moved}.mirror({mirror});"]
    for n in schedule.fetched:
        lines.append(f"const auto loaded{n} = fetch_loaded<Input{n}>(source, {n}, {mirror}, {shift});")
    lines += scope.compute(graph.uniform(schedule.roots))

    result = f"tile.piece->areas[{'STAGED' if schedule.has_map else 'TARGET'}]"
    if isinstance(kernel.stage, Stencil):
        lines += _stencil(schedule, kernel.stage, scope, result)
    elif isinstance(kernel.stage, Ranking):
        lines += _ranking(schedule, kernel.stage, scope, result)
    elif isinstance(kernel.stage, Neighbourhood):
        lines += _neighbourhood(schedule, kernel.stage, scope.inner(), result)
    elif isinstance(kernel.stage, Blocks):
        lines += _block_transform(kernel.stage, scope)
    elif kernel.stage is not None:
        resizer = "TensorCoreResizer" if uses_tensor_cores(kernel) else "FloatResizer"
        lines.append(f"{resizer}<Input0, Staged>(source, {result}).run();")
    lines += _lookups(schedule, scope)
    if schedule.fetched or schedule.mapping.has_tables:
        lines.append("await_fetches();")
    if schedule.loaded != schedule.fetched and not isinstance(kernel.stage, Blocks):
        lines.append(f"const Loaded<Staged> loaded0 = {{tile, {result}, {mirror}}};")
    if schedule.has_map:
        lines += _map(schedule, scope.inner())
    return [*lines, "store_tile<Output>(tile);"] if schedule.is_staged else lines


def _block_transform(stage: Blocks, outer: Scope) -> list[str]:
    entries = ", ".join(f"{float(entry)}f" for table in stage.tables for entry in table)
    lines = [f"static const float tables[] = {{{entries}}};"]
    for name, roots in stage.functions.items():
        lines += lambda_(name, "float* point", _assign(roots, outer, "point[{}]"))
    return [
        *lines,
        "const Planes<Input0> loaded0(tile);",
        "loaded0.fill(tables, weight, whole, halved);",
        "loaded0.transform(forward, step, inverse);",
    ]


def _lookups(schedule: Schedule, outer: Scope) -> list[str]:
    mapping, width = schedule.mapping, schedule.tabled_width
    reads = graph.find((lookup.value for lookup in mapping.lookups), "direct_read")
    direct = {read.value.source for read in reads} | {segment.source for segment in mapping.segments}
    lines, start = [f"const Direct<Input{n}> direct{n}(tile, {n});" for n in sorted(direct)], 0
    for n, lookup in enumerate(mapping.lookups):
        scope, format_ = outer.inner(), Format(ONE_CHANNEL, lookup.dtype)
        body = [*scope.compute([lookup.value]), f"return {scope.stored(lookup.value, format_, format_type(format_))};"]
        lines.append(f"using Lookup{n} = Lookup<{format_type(format_)}, {start}>;")
        lines += braced(f"Lookup{n}::fill([&](int level) {{", body, "});")
        start += lookup.bytes
    if mapping.columns:
        lines.append(f"using ColumnWords = Columns<{len(mapping.columns)}, {width}, {start}>;")
        lines += braced("ColumnWords::fill([&](int x, int k, u32* words) {", _assign(mapping.columns, outer), "});")
    if mapping.rows:
        lines.append(f"using RowWords = Rows<{mapping.row_bytes // 4}, {mapping.rows_start(width)}>;")
        lines += braced("RowWords::fill(tile, [&](int y, u32* words) {", _assign(mapping.rows, outer), "});")
    if mapping.cached:
        lines.append(f"int cached[{len(mapping.cached)}][{schedule.run}] = {{}};")
        lines.append(f"CacheKeys<{len(mapping.cache_keys)}> keys;")
    return lines


def _assign(roots: Sequence[Expr], outer: Scope, place: str = "words[{}]") -> list[str]:
    scope = outer.inner()
    return [*scope.compute(roots), *(f"{place.format(n)} = {scope.name(root)};" for n, root in enumerate(roots))]


def _map(schedule: Schedule, scope: Scope) -> list[str]:
    output, run, mapping = schedule.kernel.output, schedule.run, schedule.mapping
    body = ["const auto row = RowWords::at(y);"] if mapping.rows else []
    columns = [f"const auto columns = ColumnWords::at<{run}>(x);"] if mapping.columns else []
    if mapping.cached:
        body += scope.compute(mapping.cache_keys)
        renewal = [*columns, *unrolled("k", run, _assign(mapping.cached, scope, "cached[{}][k]"))]
        body += braced(f"if (keys.change_to({{{', '.join(map(scope.name, mapping.cache_keys))}}})) {{", renewal, "}")
    body += columns
    for n, segment in enumerate(mapping.segments):
        body += scope.compute([segment.x, segment.y])
        where = f"direct{segment.source}, {scope.name(segment.x)}, {scope.name(segment.y)}, {segment.dy}"
        body.append(f"Segment<Input{segment.source}, {run}, {segment.size}> segment{n}({where});")
    if mapping.segments:
        body.append(f"read_segments({', '.join(f'segment{n}' for n in range(len(mapping.segments)))});")
    body += [f"const auto run{n} = loaded{n}.run<{run}>(x, y);" for n in schedule.loaded]
    pixel = [] if schedule.visibility is None else scope.wrap(schedule.visibility, "mode.is_visible")
    pixel += scope.compute(mapping.values)
    for channel, value in enumerate(mapping.values):
        plane, place = divmod(channel, output.interleave)
        pixel.append(f"out[{plane}][{output.interleave} * k + {place}] = {scope.stored(value, output, 'Output')};")
    body += unrolled("k", run, pixel)
    if schedule.gathered:
        return _gather_loop(schedule, scope, body)
    call = f"{'map_runs_down' if mapping.cached else 'map_runs'}<Output, {run}>"
    return braced(f"{call}(tile, [&](int x, int y, auto& out) {{", body, "});")


def _gather_loop(schedule: Schedule, scope: Scope, body: list[str]) -> list[str]:
    lines = [
        f"Boxed<Input{n}, {size}> gathered{n}_{size}(tile, {n});"
        if schedule.boxed
        else f"const Gathered<Input{n}, {size}, {schedule.chunk(n, size)}> gathered{n}_{size}(tile, {n});"
        for n, size in schedule.gathered
    ]
    if schedule.gathered_resize:
        across, down = map(scope.name, schedule.kernel.mirror) if schedule.kernel.mirror else ("false", "false")
        lines.append(f"ColumnPair<{schedule.gathered_resize.taps}> pairs_x(source, 0, {across});")
        lines.append(f"const Pairs pairs_y(source, 1, {down});")
    fast = " && ".join(f"gathered{n}_{size}.can_be_fast" for n, size in schedule.gathered)
    lines += lambda_("map", "int x, int y, auto& out, auto& mode", body)
    mode = "FastMode"
    if schedule.boxed:
        lines.append("gathered0_2.fetch_box<Output>(tile, 0, map);")
        mode, fast = "BoxMode", "gathered0_2.is_fetched"
    elif schedule.is_bilinear_rgb_warp:
        mode = "AheadMode<decltype(gathered0_2)::Result>"
    elif tuning := schedule.tuning:
        side = schedule.gathered[0][1]
        if tuning.prefetches:
            lines.append(f"prefetch_rows<Input0, {side}>(tile, pairs_x, pairs_y);")
        if tuning.is_fenced:
            mode = f"FencedMode<decltype(gathered0_{side})::Result>"
    shape = f"{schedule.points}, {int(schedule.visibility is not None)}, {mode}"
    if schedule.gathered_resize:
        return [*lines, f"map_columns<Output, {shape}, {int(schedule.is_staged)}>(tile, pairs_x, {fast}, map);"]
    return [*lines, f"map_points<Output, {PATCH_WIDTH}, {shape}>(tile, {fast}, map);"]


def _fill_taps(schedule: Schedule) -> list[str]:
    """Write the entry point that fills a resize's tables of taps."""
    assert schedule.resampling is not None
    weight = schedule.resampling.weight
    if weight is None:
        weight = 1 - abs(leaves.DISTANCE)
    scope = Scope((), ())
    body = [*scope.compute([weight]), f"return (float){scope.name(weight)};"]
    if schedule.gathered_resize:
        call = f"fill_{'fours' if schedule.gathered_resize.taps == 4 else 'pairs'}(arguments"
    elif uses_tensor_cores(schedule.kernel):
        call = "fill_matrices(arguments"
    else:
        call = "fill_windows(arguments, SCALE_ACROSS<Input0>, SCALE_DOWN<Input0>"
    return braced(f"{call}, [](float distance, int filter) {{", body, "});")


def _stencil(schedule: Schedule, stage: Stencil, outer: Scope, result: str) -> list[str]:
    down, across, staged = outer.inner(), outer.inner(), schedule.kernel.loaded[0]
    if schedule.has_two_lanes:
        parts, rest = narrow_parts(stage.value)
        columns, words = _on_two_lanes(stage.columns)
        value, parted = _on_two_lanes(parts)
        lane = ["const auto neighbour = [&](int n, int) { return lane_of(parts[n], lane) - biases[n]; };"]
        lane += [*across.compute([rest]), f"give(lane, {across.stored(rest, staged, 'Staged')});"]
        value += [
            f"const u32 parts[] = {{{', '.join(parted)}}};",
            f"const int biases[] = {{{', '.join(str(_bias(part)) for part in parts)}}};",
            *unrolled("lane", 2, lane),
        ]
    else:
        columns, words = down.compute(stage.columns), list(map(down.bits, stage.columns))
        value = [*across.compute([stage.value]), f"give(0, {across.stored(stage.value, staged, 'Staged')});"]
    lines = lambda_("down", "auto tap, auto give", columns + _given(words))
    lines += lambda_("across", "auto neighbour, auto give", value)
    area = f"fetch_with_border<Input0, {stage.size // 2}, Border::{stage.border.upper()}>(source)"
    if stage.before is not None:
        scope = outer.inner()
        body = scope.compute([stage.before])
        stored = scope.stored(stage.before, schedule.tapped, "Input0")
        lines += lambda_("before", "const float* point", [*body, f"return {stored};"])
        area = f"one_plane<Input0, {stage.size}, {len(stage.columns)}>(source, {area}, before)"
    tapped = "Input0" if stage.before is None else "Plane<Input0>"
    shape = stage.size, len(stage.columns), schedule.window_rows, schedule.stencil_run, 1 + schedule.has_two_lanes
    stencil_type = f"Stencil<{tapped}, Staged, {', '.join(map(str, shape))}>"
    return [*lines, f"{stencil_type}::run(source, {area}, {result}, down, across);"]


def _ranking(schedule: Schedule, stage: Ranking, outer: Scope, result: str) -> list[str]:
    def body(roots: Sequence[Expr]) -> list[str]:
        if schedule.has_two_lanes:
            lines, words = _on_two_lanes(roots)
            return lines + _given(words)
        scope = outer.inner()
        return scope.compute(roots) + _given(list(map(scope.bits, roots)))

    return [
        *lambda_("along", "auto tap, auto give", body(stage.row)),
        *lambda_("down", "auto neighbour, auto give", body(stage.values)),
        f"rank<Input0, {stage.size}, {len(stage.row)}, {len(stage.values)}>(source, {result}, along, down);",
    ]


def _neighbourhood(schedule: Schedule, stage: Neighbourhood, scope: Scope, result: str) -> list[str]:
    body = scope.compute(stage.in_reading_order(schedule.tapped.channels))
    for channel, value in enumerate(stage.values):
        body.append(f"out[{channel}][0] = {scope.stored(value, schedule.kernel.loaded[0], 'Staged')};")
    shape = f"{stage.size}, Border::{stage.border.upper()}"
    return [
        *lambda_("filter", "const Tile& tile, int x, int y, int k, auto point, auto& out", body),
        f"each_neighbourhood<Input0, Staged, {shape}>(source, {result}, filter);",
    ]


def _given(words: Sequence[str]) -> list[str]:
    return [f"give({n}, {word});" for n, word in enumerate(words)]


def _bias(expr: Expr) -> int:
    """A negative lane borrows from the one above it, so lanes are taken apart only with this added."""
    return max(-int(expr.bounds[0]), 0)


def _on_two_lanes(roots: Sequence[Expr]) -> tuple[list[str], list[str]]:
    """Write statements on words of two 16-bit lanes. Return them, and each root with its bias added."""
    names: dict[Expr, str] = {}
    lines = []
    for expr in graph.ordered(roots):
        if expr.op == "const":
            names[expr] = f"{expr.value * _BOTH % 2**32:#x}u"
            continue
        if expr.op == "tap":
            text = f"tap({expr.value})"
        elif expr.op == "neighbour":
            text = f"neighbour({expr.value.column}, {expr.value.index}) - {_bias(expr) * _BOTH:#x}u"
        elif expr.op == "mul":
            text = f"{names[expr.args[0]]} * (u32){expr.args[1].value}"
        else:
            text = _ON_TWO_LANES[expr.op].format(*(names[arg] for arg in expr.args))
        names[expr] = f"pair{len(names)}"
        lines.append(f"const u32 {names[expr]} = {text};")
    return lines, [f"{names[root]} + {_bias(root) * _BOTH:#x}u" for root in roots]
