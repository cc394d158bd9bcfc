// Window filters (box, Gaussian, Sobel, erosion, dilation) and their borders. A stencil takes two steps through
// shared memory: the results of every column, then the value across them.

enum class Border { REPLICATE, CONSTANT, REFLECT, REFLECT101 };

// The place, among `count` from `first` on, that the border rule reads for `at`; for CONSTANT, the nearest.
template <Border BORDER> DEVICE int read_for(int at, int first, int count) {
    if constexpr (BORDER == Border::REPLICATE || BORDER == Border::CONSTANT) {
        return min(max(at, first), first + count - 1);
    } else {
        constexpr int REPEATED = BORDER == Border::REFLECT;  // whether the edge comes twice
        const int period = max(2 * (count - 1 + REPEATED), 1);
        int folded = max(at - first, first - at - REPEATED);
        if (folded >= period) folded %= period;
        return first + min(folded, period - REPEATED - folded);
    }
}

// Fetches the tile's pixels of input 0 and RADIUS more all round, and waits for them. A reflection stays within the
// fetched part, and reaches its far end only where that is the input's too.
template <class F, int RADIUS, Border BORDER> DEVICE Area fetch_with_border(const Tile& tile) {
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
        const int inner_x = read_for<BORDER>(x, left, columns), inner_y = read_for<BORDER>(y, top, rows);
#pragma unroll
        for (int channel = 0; channel < F::CHANNELS; ++channel) {
            using Bits = typename F::Bits;
            const int start = area.start + channel / F::INTERLEAVE * area.plane + channel % F::INTERLEAVE * F::SIZE;
            const int from = start + inner_y * area.pitch + inner_x * F::PIXEL;
            shared<Bits>(start + y * area.pitch + x * F::PIXEL) =
                BORDER == Border::CONSTANT ? (Bits)F::ZEROS : shared<Bits>(from);
        }
    };
#pragma unroll 1
    for (Loop2D side(width - columns, height); side.next();)
        fill(side.column < left ? side.column : side.column + columns, side.row);
#pragma unroll 1
    for (Loop2D end(columns, height - rows); end.next();)
        fill(left + end.column, end.row < top ? end.row : end.row + rows);
    __syncthreads();
    return area;
}

template <class F> using Plane = Format<F::DEPTH, 1, 1>;

DEVICE int lane_of(u32 pair, int lane) { return lane ? pair >> 16 : pair & 0xFFFF; }

// Applies `before` to the tile and its border. The result follows the scratch area, with `capacity` as its pitch.
template <class F, int SIZE, int COLUMNS, class Before>
DEVICE Area one_plane(const Tile& tile, Area input, Before before) {
    constexpr int WIDE = 4 / F::SIZE, ROWS = 4;
    const Area scratch = tile.piece->areas[SCRATCH];
    const Area result = {scratch.start + COLUMNS * scratch.plane, tile.piece->capacity, 0};
    const int height = tile.height + SIZE - 1;
#pragma unroll 1
    for (Loop2D item(groups_of(WIDE, tile.width + SIZE - 1), groups_of(ROWS, height)); item.next();) {
#pragma unroll
        for (int row = 0; row < ROWS; ++row) {
            const int y = min(ROWS * item.row + row, height - 1);
            const int from = input.start + y * input.pitch + 4 * F::INTERLEAVE * item.column;
            const auto pixels = read_pixels<F, WIDE>(from, input.plane);
            typename F::Stored out[WIDE];
#pragma unroll
            for (int i = 0; i < WIDE; ++i) {
                float point[F::CHANNELS];
#pragma unroll
                for (int c = 0; c < F::CHANNELS; ++c) point[c] = as_float(pixels.at(i, c));
                out[i] = before(point);
            }
            write_words(result.start + y * result.pitch + 4 * item.column, packed<F>(out).word);
        }
    }
    __syncthreads();
    return result;
}

// With two LANES, a word holds two 16-bit values: of every four, one has the first and third, and the next the others.
template <class In, class Out, int SIZE, int COLUMNS, int ROWS, int RUN, int LANES> struct Stencil {
    // The scratch area holds a band of `lines` rows. A band's result may lie over the input that it has used up.
    template <class Down, class Across>
    static DEVICE void run(const Tile& tile, Area input, Area result, Down down, Across across) {
        const Area scratch = tile.piece->areas[SCRATCH];
        const int lines = tile.piece->lines, values = tile.width * In::INTERLEAVE;
#pragma unroll 1
        for (int plane = 0; plane < In::PLANES; ++plane) {
#pragma unroll 1
            for (int top = 0; top < tile.height; top += lines) {
                const int height = min(lines, tile.height - top);
                go_down(input.start + top * input.pitch, input.pitch, scratch, values, height, down);
                __syncthreads();
                go_across(scratch, result.start + top * result.pitch, result.pitch, values, height, across);
                __syncthreads();
            }
            input.start += input.plane, result.start += result.plane;
        }
    }

private:
    using Words = Format<F32, 1, 1>;
    static constexpr int WIDE = 4 / In::SIZE, BORDER = (SIZE - 1) * In::INTERLEAVE;

    // A thread takes one word of ROWS rows, which share their taps. `down(tap, give)` gives the bits of each result.
    template <class Down>
    static DEVICE void go_down(int start, int pitch, Area scratch, int values, int height, Down down) {
#pragma unroll 1
        for (Loop2D item(groups_of(WIDE, values + BORDER), groups_of(ROWS, height)); item.next();) {
            const int from = start + item.row * ROWS * pitch + 4 * item.column;
            const int to = scratch.start + item.row * ROWS * scratch.pitch + 4 * WIDE / LANES * item.column;
            Values<In, WIDE> taps[ROWS + SIZE - 1];
#pragma unroll
            for (int y = 0; y < ROWS + SIZE - 1; ++y) taps[y] = read_values<In, WIDE>(from + y * pitch);
#pragma unroll
            for (int y = 0; y < ROWS; ++y) {
                u32 results[COLUMNS][WIDE / LANES];
#pragma unroll
                for (int i = 0; i < WIDE / LANES; ++i) {
                    const auto tap = [&](int n) {
                        if constexpr (LANES == 1) return taps[y + n][i];
                        else return __byte_perm(taps[y + n].word[0] ^ In::ZEROS, 0, i ? 0x4341 : 0x4240);
                    };
                    down(tap, [&](int n, u32 bits) { results[n][i] = bits; });
                }
#pragma unroll
                for (int n = 0; n < COLUMNS; ++n) write_words(to + n * scratch.plane + y * scratch.pitch, results[n]);
            }
        }
    }

    // A thread takes RUN values of a row, which share their neighbours. `across(neighbour, give)` gives each lane's.
    template <class Across>
    static DEVICE void go_across(Area scratch, int start, int pitch, int values, int height, Across across) {
        constexpr int CHUNKS = (RUN + BORDER + 4 * LANES - 1) / (4 * LANES);
#pragma unroll 1
        for (Loop2D item(groups_of(RUN, values), height); item.next();) {
            const int from = scratch.start + item.row * scratch.pitch + 4 * RUN / LANES * item.column;
            Values<Words, 4 * CHUNKS> results[COLUMNS];
#pragma unroll
            for (int n = 0; n < COLUMNS; ++n) results[n] = read_aligned<Words, 4 * CHUNKS>(from + n * scratch.plane);
            typename Out::Stored out[RUN];
#pragma unroll
            for (int k = 0; k < RUN / LANES; ++k) {
                const int first = LANES == 1 ? k : k / 2 * 4 + k % 2;
                const auto neighbour = [&](int n, int index) -> int {
                    const int at = first + index * In::INTERLEAVE;
                    if constexpr (LANES == 1) return results[n].word[at];
                    const u32* word = results[n].word + at / 4 * 2 + at % 2;
                    return at & 2 ? __byte_perm(word[0], word[2], 0x5432) : word[0];
                };
                across(neighbour, [&](int lane, auto value) { out[first + 2 * lane] = value; });
            }
            write_words(start + item.row * pitch + item.column * RUN * Out::SIZE, packed<Out>(out).word);
        }
    }
};
