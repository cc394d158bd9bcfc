// A resize by gathers: the tables that give each output its first input, and the share of the next or four weights.
// resize_gathers.py writes the interpolation, and geometric_gather.cuh reads the pixels.

// Stores the first input of each output, and the bits of the second one's share. At an edge, one input gets it all.
template <class Weight> DEVICE void fill_pairs(const TapArguments& arguments, Weight weight) {
    fill_taps(arguments, [&](const Axis& axis, int output) {
        const i64 tap = axis.first_tap(output);
        const int start = min(axis.clamped(tap), axis.limit + 1 - axis.taps.window);
        const float near = axis.weigh(weight, output, tap), far = axis.weigh(weight, output, tap + 1);
        const float share = axis.clamped(tap) > start ? 1 : axis.clamped(tap + 1) > start ? far / (near + far) : 0;
        ((int2*)(arguments.tables + axis.taps.starts))[output] = {start, __float_as_int(share)};
    });
}

// Stores the first of four inputs for each output, and their weights. Taps beyond an edge are added to the edge's.
template <class Weight> DEVICE void fill_fours(const TapArguments& arguments, Weight weight) {
    fill_taps(arguments, [&](const Axis& axis, int output) {
        const i64 first = axis.first_tap(output), end = first + axis.count;
        const int start = min(axis.clamped(first), axis.limit + 1 - axis.taps.window);
        ((int2*)(arguments.tables + axis.taps.starts))[output] = {start, 0};
        const double scale = 1 / axis.total(weight, output);
        i64 tap = first;
#pragma unroll 1
        for (int place = 0; place < 4; ++place) {
            double sum = 0;
#pragma unroll 1
            for (; tap < end && axis.clamped(tap) <= start + place; ++tap) sum += axis.weigh(weight, output, tap);
            ((float*)(arguments.tables + axis.taps.weights))[4ll * output + place] = sum * scale;
        }
    });
}

struct Pairs {
    const int2* entries;
    const float4* fours;
    const bool backwards;
    const int last;

    DEVICE Pairs(const Tile& tile, int axis, bool backwards)
        : entries(in_register(tile.table<int2>(tile.piece->taps[axis].starts) + (axis ? tile.top : tile.left))),
          fours(tile.table<float4>(tile.piece->taps[axis].weights) + (axis ? tile.top : tile.left)),
          backwards(backwards), last((axis ? tile.height : tile.width) - 1) {}
    DEVICE u32 index(int i) const { return backwards ? max(last - i, 0) : i; }
    DEVICE int2 entry(int i) const { return __ldg(entries + index(i)); }
    DEVICE float4 weights(int i) const { return __ldg(fours + index(i)); }
    DEVICE int start(int i) const { return entry(i).x; }
    DEVICE float share(int i) const { return __int_as_float(entry(i).y); }
};

// Prefetches into L2 the rows that a tile will read. Unlike loads, that holds no registers while it waits.
template <class F, int SIDE> DEVICE void prefetch_rows(const Tile& tile, const Pairs& across, const Pairs& down) {
    const View view = tile.piece->views[0];
    const int one = across.start(0), other = across.start(across.last), left = min(one, other);
    const int bytes = (min(max(one, other) + SIDE, (int)view.width) - left) * F::PIXEL;
    const u64 corner = tile.origin(0) + left * F::PIXEL;
    const auto row = [&](u32 line) {
        const u32 y = min(down.start(line / F::PLANES / SIDE) + (int)(line / F::PLANES % SIDE), view.height - 1);
        return corner + (y * (u32)view.pitch + line % F::PLANES * (u32)view.plane);
    };
    const int lines = tile.height * SIDE * F::PLANES;
#pragma unroll 1
    for (Loop2D item(groups_of(64, bytes), lines); item.next();) prefetch(row(item.row) + 64 * item.column);
}
