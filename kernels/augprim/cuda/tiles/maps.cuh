// The map of pixels, from the areas of what it loads to the target's.

template <class F, int N> struct Run {
    Values<F, N * F::INTERLEAVE> planes[F::PLANES];

    DEVICE auto at(int pixel, int channel) const {
        return planes[channel / F::INTERLEAVE][pixel * F::INTERLEAVE + channel % F::INTERLEAVE];
    }
};

// The same pixels, last first.
template <class F, int N> DEVICE Values<F, N> reversed(const Values<F, N>& values) {
    constexpr int PIXELS = N / F::INTERLEAVE;
    Values<F, N> result;
#pragma unroll
    for (int w = 0; w < result.WORDS; ++w) {
        // Where byte `i` of this word comes from, and what picks it and the next.
        const auto from = [&](int i) { return (PIXELS - 1 - 2 * ((4 * w + i) / F::PIXEL)) * F::PIXEL + 4 * w + i; };
        const auto word = [&](int i) { return values.word[from(i) / 4]; };
        const auto pair = [&](int i) { return from(i) % 4 + 16 * (from(i + 1) % 4); };
        const auto half = [&](int i) { return __byte_perm(word(i), word(i + 1), pair(i) + 0x40); };
        u32& out = result.word[w];
        if constexpr (F::SIZE == 4) out = word(0);
        else if constexpr (F::PIXEL != 3) out = __byte_perm(word(0), word(2), pair(0) + 256 * pair(2) + 0x4400);
        else out = __byte_perm(half(0), half(2), 0x5410);
    }
    return result;
}

// The pixels that `load` reads for this tile.
template <class F> struct Loaded {
    const Tile& tile;
    Area area;
    bool mirror_x, mirror_y;

    template <int N> DEVICE Run<F, N> run(int x, int y) const {
        constexpr int VALUES = N * F::INTERLEAVE, WIDE = widest_access(N * F::PIXEL);
        const int column = mirror_x ? tile.width - N - x : x, row = mirror_y ? max(tile.height - 1 - y, 0) : y;
        const int offset = area.start + row * area.pitch + column * F::PIXEL;
        const int strides = N * F::PIXEL | area.pitch | (F::PLANES > 1 ? area.plane : 0);
        Run<F, N> result;
        if ((area.start | strides | (mirror_x ? tile.width * F::PIXEL : 0)) & (WIDE - 1)) {
#pragma unroll
            for (int p = 0; p < F::PLANES; ++p) result.planes[p] = read_values<F, VALUES>(offset + p * area.plane);
        } else {
#pragma unroll
            for (int p = 0; p < F::PLANES; ++p) result.planes[p] = read_aligned<F, VALUES>(offset + p * area.plane);
        }
        if constexpr (N > 1) {
#pragma unroll
            for (auto& values : result.planes)
                if (mirror_x) values = reversed(values);
        }
        return result;
    }
};

// `source` is where the tile's pixels lie before they are mirrored.
template <class F>
DEVICE Loaded<F> fetch_loaded(const Tile& source, int input, bool mirror_x, bool mirror_y, int shift_x, int shift_y) {
    const i64 left = source.left + shift_x;
    const int top = source.top + shift_y;
    return {source, fetch<F>(source, input, left, top, source.width, source.height, 0, 0), mirror_x, mirror_y};
}

template <class F, int N, class Map> DEVICE void map_run(Area area, int x, int y, Map map) {
    typename F::Stored out[F::PLANES][N * F::INTERLEAVE];
    map(x, y, out);
    const int offset = area.start + y * area.pitch + x * F::PIXEL;
#pragma unroll
    for (int p = 0; p < F::PLANES; ++p) write_words(offset + p * area.plane, packed<F>(out[p]).word);
}

// A thread takes N pixels of a row at a time. `map(x, y, out)` gives them.
template <class F, int N, class Map> DEVICE void map_runs(const Tile& tile, Map map) {
    const Area area = tile.piece->areas[TARGET];
#pragma unroll 1
    for (Walk run(groups_of(N, tile.width), tile.height); run.next();)
        map_run<F, N>(area, run.column * N, run.row, map);
    __syncthreads();
}

// The same, but a thread keeps to its columns and takes rows that follow each other. A row has at most THREADS runs.
template <class F, int N, class Map> DEVICE void map_runs_down(const Tile& tile, Map map) {
    const Area area = tile.piece->areas[TARGET];
    const u32 columns = groups_of(N, tile.width), band = threadIdx.x / columns;
    const int x = (threadIdx.x - band * columns) * N, rows = groups_of(THREADS / columns, tile.height);
    const int first = band * rows, end = min(first + rows, tile.height);
#pragma unroll 1
    for (int y = first; y < end; ++y) map_run<F, N>(area, x, y, map);
    __syncthreads();
}
