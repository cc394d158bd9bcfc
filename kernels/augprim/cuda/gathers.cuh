// The map of a kernel that reads at computed positions. Those reads go straight to global memory, through L1.

template <class F, int SIDE> struct Block {
    Values<F, SIDE * F::INTERLEAVE> rows[F::PLANES][SIDE];

    DEVICE auto at(int channel, int dx, int dy) const {
        return rows[channel / F::INTERLEAVE][dy][dx * F::INTERLEAVE + channel % F::INTERLEAVE];
    }
};

// The two ways to gather. A quick one has no branch, so the loads of several pixels overlap; where its aligned words
// would reach past an end of the input, it reads elsewhere and asks for the pixel to be done again, carefully.
struct Quickly {
    bool failed;
};
struct Carefully {};

// An input from which blocks of SIDE x SIDE pixels are gathered.
template <class F, int SIDE> struct Gathered {
    using Row = Values<F, SIDE * F::INTERLEAVE>;
    static constexpr bool BY_WORDS = F::SIZE < 4 && Row::BYTES > F::SIZE;

    u64 origin, first_word;
    u32 pitch, plane, lead;  // `lead` bytes come before `first_word`
    int last;                // from that word, the last offset at which a block can be read quickly
    bool wide, high, is_quick;

    DEVICE Gathered(const Tile& tile, int input) {
        const View view = tile.piece->views[input];
        origin = tile.origin(input), pitch = view.pitch, plane = view.plane;
        wide = view.width >= SIDE, high = view.height >= SIDE;
        lead = BY_WORDS ? -origin & 3 : 0;
        first_word = settled(origin + lead);
        const int words = BY_WORDS ? (view.extent - lead) & ~3 : view.extent;
        last = words - (F::PLANES - 1) * plane - (SIDE - 1) * pitch - Row::BYTES;
        is_quick = wide && high && last >= 0;
    }

    DEVICE Block<F, SIDE> block(int x, int y, Quickly& way) const {
        u32 corner = y * pitch + (x * F::PIXEL - lead);
        if constexpr (BY_WORDS) {
            way.failed |= corner > (u32)last;
            corner = min(corner, (u32)last);
        }
        Block<F, SIDE> result;
#pragma unroll
        for (int line = 0; line < F::PLANES * SIDE; ++line)
            result.rows[line / SIDE][line % SIDE] = row(corner + line / SIDE * plane + line % SIDE * pitch);
        return result;
    }

    DEVICE Block<F, SIDE> block(int x, int y, Carefully&) const {
        Block<F, SIDE> result = {};
#pragma unroll
        for (int line = 0; line < F::PLANES * SIDE; ++line) {
            const u32 start = line / SIDE * plane + (y + line % SIDE * high) * pitch + x * F::PIXEL;
#pragma unroll
            for (int i = 0; i < SIDE * F::INTERLEAVE; ++i) {
                const u32 offset = start + i / F::INTERLEAVE * wide * F::PIXEL + i % F::INTERLEAVE * F::SIZE;
                result.rows[line / SIDE][line % SIDE].insert(i, load<typename F::Bits>(origin + offset));
            }
        }
        return result;
    }

private:
    DEVICE Row row(u32 offset) const {
        Row result = {};
        if constexpr (BY_WORDS) {
            const u64 address = first_word + (offset & ~3);
            u32 word[Row::WORDS + 1];
#pragma unroll
            for (int w = 0; w < Row::WORDS; ++w) word[w] = load<u32>(address + 4 * w);
            const bool spills = (offset & (4 - F::SIZE)) > 4 * Row::WORDS - Row::BYTES;
            word[Row::WORDS] = spills ? load<u32>(address + 4 * Row::WORDS) : 0;
#pragma unroll
            for (int w = 0; w < Row::WORDS; ++w) result.word[w] = __funnelshift_r(word[w], word[w + 1], offset * 8);
        } else {
#pragma unroll
            for (int i = 0; i < SIDE * F::INTERLEAVE; ++i)
                result.insert(i, load<typename F::Bits>(first_word + offset + i * F::SIZE));
        }
        return result;
    }
};

// N pixels, STEP rows apart.
template <class F, int N, int STEP, class Way, class Map> DEVICE Way map_column(Area area, int x, int y, Map map) {
    Way way = {};
    typename F::Stored channels[F::CHANNELS][N];
#pragma unroll
    for (int k = 0; k < N; ++k) {
        typename F::Stored pixel[F::PLANES][F::INTERLEAVE];
        map(x, y + k * STEP, pixel, way);
#pragma unroll
        for (int c = 0; c < F::CHANNELS; ++c) channels[c][k] = pixel[c / F::INTERLEAVE][c % F::INTERLEAVE];
    }
    const int offset = area.start + y * area.pitch + x * F::PIXEL;
#pragma unroll
    for (int c = 0; c < F::CHANNELS; ++c)
        write_apart<F>(offset + c * (F::PLANES > 1 ? area.plane : F::SIZE), STEP * area.pitch, channels[c]);
    return way;
}

// A warp takes a patch that is WIDTH pixels wide, since a compact one reads few cache lines however the map turns it,
// and POINTS such patches below each other at a time. `map(x, y, out, way)` gives one pixel.
template <class F, int WIDTH, int POINTS, class Map> DEVICE void map_points(const Tile& tile, bool is_quick, Map map) {
    constexpr int HEIGHT = 32 / WIDTH;
    const Area area = tile.piece->areas[TARGET];
    Walk patch(groups_of(WIDTH, tile.width), groups_of(HEIGHT * POINTS, tile.height), threadIdx.x / 32, THREADS / 32);
#pragma unroll 1
    while (patch.next()) {
        const int x = patch.column * WIDTH + threadIdx.x % WIDTH;
        const int y = patch.row * HEIGHT * POINTS + threadIdx.x % 32 / WIDTH;
        if (x >= tile.width) continue;
        if (is_quick && !map_column<F, POINTS, HEIGHT, Quickly>(area, x, y, map).failed) continue;
#pragma unroll 1
        for (int k = 0; k < POINTS; ++k) map_column<F, 1, HEIGHT, Carefully>(area, x, y + k * HEIGHT, map);
    }
    __syncthreads();
}
