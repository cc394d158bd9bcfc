// Memory accesses and inline PTX. To run on a CPU, the tests supply their own versions of the __CUDACC__ part.

using u8 = unsigned char;
using i8 = signed char;
using i16 = short;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

#ifdef __CUDACC__
#pragma nv_diag_suppress 177  // names that a kernel does not use
#define DEVICE __device__ __forceinline__
#if __CUDA_ARCH__ >= 700
#define IN_PLACE __grid_constant__
#else
#define IN_PLACE
#endif

extern __shared__ uint4 shared_memory[];

template <class T> DEVICE T& shared(int offset) { return *(T*)((char*)shared_memory + offset); }
template <class T> DEVICE T load(u64 address) { return __ldg((const T*)address); }
template <class T> DEVICE void store(u64 address, T value) { *(T*)__cvta_global_to_generic(address) = value; }

// Copies 16 bytes from global to shared memory. It uses no register, so a rolled loop keeps many copies in flight.
DEVICE void start_copy(int offset, u64 address) {
#if __CUDA_ARCH__ >= 800
    const u32 target = __cvta_generic_to_shared(shared_memory) + offset;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(target), "l"(address));
#else
    shared<uint4>(offset) = load<uint4>(address);
#endif
}

DEVICE void finish_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

DEVICE float from_half(u16 bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

DEVICE u16 to_half(float value) {
    u16 bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

// Packs `low` and `high`, saturated to 0..255, below `rest`. The assembler folds a rounding from float
// into this instruction, which keeps it off the slow conversion unit.
DEVICE u32 pack_levels(int low, int high, u32 rest) {
#if __CUDA_ARCH__ >= 720
    u32 word;
    asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %3;" : "=r"(word) : "r"(high), "r"(low), "r"(rest));
    return word;
#else
    return min(max(low, 0), 255) | min(max(high, 0), 255) << 8 | rest << 16;
#endif
}

// Multiplies 16 x 16 signed bytes by 16 x 8 unsigned ones on tensor cores, and adds the result to `sums`.
// Lane 4g + t of the warp gives columns 4t to 4t + 3 of rows g and g + 8 of the first, and those rows of column g
// of the second. It gets columns 2t and 2t + 1 of rows g and g + 8.
DEVICE void add_product(int (&sums)[4], uint2 first, u32 second) {
#if __CUDA_ARCH__ >= 800
    asm volatile("mma.sync.aligned.m16n8k16.row.col.s32.s8.u8.s32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                 : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
                 : "r"(first.x), "r"(first.y), "r"(second));
#else
#pragma unroll
    for (int t = 0; t < 4; ++t) {
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            const u32 row = __shfl_sync(~0u, i < 2 ? first.x : first.y, t, 4);
            const u32 column = __shfl_sync(~0u, second, (threadIdx.x % 4 * 2 + i % 2) * 4 + t);
            asm("dp4a.s32.u32 %0, %1, %2, %0;" : "+r"(sums[i]) : "r"(row), "r"(column));
        }
    }
#endif
}

// Prefetches into L2.
DEVICE void prefetch(u64 address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

// Clamps `value` to 0..last, where `last` is not negative.
DEVICE int clamp_index(int value, int last) {
#if __CUDA_ARCH__ >= 900
    asm("min.relu.s32 %0, %0, %1;" : "+r"(value) : "r"(last));
    return value;
#else
    return min(max(value, 0), last);
#endif
}

// Hides how `value` was made, so that the compiler neither adds up its terms again at each use, nor shares them.
template <class T> DEVICE T in_register(T value) {
    if constexpr (sizeof(T) == 8) asm("" : "+l"(value));
    else asm("" : "+r"(value));
    return value;
}

// The result is within one unit in the last place, for a value that is not subnormal.
DEVICE float reciprocal(float value) {
    float result;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(value));
    return result;
}

// Gives the bits of `sqrtf`, by the same steps, but without its branch for 0 and for the ends of the range.
DEVICE float sqrt_of_integer(float value) {
    float inverse;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(value + 0x1p-100f));
    const float root = value * inverse;
    return __fmaf_rn(__fmaf_rn(-root, root, value), 0.5f * inverse, root);
}
#endif

// Finds this block's clip. `end_block` counts the blocks up to and including a clip's own.
template <class Clip> DEVICE Clip clip_of_block(const Clip* clips, i64 count) {
    i64 low = 0, high = count - 1;
    while (low < high) {
        const i64 middle = (low + high) / 2;
        if (__ldg(&clips[middle].end_block) > (i64)blockIdx.x) high = middle;
        else low = middle + 1;
    }
    return clips[low];
}
