// Multiplies a banded matrix by a range of columns. A warp takes one row of the target at a time.

DEVICE void sum_bands(const Arguments& arguments) {
    const FrameRange range = arguments.ranges[blockIdx.x];
    if (threadIdx.x % COLUMNS >= range.count) return;
    const i64 column = 4 * (range.first + threadIdx.x % COLUMNS);
    for (i64 row = threadIdx.x / COLUMNS; row < range.target_height; row += THREADS / COLUMNS) {
        const i64 first = constant<i64>(arguments, BAND * row), weights = constant<i64>(arguments, BAND * row + 16);
        const int count = constant<i64>(arguments, BAND * row + 8);
        u64 address = arguments.source + range.source + first * range.source_pitch + column;
        float sum = 0;
#pragma unroll 4
        for (int tap = 0; tap < count; ++tap, address += range.source_pitch)
            sum = __fmaf_rn(load<float>(address), constant<float>(arguments, weights + 4ll * tap), sum);
        store(arguments.target + range.target + row * range.target_pitch + column, sum);
    }
}
