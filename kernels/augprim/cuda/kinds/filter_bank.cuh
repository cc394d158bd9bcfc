// A banded matrix times a strip of columns. A warp takes one row of the target at a time.

DEVICE void sum_bands(const Arguments& arguments) {
    const Strip strip = arguments.strips[blockIdx.x];
    if (threadIdx.x % COLUMNS >= strip.count) return;
    const i64 column = 4 * (strip.first + threadIdx.x % COLUMNS);
    for (i64 row = threadIdx.x / COLUMNS; row < strip.target_height; row += THREADS / COLUMNS) {
        const i64 first = constant<i64>(arguments, BAND * row), weights = constant<i64>(arguments, BAND * row + 16);
        const int count = constant<i64>(arguments, BAND * row + 8);
        u64 address = arguments.source + strip.source + first * strip.source_pitch + column;
        float sum = 0;
#pragma unroll 4
        for (int tap = 0; tap < count; ++tap, address += strip.source_pitch)
            sum = __fmaf_rn(load<float>(address), constant<float>(arguments, weights + 4ll * tap), sum);
        store(arguments.target + strip.target + row * strip.target_pitch + column, sum);
    }
}
