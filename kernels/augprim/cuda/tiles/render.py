"""A kernel as CUDA C: the hand-written steps that it needs, and an entry point that hands them its expressions."""

from __future__ import annotations

from augprim.batches.formats import Format
from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.expression import Expr
from augprim.compiler.kernel.block_transform import Blocks
from augprim.compiler.kernel.pixel_kernel import Kernel, Resample
from augprim.compiler.kernel.window_filters import Ranking, Stencil, Window
from augprim.compiler.kernel.work import AnyKernel, module_of
from augprim.cuda.launch.tables import ENTRY, inline_words
from augprim.cuda.source.expressions import Scope
from augprim.cuda.source.text import KERNEL, braced, format_type, header, unit, unrolled
from augprim.cuda.tiles import schedule as choices
from augprim.cuda.tiles import window_filters
from augprim.cuda.tiles.schedule import Schedule, is_multiplied, schedule_of

TAPS_ENTRY = "fill_tables"


def source_code(kernel: AnyKernel) -> str:
    """The whole translation unit. It includes nothing."""
    if not isinstance(kernel, Kernel):
        return str(module_of(kernel, "cuda").source(kernel))
    schedule = schedule_of(kernel)
    kernel = schedule.kernel
    steps = {
        "machine": True,
        "values": True,
        "tiles": True,
        "maps": schedule.has_map,
        "lookups": schedule.mapping.has_tables or bool(schedule.mapping.strips or schedule.mapping.held),
        "gathers": bool(schedule.gathered),
        "borders": isinstance(kernel.stage, Window),
        "rankings": isinstance(kernel.stage, Ranking),
        "stencils": isinstance(kernel.stage, Stencil),
        "blocks": isinstance(kernel.stage, Blocks),
        "taps": schedule.resampling is not None,
        "resampling": isinstance(kernel.stage, Resample) and not is_multiplied(kernel),
        "products": is_multiplied(kernel),
    }
    sizes = f"THREADS = {choices.THREADS}, INPUTS = {len(kernel.inputs)}, INLINE_WORDS = {inline_words(schedule)}"
    formats = {f"Input{index}": format_ for index, format_ in enumerate(kernel.inputs)} | {"Output": kernel.output}
    if kernel.stage is not None:
        formats["Staged"] = kernel.loaded[0]
    bounds = f"__launch_bounds__(THREADS, {schedule.resident_blocks})"
    parts = [
        [f"constexpr int {sizes};"],
        *([header(name)] for name, needed in steps.items() if needed),
        [f"using {alias} = {format_type(format_)};" for alias, format_ in formats.items()],
        braced(f"{KERNEL} {bounds} {ENTRY}(const IN_PLACE Arguments arguments) {{", _steps(schedule), "}"),
    ]
    if schedule.resampling is not None:
        parts.append(braced(f"{KERNEL} {TAPS_ENTRY}(const TapArguments arguments) {{", _fill(schedule), "}"))
    return unit(parts)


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
        lines += _window(*window_filters.stencil(schedule, kernel.stage, scope, result))
    elif isinstance(kernel.stage, Ranking):
        lines += _window(*window_filters.ranking(schedule, kernel.stage, scope, result))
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


def _window(functions: window_filters.Functions, call: str) -> list[str]:
    openings = (f"const auto {head.replace('(', ' = [&](', 1)} {{" for head in functions)
    return [*(line for pair in zip(openings, functions.values(), strict=True) for line in braced(*pair, "};")), call]


def _blocks(stage: Blocks, outer: Scope) -> list[str]:
    entries = ", ".join(f"{float(entry)}f" for table in stage.tables for entry in table)
    lines = [f"static const float tables[] = {{{entries}}};"]
    for name, roots in stage.functions.items():
        scope = outer.inner()
        body = [*scope.compute(roots), *(f"point[{n}] = {scope.name(root)};" for n, root in enumerate(roots))]
        lines += braced(f"const auto {name} = [&](float* point) {{", body, "};")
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
        scope, format_ = outer.inner(), Format("PLN1", curve.dtype)
        body = [*scope.compute([curve.value]), f"return {scope.stored(curve.value, format_, format_type(format_))};"]
        lines.append(f"using Curve{n} = Curve<{format_type(format_)}, {start}>;")
        lines += braced(f"Curve{n}::fill([&](int level) {{", body, "});")
        start += curve.bytes
    if mapping.columns:
        lines.append(f"using ColumnWords = Columns<{len(mapping.columns)}, {width}, {start}>;")
        lines += braced("ColumnWords::fill([&](int x, int k, u32* words) {", _words(mapping.columns, outer), "});")
    if mapping.rows:
        lines.append(f"using RowWords = Rows<{mapping.row_bytes // 4}, {mapping.rows_start(width)}>;")
        lines += braced("RowWords::fill(tile, [&](int y, u32* words) {", _words(mapping.rows, outer), "});")
    if mapping.held:
        lines += [f"int held[{len(mapping.held)}][{schedule.run}] = {{}};", f"Steps<{len(mapping.steps)}> steps;"]
    return lines


def _words(words: tuple[Expr, ...], outer: Scope, place: str = "words[{}]") -> list[str]:
    scope = outer.inner()
    return [*scope.compute(words), *(f"{place.format(n)} = {scope.name(word)};" for n, word in enumerate(words))]


def _map(schedule: Schedule, scope: Scope) -> list[str]:
    output, run, mapping = schedule.kernel.output, schedule.run, schedule.mapping
    body = ["const auto row = RowWords::at(y);"] if mapping.rows else []
    columns = [f"const auto columns = ColumnWords::at<{run}>(x);"] if mapping.columns else []
    if mapping.held:
        body += scope.compute(mapping.steps)
        renewal = [*columns, *unrolled("k", run, _words(mapping.held, scope, "held[{}][k]"))]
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
    lines += braced("const auto map = [&](int x, int y, auto& out, auto& way) {", body, "};")
    way = "Quickly"
    if schedule.boxed:
        lines.append("gathered0_2.fetch_box<Output>(tile, 0, map);")
        way, quick = "Nearby", "gathered0_2.is_fetched"
    shape = f"{schedule.patch_width}, {choices.POINTS}, {int(schedule.shown is not None)}, {way}"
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
