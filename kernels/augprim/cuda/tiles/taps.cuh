// The tables of a resampling. They are filled once for a plan, so that no launch needs float64 or the filter itself.

// An axis of the work, and the place of its table. Filled in by tables.py.
struct alignas(16) Axis {
    double first, step, centre, sharpness;
    int count, limit;
    int group;  // outputs that share one window
    u32 end_block;
    int filter, is_down, unused[2];
    Taps taps;

    DEVICE i64 first_tap(int output) const { return floor(first + step * output); }
    DEVICE int clamped(i64 tap) const { return min(max(tap, 0ll), (i64)limit); }
    template <class Weight> DEVICE float weigh(Weight weight, int output, i64 tap) const {
        return weight((float)((tap - (centre + step * output)) * sharpness), filter);
    }
    template <class Weight> DEVICE double total(Weight weight, int output) const {
        double sum = 0;
#pragma unroll 1
        for (int i = 0; i < count; ++i) sum += weigh(weight, output, first_tap(output) + i);
        return sum;
    }
};

struct TapArguments {
    u64 tables;
    const Axis* axes;
    int count;
};

// Calls `fill(axis, index)` for this thread's entry, if it has one.
template <class Fill> DEVICE void fill_taps(const TapArguments& arguments, Fill fill) {
    int low = 0;
    for (int high = arguments.count - 1; low < high;) {
        const int middle = (low + high) / 2;
        if (blockIdx.x < arguments.axes[middle].end_block) high = middle;
        else low = middle + 1;
    }
    const Axis axis = arguments.axes[low];
    const u32 index = (blockIdx.x - (low ? arguments.axes[low - 1].end_block : 0)) * THREADS + threadIdx.x;
    if (index < (u32)axis.taps.outputs) fill(axis, index);
}

// For one tap or two: the first input of each output, and the bits of the second one's share.
template <class Weight> DEVICE void fill_pairs(const TapArguments& arguments, Weight weight) {
    fill_taps(arguments, [&](const Axis& axis, int output) {
        const i64 tap = axis.first_tap(output);
        const int start = min(axis.clamped(tap), axis.limit + 1 - axis.taps.window);
        const float near = axis.weigh(weight, output, tap), far = axis.weigh(weight, output, tap + 1);
        const float share = axis.clamped(tap) > start ? 1 : axis.clamped(tap + 1) > start ? far / (near + far) : 0;
        ((int2*)(arguments.tables + axis.taps.starts))[output] = {start, __float_as_int(share)};
    });
}

// For any number of taps: each group of outputs gets a window that lies inside the input, and each output a weight for
// every place in it. Taps beyond an edge are added to the edge's, so that the loops over a window need no clamp.
template <class Weight>
DEVICE void fill_windows(const TapArguments& arguments, float scale_across, float scale_down, Weight weight) {
    fill_taps(arguments, [&](const Axis& axis, int output) {
        const int window = axis.taps.window, group = output / axis.group, member = output % axis.group;
        const i64 lowest = min(axis.first_tap(output - member), axis.first_tap(output - member + axis.group - 1));
        const int start = min(axis.clamped(lowest), axis.limit + 1 - window);
        if (member == 0) ((int*)(arguments.tables + axis.taps.starts))[group] = start;

        // The weights that are read together lie side by side: a group's down, and a warp's across.
        const i64 stride = axis.is_down ? axis.group : 32;
        float* weights = (float*)(arguments.tables + axis.taps.weights) + output / stride * stride * window;
        weights += output % stride;

        const i64 first = axis.first_tap(output), end = first + axis.count;
        const double scale = (axis.is_down ? scale_down : scale_across) / axis.total(weight, output);
        i64 tap = first;
#pragma unroll 1
        for (int place = 0; place < window; ++place) {
            double sum = 0;
#pragma unroll 1
            for (; tap < end && axis.clamped(tap) <= start + place; ++tap) sum += axis.weigh(weight, output, tap);
            weights[place * stride] = sum * scale;
        }
    });
}

struct Pairs {
    const int2* entries;
    const bool backwards;
    const int last;

    DEVICE Pairs(const Tile& tile, int axis, bool backwards)
        : entries(settled(tile.table<int2>(tile.piece->taps[axis].starts) + (axis ? tile.top : tile.left))),
          backwards(backwards), last((axis ? tile.height : tile.width) - 1) {}
    DEVICE int2 entry(int i) const { return __ldg(entries + (u32)(backwards ? max(last - i, 0) : i)); }
    DEVICE int start(int i) const { return entry(i).x; }
    DEVICE float share(int i) const { return __int_as_float(entry(i).y); }
};
