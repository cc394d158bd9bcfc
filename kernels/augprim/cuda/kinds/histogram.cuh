// Counts levels. A slot holds one block's count of each level; in the second pass, a thread handles one level.

constexpr int BINS = 256;
static_assert(THREADS == BINS);

// Each lane of a warp has a copy of the counters in a bank of its own, so no picture makes the atomics collide.
template <class F, class Bin> DEVICE void count_levels(const Arguments& arguments, Bin level) {
#pragma unroll
    for (int i = 0; i < 8; ++i) shared<uint4>(16 * (i * THREADS + threadIdx.x)) = {0, 0, 0, 0};
    __syncthreads();
    const int bank = 4 * (threadIdx.x % 32);
    each_unit<F>(arguments, [&](const Unit<F>& unit) {
#pragma unroll
        for (int k = 0; k < Unit<F>::PIXELS; ++k)
            atomicAdd(&shared<u32>(128 * level(unit, k) + bank), (u32)(k < unit.pixels));
    });
    __syncthreads();
    u32 count = 0;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
        const uint4 copies = shared<uint4>(128 * threadIdx.x + 16 * ((i + threadIdx.x) % 8));
        count += copies.x + copies.y + copies.z + copies.w;
    }
    store(arguments.slots + 4 * (blockIdx.x * (u64)BINS + threadIdx.x), count);
}

struct Counts {
    int level, up_to, lowest, pixels;
};

DEVICE Counts joined_counts(const Arguments& arguments, const Piece& piece) {
    const int level = threadIdx.x;
    u32 up_to = 0;
#pragma unroll 16
    for (i64 part = piece.first_part; part < piece.end_part; ++part)
        up_to += load<u32>(arguments.slots + 4 * (part * BINS + level));
    const u32 own = up_to;
    if (level == 0) shared<u32>(4 * BINS) = 0;
#pragma unroll
    for (int distance = 1; distance < BINS; distance *= 2) {
        shared<u32>(4 * level) = up_to;
        __syncthreads();
        if (level >= distance) up_to += shared<u32>(4 * (level - distance));
        __syncthreads();
    }
    if (own && own == up_to) shared<u32>(4 * BINS) = own;
    __syncthreads();
    return {level, (int)up_to, (int)shared<u32>(4 * BINS), (int)piece.pixels};
}
