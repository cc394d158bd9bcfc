// Nearest and bilinear resize: the table that gives each output its first input, and the share of the next.
// resize_nearest_bilinear.py writes the interpolation, and geometric_gather.cuh reads the pixels.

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

struct Pairs {
    const int2* entries;
    const bool backwards;
    const int last;

    DEVICE Pairs(const Tile& tile, int axis, bool backwards)
        : entries(in_register(tile.table<int2>(tile.piece->taps[axis].starts) + (axis ? tile.top : tile.left))),
          backwards(backwards), last((axis ? tile.height : tile.width) - 1) {}
    DEVICE int2 entry(int i) const { return __ldg(entries + (u32)(backwards ? max(last - i, 0) : i)); }
    DEVICE int start(int i) const { return entry(i).x; }
    DEVICE float share(int i) const { return __int_as_float(entry(i).y); }
};
