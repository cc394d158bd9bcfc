// Resamples clips with a widened filter. A team of neighbouring threads takes an output value at a time, each thread
// every so many of its frames. Teams grow with the step, so that a warp's loads stay close together.

constexpr int LOBES = TAPS / 2;
constexpr int MIDDLE = LOBES * PHASES;  // the entry of the distance 0
constexpr int CHANGES = 4 * (MIDDLE + 1);  // the filter is even, so shared memory holds one half: weights, then changes
constexpr int RUN = 64;  // terms of a float32 sum

// `at` is the distance in entries. After adding 2^23, a float's low bits are the nearest integer.
DEVICE float weight_at(float at) {
    const float distance = fminf(fabsf(at), MIDDLE), whole = __fadd_rn(fmaxf(distance - 0.5f, 0.0f), 0x1p23f);
    const int entry = 4 * (__float_as_int(whole) & 0xFFFF);
    return __fmaf_rn(shared<float>(CHANGES + entry), distance - (whole - 0x1p23f), shared<float>(entry));
}

DEVICE double share_of(const Clip& clip, u64 source, double inverse, i64 value, int member) {
    const i64 frame = clip.channels == 1 ? value : value / clip.channels;
    const u64 channel = source + clip.source + 4 * (value - frame * clip.channels);
    const i64 first = max((i64)floor((double)(frame - LOBES) * clip.step) + 1, (i64)0);
    const i64 end = min((i64)floor((double)(frame + LOBES) * clip.step) + 1, clip.frames);
    const int team = 1 << clip.team_bits;
    const i64 pitch = 4 * clip.channels * team;
    // Distances are sums of two floats: a run may start far from the middle, where a float is coarse, and end in it.
    const double exact_stride = inverse * PHASES * team;
    const float stride = (float)exact_stride, stride_rest = (float)(exact_stride - stride), gain = (float)inverse;
    double total = 0;
    for (i64 start = first + member; start < end; start += RUN * team) {
        const int terms = (int)min((end - start + team - 1) >> clip.team_bits, (i64)RUN);
        const double exact = ((double)start * inverse - (double)frame) * PHASES;
        const float at = (float)exact;
        u64 address = channel + 4 * clip.channels * start;
        float rest = (float)(exact - at), sum = 0, count = 0;
#pragma unroll 8
        for (int term = 0; term < terms; ++term, ++count, rest += stride_rest, address += pitch)
            sum = __fmaf_rn(load<float>(address), gain * weight_at(__fmaf_rn(count, stride, at) + rest), sum);
        total += sum;
    }
    return total;
}

extern "C" __global__ void __launch_bounds__(THREADS) run(const Arguments arguments) {
    for (int entry = threadIdx.x; entry <= MIDDLE; entry += THREADS) {
        const float* weight = arguments.table + entry % PHASES * 2 * TAPS + LOBES + entry / PHASES;
        shared<float>(4 * entry) = entry < MIDDLE ? __ldg(weight) : 0.0f;
        shared<float>(CHANGES + 4 * entry) = entry < MIDDLE ? __ldg(weight + TAPS) : 0.0f;
    }
    const Clip clip = clip_of_block(arguments.clips, arguments.count);
    __syncthreads();

    const int team = 1 << clip.team_bits, teams = THREADS >> clip.team_bits, member = threadIdx.x & (team - 1);
    const double inverse = 1 / clip.step;
    const i64 start = (blockIdx.x - clip.first_block) * arguments.rounds * teams;
    const i64 end = min(start + arguments.rounds * teams, clip.values);
    for (i64 first = start; first < end; first += teams) {  // alike for all threads, as they all shuffle
        const i64 value = first + (threadIdx.x >> clip.team_bits);
        double total = value < end ? share_of(clip, arguments.source, inverse, value, member) : 0.0;
        for (int distance = 1; distance < team; distance *= 2) total += __shfl_xor_sync(~0u, total, distance);
        if (value < end && member == 0) store(arguments.target + clip.target + 4 * value, (float)total);
    }
}
