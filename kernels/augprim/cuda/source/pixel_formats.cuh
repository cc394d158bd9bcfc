// Pixel formats, and how their values are unpacked, packed, read and written.

enum Depth { U8, I8, U16, I16, F16, F32 };

// NVRTC has no <type_traits>.
template <bool FIRST, class A, class B> struct Choice { using Type = A; };
template <class A, class B> struct Choice<false, A, B> { using Type = B; };
template <bool FIRST, class A, class B> using Either = typename Choice<FIRST, A, B>::Type;
template <int SIZE> using Unsigned = Either<SIZE == 1, u8, Either<SIZE == 2, u16, u32>>;

// `biased` is 2^23 plus the level: one byte permute makes it, where a conversion would run at an eighth of the rate.
struct Level {
    int value;
    float biased;
};
constexpr float BIAS = 8388608.0f;

struct Half {
    u16 bits;
};

DEVICE float as_float(Level level) { return level.biased - BIAS; }
DEVICE float as_float(Half half) { return from_half(half.bits); }
DEVICE float as_float(float value) { return value; }

template <Depth DEPTH_, int INTERLEAVE_, int PLANES_> struct Format {
    static constexpr Depth DEPTH = DEPTH_;
    static constexpr bool IS_BYTE = DEPTH == U8 || DEPTH == I8, IS_HALF = DEPTH == F16;
    static constexpr bool IS_SHORT = DEPTH == U16 || DEPTH == I16, IS_INTEGER = IS_BYTE || IS_SHORT;
    static_assert(IS_INTEGER || IS_HALF || DEPTH == F32, "a new depth needs a case wherever IS_HALF has one");
    static constexpr int INTERLEAVE = INTERLEAVE_, PLANES = PLANES_, CHANNELS = INTERLEAVE * PLANES;
    static constexpr int SIZE = IS_BYTE ? 1 : DEPTH == F32 ? 4 : 2, PIXEL = SIZE * INTERLEAVE;
    static constexpr u32 ZEROS = DEPTH == I8 ? 0x80808080u : 0u;  // a word of level 0
    using Bits = Unsigned<SIZE>;
    // The type of a value that is about to be stored. A level is not saturated yet.
    using Stored = Either<IS_INTEGER, int, Either<IS_HALF, Half, float>>;
};

DEVICE int groups_of(int size, int count) { return (u32)(count + size - 1) / size; }

template <class F> DEVICE typename F::Stored stored(float value) {
    if constexpr (F::IS_INTEGER) return __float2int_rn(value);
    else if constexpr (F::IS_HALF) return Half{to_half(value)};
    else return value;
}

template <class F> DEVICE typename F::Stored stored(int value) {
    if constexpr (F::IS_INTEGER) return value;
    else return stored<F>((float)value);
}

// Saturates a value of a 16-bit depth. Its bits are the low ones.
template <class F> DEVICE u32 short_bits(int value) {
    return F::DEPTH == U16 ? min(max(value, 0), 65535) : min(max(value, -32768), 32767);
}

// N values, packed as in memory. Indices must be constants once loops are unrolled, or it leaves the registers.
template <class F, int N> struct Values {
    static constexpr int BYTES = N * F::SIZE, WORDS = (BYTES + 3) / 4;
    u32 word[WORDS];

    DEVICE auto operator[](int i) const {
        if constexpr (F::IS_BYTE) {
            const u32 levels = word[i / 4] ^ F::ZEROS;
            const u32 biased = __byte_perm(levels, __float_as_int(BIAS), 0x7440 + i % 4);
            return Level{(int)__byte_perm(levels, 0, 0x4440 + i % 4), __int_as_float(biased)};
        } else if constexpr (F::IS_SHORT) {
            constexpr int LEAST = F::DEPTH == I16 ? -32768 : 0;
            const u32 raised = word[i / 2] ^ (LEAST ? 0x80008000u : 0u), half = i % 2 ? 0x32 : 0x10;
            const float biased = __int_as_float(__byte_perm(raised, __float_as_int(BIAS), 0x7400 + half));
            return Level{(int)__byte_perm(raised, 0, 0x4400 + half) + LEAST, LEAST ? biased + LEAST : biased};
        } else if constexpr (F::IS_HALF) {
            return Half{(u16)(word[i / 2] >> i % 2 * 16)};
        } else {
            return __int_as_float(word[i]);
        }
    }

    // The bits of value `i` must be zero so far.
    DEVICE void insert(int i, u32 bits) { word[i * F::SIZE / 4] |= bits << i * F::SIZE % 4 * 8; }
};

// N pixels of a row.
template <class F, int N> struct Pixels {
    Values<F, N * F::INTERLEAVE> planes[F::PLANES];

    DEVICE auto at(int pixel, int channel) const {
        return planes[channel / F::INTERLEAVE][pixel * F::INTERLEAVE + channel % F::INTERLEAVE];
    }
};

template <class F, int N> DEVICE Values<F, N> packed(const typename F::Stored (&values)[N]) {
    Values<F, N> result;
#pragma unroll
    for (int w = 0; w < result.WORDS; ++w) {
        const auto* v = values + w * 4 / F::SIZE;
        if constexpr (F::IS_BYTE) result.word[w] = pack_levels(v[0], v[1], pack_levels(v[2], v[3], 0)) ^ F::ZEROS;
        else if constexpr (F::IS_SHORT) result.word[w] = __byte_perm(short_bits<F>(v[0]), short_bits<F>(v[1]), 0x5410);
        else if constexpr (F::IS_HALF) result.word[w] = __byte_perm(v[0].bits, v[1].bits, 0x5410);
        else result.word[w] = __float_as_int(v[0]);
    }
    return result;
}

// Reads from shared memory, at an offset aligned to one value. It may touch the word after the last.
template <class F, int N> DEVICE Values<F, N> read_values(int offset) {
    Values<F, N> result;
#pragma unroll
    for (int w = 0; w < result.WORDS; ++w) {
        const int at = (offset & ~3) + 4 * w;
        if constexpr (F::SIZE == 4) result.word[w] = shared<u32>(offset + 4 * w);
        else result.word[w] = __funnelshift_r(shared<u32>(at), shared<u32>(at + 4), offset * 8);
    }
    return result;
}

template <class F, int N> DEVICE Pixels<F, N> read_pixels(int offset, int plane) {
    Pixels<F, N> result;
#pragma unroll
    for (int p = 0; p < F::PLANES; ++p) result.planes[p] = read_values<F, N * F::INTERLEAVE>(offset + p * plane);
    return result;
}

constexpr int widest_access(int bytes) { return bytes % 16 == 0 ? 16 : bytes % 8 == 0 ? 8 : 4; }

// Reads from shared memory, in the widest accesses that divide N values. `offset` must be aligned to that width.
template <class F, int N> DEVICE Values<F, N> read_aligned(int offset) {
    Values<F, N> result;
    constexpr int WIDE = widest_access(result.BYTES);
#pragma unroll
    for (int at = 0; at < result.BYTES; at += WIDE) {
        u32* word = result.word + at / 4;
        if constexpr (WIDE == 16) {
            const uint4 chunk = shared<uint4>(offset + at);
            word[0] = chunk.x, word[1] = chunk.y, word[2] = chunk.z, word[3] = chunk.w;
        } else if constexpr (WIDE == 8) {
            const uint2 chunk = shared<uint2>(offset + at);
            word[0] = chunk.x, word[1] = chunk.y;
        } else {
            word[0] = shared<u32>(offset + at);
        }
    }
    return result;
}

// Writes to shared memory, in the widest accesses that divide N words. `offset` must be aligned to that width.
template <int N> DEVICE void write_words(int offset, const u32 (&word)[N]) {
    constexpr int WIDE = widest_access(4 * N) / 4;
#pragma unroll
    for (int w = 0; w < N; w += WIDE) {
        if constexpr (WIDE == 4) shared<uint4>(offset + 4 * w) = {word[w], word[w + 1], word[w + 2], word[w + 3]};
        else if constexpr (WIDE == 2) shared<uint2>(offset + 4 * w) = {word[w], word[w + 1]};
        else shared<u32>(offset + 4 * w) = word[w];
    }
}

// Writes values to shared memory, `stride` bytes apart.
template <class F, int N> DEVICE void write_strided(int offset, int stride, const typename F::Stored (&values)[N]) {
#pragma unroll
    for (int i = 0; i < N; ++i) {
        if constexpr (F::IS_BYTE) {
            const u32 pair = pack_levels(values[i / 2 * 2], values[min(i | 1, N - 1)], 0) ^ F::ZEROS;
            shared<u8>(offset + i * stride) = pair >> i % 2 * 8;
        } else if constexpr (F::IS_SHORT) {
            shared<u16>(offset + i * stride) = short_bits<F>(values[i]);
        } else {
            shared<typename F::Stored>(offset + i * stride) = values[i];
        }
    }
}

// Gives the 16 or 8 bytes that start `skip` bytes into `low` and go on in `high`. `skip` is a multiple of SIZE,
// and only its low bits count.
template <int SIZE> DEVICE uint4 shifted_bytes(uint4 low, uint4 high, int skip) {
    u32 w[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
    for (int i = 0; i < 6; ++i) w[i] = skip & 8 ? w[i + 2] : w[i];
#pragma unroll
    for (int i = 0; i < 5; ++i) w[i] = skip & 4 ? w[i + 1] : w[i];
#pragma unroll
    for (int i = 0; i < 4; ++i) w[i] = SIZE < 4 ? __funnelshift_r(w[i], w[i + 1], skip * 8) : w[i];
    return {w[0], w[1], w[2], w[3]};
}

template <int SIZE> DEVICE uint2 shifted_bytes(uint2 low, uint2 high, int skip) {
    const u32 a = skip & 4 ? low.y : low.x, b = skip & 4 ? high.x : low.y, c = skip & 4 ? high.y : high.x;
    return {__funnelshift_r(a, b, skip * 8), __funnelshift_r(b, c, skip * 8)};
}
