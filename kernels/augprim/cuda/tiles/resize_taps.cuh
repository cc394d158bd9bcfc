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
