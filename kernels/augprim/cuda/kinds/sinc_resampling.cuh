// Resamples clips; a thread takes an output value at a time.

// Odd, so that the phases lie in banks of their own.
constexpr int ROW = 2 * TAPS + 1;

template <bool INSIDE> DEVICE float weighted(const Clip& clip, u64 channel, i64 first, int row, float fraction) {
    const i64 pitch = 4 * clip.channels;
    u64 address = channel + first * pitch;
    float total = 0;
#pragma unroll 16
    for (int tap = 0; tap < TAPS; ++tap, address += pitch) {
        const float weight = __fmaf_rn(shared<float>(row + 4 * (TAPS + tap)), fraction, shared<float>(row + 4 * tap));
        if (INSIDE || (u64)(first + tap) < (u64)clip.frames) total = __fmaf_rn(load<float>(address), weight, total);
    }
    return total;
}

extern "C" __global__ void __launch_bounds__(THREADS) run(const Arguments arguments) {
    for (int i = threadIdx.x; i < PHASES * 2 * TAPS; i += THREADS)
        shared<float>(4 * (i + i / (2 * TAPS))) = __ldg(arguments.table + i);
    const Clip clip = clip_of_block(arguments.clips, arguments.count);
    __syncthreads();

    const i64 start = (blockIdx.x - clip.first_block) * arguments.rounds * THREADS;
    const i64 end = min(start + arguments.rounds * THREADS, clip.values);
    for (i64 value = start + threadIdx.x; value < end; value += THREADS) {
        const i64 frame = clip.channels == 1 ? value : value / clip.channels;
        const double position = (double)frame * clip.step, above = -floor(-position);
        const float fine = (float)((above - position) * PHASES);
        const int phase = min((int)fine, PHASES - 1);
        const i64 first = (i64)above - TAPS / 2;
        const u64 channel = arguments.source + clip.source + 4 * (value - frame * clip.channels);
        const float result = first >= 0 && first + TAPS <= clip.frames
                                 ? weighted<true>(clip, channel, first, 4 * ROW * phase, fine - phase)
                                 : weighted<false>(clip, channel, first, 4 * ROW * phase, fine - phase);
        store(arguments.target + clip.target + 4 * value, result);
    }
}
