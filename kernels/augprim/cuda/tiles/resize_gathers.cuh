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

// The table across, of which a thread holds its own column's entry.
template <int TAPS> struct ColumnPair : Pairs {
    using Pairs::Pairs;
    int2 own;
    float4 own_weights;

    DEVICE void hold(int x) {
        own = entry(x);
        if constexpr (TAPS == 4) own_weights = Pairs::weights(x);
    }
    DEVICE int start(int) const { return own.x; }
    DEVICE float share(int) const { return __int_as_float(own.y); }
    DEVICE float4 weights(int) const { return own_weights; }
};

// A thread walks down a column, POINTS pixels at a time, so that all that depends on the column is worked out once.
// The warps of a narrow tile share its rows out.
template <class F, int POINTS, bool HAS_FILL, class Mode, bool IS_STAGED, class Across, class Map>
DEVICE void map_columns(const Tile& tile, Across& across, bool can_be_fast, Map map) {
    Either<IS_STAGED, Area, Unstaged> area;
    if constexpr (IS_STAGED) {
        area = tile.piece->areas[TARGET];
    } else {
        const View view = tile.piece->views[TARGET];
        const u64 corner = tile.origin(TARGET) + tile.top * view.pitch + tile.left * F::PIXEL;
        area = {corner, view.pitch, view.plane, tile.height};
    }
    const int shift = tile.width > 64 ? 7 : tile.width > 32 ? 6 : 5, rows = POINTS * THREADS >> shift;
#pragma unroll 1
    for (int x = threadIdx.x & ((1 << shift) - 1); x < tile.width; x += THREADS) {
        across.hold(x);
#pragma unroll 1
        for (int y = (threadIdx.x >> shift) * POINTS; y < tile.height; y += rows)
            map_in_some_mode<F, POINTS, 1, HAS_FILL, Mode>(area, x, y, can_be_fast, map);
    }
    if constexpr (IS_STAGED) __syncthreads();
}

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
