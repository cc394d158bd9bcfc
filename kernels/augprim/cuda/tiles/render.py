"""A kernel as CUDA C: the hand-written steps that it needs, and an entry point that hands them its expressions."""

from __future__ import annotations

from collections.abc import Sequence

from augprim.batches.formats import ONE_CHANNEL, Format
from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.expression import Expr
from augprim.compiler.kernel.block_transform import Blocks
from augprim.compiler.kernel.pixel_kernel import Kernel, Resample
from augprim.compiler.kernel.window_filters import Ranking, Stencil, Window
from augprim.cuda.source.expressions import Scope
from augprim.cuda.source.launchable import ENTRY
from augprim.cuda.source.text import braced, constants, entry_point, format_type, headers, lambda_, unit, unrolled
from augprim.cuda.tiles import window_filters
from augprim.cuda.tiles.launch_tables import TAPS_ENTRY, inline_words
from augprim.cuda.tiles.schedule import POINTS, THREADS, Schedule, is_multiplied, schedule_of


def source(kernel: Kernel) -> str:
    schedule = schedule_of(kernel)
    kernel = schedule.kernel
    needs = {
        "pixel_map": schedule.has_map,
        "geometric_gather": bool(schedule.gathered),
        "window_filters": isinstance(kernel.stage, Window),
        "window_median": isinstance(kernel.stage, Ranking),
        "jpeg_block_transform": isinstance(kernel.stage, Blocks),
        "resize_taps": schedule.resampling is not None,
        "resize_nearest_bilinear": schedule.paired is not None,
        "resize_float": isinstance(kernel.stage, Resample) and not is_multiplied(kernel),
        "resize_tensor_core": is_multiplied(kernel),
    }
    formats = {f"Input{index}": format_ for index, format_ in enumerate(kernel.inputs)} | {"Output": kernel.output}
    if kernel.stage is not None:
        formats["Staged"] = kernel.loaded[0]
    return unit(
        constants(THREADS=THREADS, INPUTS=len(kernel.inputs), INLINE_WORDS=inline_words(schedule)),
        headers("intrinsics", "pixel_formats", "tile_io", *(name for name, needed in needs.items() if needed)),
        [f"using {alias} = {format_type(format_)};" for alias, format_ in formats.items()],
        entry_point(ENTRY, f"THREADS, {schedule.resident_blocks}", _steps(schedule), "IN_PLACE Arguments"),
        [] if schedule.resampling is None else entry_point(TAPS_ENTRY, "", _fill(schedule), "TapArguments"),
    )


def _steps(schedule: Schedule) -> list[str]:
    kernel = schedule.kernel
    scope = Scope(kernel.inputs, kernel.loaded)
    lines = ["Tile tile(arguments);", *scope.compute(kernel.moves)]
    mirror = ", ".join(map(scope.name, kernel.mirror)) if kernel.mirror else "false, false"
    shift = ", ".join(map(scope.name, kernel.shift)) if kernel.shift else "0, 0"
    # Tiles are cut for the stage if there is one, and else for the output, whose chunks then stay aligned.
    moved = "source" if kernel.stage is None and schedule.paired is None else "tile"
    lines += ["Tile source = tile;", f"{moved}.mirror({mirror});"]
    for n in schedule.fetched:
        lines.append(f"const auto loaded{n} = fetch_loaded<Input{n}>(source, {n}, {mirror}, {shift});")
    lines += scope.compute(graph.uniform(schedule.roots))

    result = f"tile.piece->areas[{'STAGED' if schedule.has_map else 'TARGET'}]"
    if isinstance(kernel.stage, Stencil):
        lines += window_filters.stencil(schedule, kernel.stage, scope, result)
    elif isinstance(kernel.stage, Ranking):
        lines += window_filters.ranking(schedule, kernel.stage, scope, result)
    elif isinstance(kernel.stage, Blocks):
        lines += _blocks(kernel.stage, scope)
    elif kernel.stage is not None:
        resampler = "Multiplier" if is_multiplied(kernel) else "Resampler"
        lines.append(f"{resampler}<Input0, Staged>(source, {result}).run();")
    lines += _lookups(schedule, scope)
    if schedule.fetched or schedule.mapping.has_tables:
        lines.append("await_fetches();")
    if schedule.loaded != schedule.fetched and not isinstance(kernel.stage, Blocks):
        lines.append(f"const Loaded<Staged> loaded0 = {{tile, {result}, {mirror}}};")
    if schedule.has_map:
        lines += _map(schedule, scope.inner())
    return [*lines, "flush<Output>(tile);"]


def _blocks(stage: Blocks, outer: Scope) -> list[str]:
    entries = ", ".join(f"{float(entry)}f" for table in stage.tables for entry in table)
    lines = [f"static const float tables[] = {{{entries}}};"]
    for name, roots in stage.functions.items():
        lines += lambda_(name, "float* point", _assignments(roots, outer, "point[{}]"))
    return [
        *lines,
        "const Planes<Input0> loaded0(tile);",
        "loaded0.fill(tables, weight, whole, halved);",
        "loaded0.transform(forward, step, inverse);",
    ]


def _lookups(schedule: Schedule, outer: Scope) -> list[str]:
    mapping, width = schedule.mapping, schedule.tabled_width
    spots = graph.find((curve.value for curve in mapping.curves), "spot")
    direct = {spot.value.source for spot in spots} | {strip.source for strip in mapping.strips}
    lines, start = [f"const Direct<Input{n}> direct{n}(tile, {n});" for n in sorted(direct)], 0
    for n, curve in enumerate(mapping.curves):
        scope, format_ = outer.inner(), Format(ONE_CHANNEL, curve.dtype)
        body = [*scope.compute([curve.value]), f"return {scope.stored(curve.value, format_, format_type(format_))};"]
        lines.append(f"using Curve{n} = Curve<{format_type(format_)}, {start}>;")
        lines += braced(f"Curve{n}::fill([&](int level) {{", body, "});")
        start += curve.bytes
    if mapping.columns:
        lines.append(f"using ColumnWords = Columns<{len(mapping.columns)}, {width}, {start}>;")
        lines += braced(
            "ColumnWords::fill([&](int x, int k, u32* words) {", _assignments(mapping.columns, outer), "});"
        )
    if mapping.rows:
        lines.append(f"using RowWords = Rows<{mapping.row_bytes // 4}, {mapping.rows_start(width)}>;")
        lines += braced("RowWords::fill(tile, [&](int y, u32* words) {", _assignments(mapping.rows, outer), "});")
    if mapping.held:
        lines += [f"int held[{len(mapping.held)}][{schedule.run}] = {{}};", f"Steps<{len(mapping.steps)}> steps;"]
    return lines


def _assignments(roots: Sequence[Expr], outer: Scope, place: str = "words[{}]") -> list[str]:
    scope = outer.inner()
    return [*scope.compute(roots), *(f"{place.format(n)} = {scope.name(root)};" for n, root in enumerate(roots))]


def _map(schedule: Schedule, scope: Scope) -> list[str]:
    output, run, mapping = schedule.kernel.output, schedule.run, schedule.mapping
    body = ["const auto row = RowWords::at(y);"] if mapping.rows else []
    columns = [f"const auto columns = ColumnWords::at<{run}>(x);"] if mapping.columns else []
    if mapping.held:
        body += scope.compute(mapping.steps)
        renewal = [*columns, *unrolled("k", run, _assignments(mapping.held, scope, "held[{}][k]"))]
        body += braced(f"if (steps.change_to({{{', '.join(map(scope.name, mapping.steps))}}})) {{", renewal, "}")
    body += columns
    for n, strip in enumerate(mapping.strips):
        body += scope.compute([strip.x, strip.y])
        corner = f"{scope.name(strip.x)}, {scope.name(strip.y)}, {strip.dy}"
        body.append(f"Strip<Input{strip.source}, {run}, {strip.size}> strip{n}(direct{strip.source}, {corner});")
    if mapping.strips:
        body.append(f"read_strips({', '.join(f'strip{n}' for n in range(len(mapping.strips)))});")
    body += [f"const auto run{n} = loaded{n}.run<{run}>(x, y);" for n in schedule.loaded]
    pixel = [] if schedule.shown is None else scope.wrap(schedule.shown, "way.shows")
    pixel += scope.compute(mapping.values)
    for channel, value in enumerate(mapping.values):
        plane, place = divmod(channel, output.interleave)
        pixel.append(f"out[{plane}][{output.interleave} * k + {place}] = {scope.stored(value, output, 'Output')};")
    body += unrolled("k", run, pixel)
    if not schedule.gathered:
        call = f"{'map_runs_down' if mapping.held else 'map_runs'}<Output, {run}>"
        return braced(f"{call}(tile, [&](int x, int y, auto& out) {{", body, "});")

    lines = [
        f"Boxed<Input{n}, {size}> gathered{n}_{size}(tile, {n});"
        if schedule.boxed
        else f"const Gathered<Input{n}, {size}, {int(schedule.by_words(n, size))}> gathered{n}_{size}(tile, {n});"
        for n, size in schedule.gathered
    ]
    if schedule.paired:
        across, down = map(scope.name, schedule.kernel.mirror) if schedule.kernel.mirror else ("false", "false")
        lines.append(f"const Pairs pairs_x(source, 0, {across}), pairs_y(source, 1, {down});")
    quick = " && ".join(f"gathered{n}_{size}.is_quick" for n, size in schedule.gathered)
    lines += lambda_("map", "int x, int y, auto& out, auto& way", body)
    way = "Quickly"
    if schedule.boxed:
        lines.append("gathered0_2.fetch_box<Output>(tile, 0, map);")
        way, quick = "Nearby", "gathered0_2.is_fetched"
    shape = f"{schedule.patch_width}, {POINTS}, {int(schedule.shown is not None)}, {way}"
    return [*lines, f"map_points<Output, {shape}>(tile, {quick}, map);"]


def _fill(schedule: Schedule) -> list[str]:
    assert schedule.resampling is not None
    weight = schedule.resampling.weight
    if weight is None:
        weight = 1 - abs(leaves.DISTANCE)
    scope = Scope((), ())
    body = [*scope.compute([weight]), f"return (float){scope.name(weight)};"]
    if schedule.paired:
        call = "fill_pairs(arguments"
    elif is_multiplied(schedule.kernel):
        call = "fill_matrices(arguments"
    else:
        call = "fill_windows(arguments, SCALE_ACROSS<Input0>, SCALE_DOWN<Input0>"
    return braced(f"{call}, [](float distance, int filter) {{", body, "});")
