// The map of pixels, from the areas of what it loads to the target's.

template <class F, int N> struct Run {
    Values<F, N * F::INTERLEAVE> planes[F::PLANES];
    bool backwards;

    DEVICE auto at(int pixel, int channel) const {
        const auto& values = planes[channel / F::INTERLEAVE];
        const auto ahead = values[pixel * F::INTERLEAVE + channel % F::INTERLEAVE];
        const auto behind = values[(N - 1 - pixel) * F::INTERLEAVE + channel % F::INTERLEAVE];
        return backwards ? behind : ahead;
    }
};

// The pixels that `load` reads for this tile.
template <class F> struct Loaded {
    const Tile& tile;
    Area area;
    bool mirror_x, mirror_y;

    template <int N> DEVICE Run<F, N> run(int x, int y) const {
        const int column = mirror_x ? tile.width - N - x : x, row = mirror_y ? max(tile.height - 1 - y, 0) : y;
        const int offset = area.start + row * area.pitch + column * F::PIXEL;
        Run<F, N> result;
        result.backwards = mirror_x;
#pragma unroll
        for (int plane = 0; plane < F::PLANES; ++plane)
            result.planes[plane] = read_values<F, N * F::INTERLEAVE>(offset + plane * area.plane);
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

// A thread takes N pixels of a row at a time. `map(x, y, out)` gives them.
template <class F, int N, class Map> DEVICE void map_runs(const Tile& tile, Map map) {
    const Area area = tile.piece->areas[TARGET];
#pragma unroll 1
    for (Walk run(groups_of(N, tile.width), tile.height); run.next();) {
        typename F::Stored out[F::PLANES][N * F::INTERLEAVE];
        map(run.column * N, run.row, out);
        const int offset = area.start + run.row * area.pitch + run.column * N * F::PIXEL;
#pragma unroll
        for (int plane = 0; plane < F::PLANES; ++plane)
            write_words(offset + plane * area.plane, packed<F>(out[plane]).word);
    }
    __syncthreads();
}
