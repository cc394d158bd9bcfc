// What the generated source needs of CUDA, for a CPU. It includes no header, since a test compiles it for each kernel.

#define DEVICE inline
#define IN_PLACE
#define __global__
#define __launch_bounds__(...)

struct alignas(8) int2 { int x, y; };
struct alignas(8) uint2 { unsigned x, y; };
struct alignas(16) uint4 { unsigned x, y, z, w; };
struct alignas(16) float4 { float x, y, z, w; };
struct Index { unsigned x; };

// In shim.cpp. Each access is checked for its alignment and its bounds, and a bad one gets a harmless address.
extern "C" {
extern Index threadIdx, blockIdx;
void __syncthreads();
void* shared_address(int offset, int size);
void* input_address(unsigned long long address, int size);
void* output_address(unsigned long long address, int size);
const void* table_address(const void* address, int size);
void start_copy(int offset, unsigned long long address);
void finish_copies();
void add_product(int (&sums)[4], uint2 first, unsigned second);
}

template <class T> T& shared(int offset) { return *(T*)shared_address(offset, sizeof(T)); }
template <class T> T load(unsigned long long address) { return *(T*)input_address(address, sizeof(T)); }
template <class T> void store(unsigned long long address, T value) { *(T*)output_address(address, sizeof(T)) = value; }
template <class T> T __ldg(const T* address) { return *(const T*)table_address(address, sizeof(T)); }

inline void prefetch(unsigned long long address) { input_address(address, 1); }
template <class T> T in_register(T address) { return address; }
template <class T> T min(T a, T b) { return a < b ? a : b; }
template <class T> T max(T a, T b) { return a > b ? a : b; }
inline int clamp_index(int value, int last) { return max(min(value, last), 0); }
inline double floor(double a) { return __builtin_floor(a); }
inline float floorf(float a) { return __builtin_floorf(a); }
inline float rintf(float a) { return __builtin_rintf(a); }
inline float sqrtf(float a) { return __builtin_sqrtf(a); }
inline float sqrt_of_integer(float a) { return sqrtf(a); }
inline float fabsf(float a) { return __builtin_fabsf(a); }
inline float fminf(float a, float b) { return a < b || b != b ? a : b; }
inline float fmaxf(float a, float b) { return a > b || b != b ? a : b; }
inline float reciprocal(float a) { return 1 / a; }
inline float __fdividef(float a, float b) { return a / b; }
inline float __fmaf_rn(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __saturatef(float a) { return a > 0 ? min(a, 1.0f) : 0.0f; }
inline float __int_as_float(int a) { return __builtin_bit_cast(float, a); }
inline int __float_as_int(float a) { return __builtin_bit_cast(int, a); }
inline int __float2int_rn(float a) { return a != a ? 0 : (int)min(max((double)rintf(a), -0x1p31), 0x1p31 - 1); }
inline int __float2int_rd(float a) { return __float2int_rn(floorf(a)); }
inline float from_half(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
inline unsigned short to_half(float a) { return __builtin_bit_cast(unsigned short, (_Float16)a); }
inline int __clz(int a) { return a ? __builtin_clz(a) : 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return ((unsigned long long)high << 32 | low) >> shift % 32;
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
    const unsigned long long bytes = (unsigned long long)high << 32 | low;
    unsigned result = 0;
    for (int i = 0; i < 4; ++i) result |= (unsigned)(bytes >> 8 * (selectors >> 4 * i & 7) & 255) << 8 * i;
    return result;
}

inline unsigned pack_levels(int low, int high, unsigned rest) {
    return min(max(low, 0), 255) | min(max(high, 0), 255) << 8 | rest << 16;
}

inline double fabs(double a) { return __builtin_fabs(a); }
inline double sqrt(double a) { return __builtin_sqrt(a); }
inline double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
inline void atomicAdd(unsigned* address, unsigned value) { *address += value; }
inline unsigned __vminu2(unsigned a, unsigned b) { return min(a >> 16, b >> 16) << 16 | min(a & 65535, b & 65535); }
inline unsigned __vmaxu2(unsigned a, unsigned b) { return max(a >> 16, b >> 16) << 16 | max(a & 65535, b & 65535); }

inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
    return ((unsigned long long)high << 32 | low) << min(shift, 32u) >> 32;
}

inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
    for (int shift = 0; shift < 32; shift += 8) sum += (a >> shift & 255) * (b >> shift & 255);
    return sum;
}

// Every thread of the block must come here, not only those of a warp.
inline double __shfl_xor_sync(unsigned, double value, int distance) {
    static double offered[1024];
    offered[threadIdx.x] = value;
    __syncthreads();
    value = offered[threadIdx.x ^ distance];
    __syncthreads();
    return value;
}
