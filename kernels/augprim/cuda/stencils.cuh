// A stencil in two steps through shared memory: the results of every column, then the value across them.

// The tile's pixels of input 0 and RADIUS more all round, ready to be read.
template <class F, int RADIUS, bool REPLICATE> DEVICE Area fetch_with_border(const Tile& tile) {
    const View& view = tile.piece->views[0];
    const int width = tile.width + 2 * RADIUS, height = tile.height + 2 * RADIUS;
    const int x0 = (int)tile.left - RADIUS, y0 = tile.top - RADIUS;
    // The part that lies inside the input.
    const int left = max(-x0, 0), columns = min((i64)width, view.width - x0) - left;
    const int top = max(-y0, 0), rows = min((i64)height, (i64)view.height - y0) - top;
    const Area area = fetch<F>(tile, 0, x0 + left, y0 + top, columns, rows, left, top);
    await_fetches();
    if (columns == width && rows == height) return area;

    const auto fill = [&](int x, int y) {
        const int inner_x = min(max(x, left), left + columns - 1), inner_y = min(max(y, top), top + rows - 1);
#pragma unroll
        for (int channel = 0; channel < F::CHANNELS; ++channel) {
            using Bits = typename F::Bits;
            const int start = area.start + channel / F::INTERLEAVE * area.plane + channel % F::INTERLEAVE * F::SIZE;
            const int from = start + inner_y * area.pitch + inner_x * F::PIXEL;
            shared<Bits>(start + y * area.pitch + x * F::PIXEL) = REPLICATE ? shared<Bits>(from) : (Bits)F::ZEROS;
        }
    };
#pragma unroll 1
    for (Walk side(width - columns, height); side.next();)
        fill(side.column < left ? side.column : side.column + columns, side.row);
#pragma unroll 1
    for (Walk end(columns, height - rows); end.next();)
        fill(left + end.column, end.row < top ? end.row : end.row + rows);
    __syncthreads();
    return area;
}

// A thread takes one word of ROWS rows, which share their taps. `down(tap, give)` gives the bits of each result.
template <class F, int SIZE, int COLUMNS, int ROWS, class Down>
DEVICE void stencil_down(const Tile& tile, Area input, Area scratch, Down down) {
    constexpr int WIDE = 4 / F::SIZE;
    const int words = groups_of(WIDE, (tile.width + SIZE - 1) * F::INTERLEAVE);
#pragma unroll 1
    for (Walk item(words, groups_of(ROWS, tile.height)); item.next();) {
        const int from = input.start + item.row * ROWS * input.pitch + 4 * item.column;
        const int to = scratch.start + item.row * ROWS * scratch.pitch + 4 * WIDE * item.column;
        Values<F, WIDE> taps[ROWS + SIZE - 1];
#pragma unroll
        for (int y = 0; y < ROWS + SIZE - 1; ++y) taps[y] = read_values<F, WIDE>(from + y * input.pitch);
#pragma unroll
        for (int y = 0; y < ROWS; ++y) {
            u32 results[COLUMNS][WIDE];
#pragma unroll
            for (int i = 0; i < WIDE; ++i)
                down([&](int tap) { return taps[y + tap][i]; }, [&](int n, u32 bits) { results[n][i] = bits; });
#pragma unroll
            for (int n = 0; n < COLUMNS; ++n) write_words(to + n * scratch.plane + y * scratch.pitch, results[n]);
        }
    }
}

// A thread takes RUN values of a row, which share their neighbours. `across(neighbour)` gives one value.
template <class F, int SIZE, int COLUMNS, int RUN, class Across>
DEVICE void stencil_across(const Tile& tile, Area scratch, Area result, Across across) {
    constexpr int CHUNKS = (RUN + (SIZE - 1) * F::INTERLEAVE + 3) / 4;
#pragma unroll 1
    for (Walk item(groups_of(RUN, tile.width * F::INTERLEAVE), tile.height); item.next();) {
        const int from = scratch.start + item.row * scratch.pitch + 4 * RUN * item.column;
        u32 results[COLUMNS][4 * CHUNKS];
#pragma unroll
        for (int n = 0; n < COLUMNS; ++n) {
#pragma unroll
            for (int k = 0; k < CHUNKS; ++k) {
                const uint4 chunk = shared<uint4>(from + n * scratch.plane + 16 * k);
                u32* four = results[n] + 4 * k;
                four[0] = chunk.x, four[1] = chunk.y, four[2] = chunk.z, four[3] = chunk.w;
            }
        }
        typename F::Stored out[RUN];
#pragma unroll
        for (int i = 0; i < RUN; ++i)
            out[i] = across([&](int n, int index) { return (int)results[n][i + index * F::INTERLEAVE]; });
        write_words(result.start + item.row * result.pitch + item.column * RUN * F::SIZE, packed<F>(out).word);
    }
}

template <class In, class Out, int SIZE, bool REPLICATE, int COLUMNS, int ROWS, int RUN, class Down, class Across>
DEVICE void stencil(const Tile& tile, Area result, Down down, Across across) {
    const Area scratch = tile.piece->areas[SCRATCH];
    Area input = fetch_with_border<In, SIZE / 2, REPLICATE>(tile);
#pragma unroll 1
    for (int plane = 0; plane < In::PLANES; ++plane) {
        stencil_down<In, SIZE, COLUMNS, ROWS>(tile, input, scratch, down);
        __syncthreads();
        stencil_across<Out, SIZE, COLUMNS, RUN>(tile, scratch, result, across);
        __syncthreads();
        input.start += input.plane, result.start += result.plane;
    }
}
