// What every resize needs to fill its tables of taps. That is done once for a plan, so that no launch needs float64
// or the filter itself.

// An axis of the work, and where its table lies. resize_taps.py fills it in.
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

// Records that are few come in `content`, which spares the host a copy. The blocks then put them into the tables.
struct TapArguments {
    u64 tables;
    i64 axes;  // where they start, in chunks of 16 bytes
    int count;
    int carried, each;  // chunks of `content`: all, and those that a block stores
    uint4 content[CARRIED_BYTES / 16];

    DEVICE Axis axis(int index) const {
        union {
            uint4 chunks[sizeof(Axis) / 16];
            Axis found;
        };
        const i64 first = axes + index * (i64)(sizeof(Axis) / 16);
#pragma unroll
        for (int i = 0; i < sizeof(Axis) / 16; ++i)
            chunks[i] = carried ? content[first + i] : __ldg((const uint4*)tables + first + i);
        return found;
    }
};

// Calls `fill(axis, index)` for this thread's entry, if it has one.
template <class Fill> DEVICE void fill_taps(const TapArguments& arguments, Fill fill) {
    const u32 chunk = blockIdx.x * arguments.each + threadIdx.x;
    if (threadIdx.x < arguments.each && chunk < arguments.carried)
        ((uint4*)arguments.tables)[chunk] = arguments.content[chunk];
    int low = 0;
    u32 first_block = 0;
    for (int high = arguments.count - 1; low < high;) {
        const int middle = (low + high) / 2;
        const u32 end_block = arguments.axis(middle).end_block;
        if (blockIdx.x < end_block) high = middle;
        else low = middle + 1, first_block = end_block;
    }
    const Axis axis = arguments.axis(low);
    const u32 index = (blockIdx.x - first_block) * THREADS + threadIdx.x;
    if (index < (u32)axis.taps.outputs) fill(axis, index);
}
