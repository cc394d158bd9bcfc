// How a block reads its part of a piece, for a reduction or a histogram. statistics_passes.py fills in the structs.

struct alignas(16) Part {
    i64 offset, pitch, plane;
    i64 low, high;  // the offsets of the piece's first byte and of its end
    int width, height;
};

struct alignas(16) Piece {
    i64 first_part, end_part, pixels, table, target;
};

struct Arguments {
    const Part* parts;
    const Piece* pieces;
    u64 source, table, target, slots;
};

// The pixels of one row that fill a 16-byte chunk for each channel, or three for a single channel.
// Those past the first `pixels` hold anything.
template <class F, int CHUNKS_ = F::CHANNELS == 1 ? 3 : F::INTERLEAVE>
struct Unit : Pixels<F, 16 * CHUNKS_ / F::PIXEL> {
    static constexpr int CHUNKS = CHUNKS_, PIXELS = 16 * CHUNKS / F::PIXEL;
    using Pixels<F, PIXELS>::planes;
    int pixels;

    // Reads aligned chunks, and starts all the loads before it uses the first.
    DEVICE void read_chunks(u64 address, i64 plane_bytes) {
        uint4 chunks[F::PLANES][CHUNKS + 1] = {};
#pragma unroll
        for (int plane = 0; plane < F::PLANES; ++plane) {
            const u64 start = address + plane * plane_bytes;
            const int end = (int)(start & 15) + pixels * F::PIXEL;
#pragma unroll
            for (int i = 0; i <= CHUNKS; ++i)
                if (i == 0 || 16 * i < end) chunks[plane][i] = load<uint4>((start & ~15ull) + 16 * i);
        }
#pragma unroll
        for (int plane = 0; plane < F::PLANES; ++plane) {
            auto& own = chunks[plane];
            if (const int skip = (address + plane * plane_bytes) & 15) {
#pragma unroll
                for (int i = 0; i < CHUNKS; ++i) own[i] = shifted_bytes<F::SIZE>(own[i], own[i + 1], skip);
            }
#pragma unroll
            for (int i = 0; i < CHUNKS; ++i) {
                u32* word = planes[plane].word + 4 * i;
                word[0] = own[i].x, word[1] = own[i].y, word[2] = own[i].z, word[3] = own[i].w;
            }
        }
    }

    // Reads at the ends of a piece. Words are pushed in from behind, since a rolled loop cannot index registers.
    DEVICE void read_singly(u64 address, i64 plane_bytes) {
        const int last = pixels * F::PIXEL - F::SIZE;
#pragma unroll
        for (auto& values : planes) values = {};
#pragma unroll 1
        for (int at = 0; at < 16 * CHUNKS; at += 4) {
#pragma unroll
            for (int plane = 0; plane < F::PLANES; ++plane) {
                u32 *word = planes[plane].word, next = 0;
#pragma unroll
                for (int i = 0; i < 4; i += F::SIZE)
                    next |= (u32)load<typename F::Bits>(address + plane * plane_bytes + min(at + i, last)) << 8 * i;
#pragma unroll
                for (int w = 1; w < 4 * CHUNKS; ++w) word[w - 1] = word[w];
                word[4 * CHUNKS - 1] = next;
            }
        }
    }
};

// Shares the units of the block's part among its threads.
template <class F, class Take> DEVICE void each_unit(const Arguments& arguments, Take take) {
    constexpr int PIXELS = Unit<F>::PIXELS;
    const Part part = arguments.parts[blockIdx.x];
    const u64 corner = arguments.source + part.offset;
    // A unit that lies within these has no chunk that leaves the piece.
    const u64 low = (arguments.source + part.low + 15) & ~15ull;
    const u64 high = ((arguments.source + part.high) & ~15ull) - (F::PLANES - 1) * part.plane;
    const u32 columns = groups_of(PIXELS, part.width), across = THREADS % columns, down = THREADS / columns;
#pragma unroll 1
    for (u32 column = threadIdx.x % columns, row = threadIdx.x / columns; row < (u32)part.height;) {
        const u64 address = corner + row * (u64)part.pitch + column * (PIXELS * F::PIXEL);
        Unit<F> unit;
        unit.pixels = min(part.width - (int)column * PIXELS, PIXELS);
        if (address >= low && address + unit.pixels * F::PIXEL <= high) unit.read_chunks(address, part.plane);
        else unit.read_singly(address, part.plane);
        take(unit);
        column += across, row += down;
        if (column >= columns) column -= columns, ++row;
    }
}
