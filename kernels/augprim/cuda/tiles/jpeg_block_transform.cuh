// JPEG's transform of 8 x 8 pixels, in place on planes of floats in the scratch area. The generated lambdas work in
// place on an array too.

constexpr int SIDE = 8;

template <int N> DEVICE void read_floats(int offset, float* values) {
    if constexpr (N == 2) {
        const uint2 two = shared<uint2>(offset);
        values[0] = __int_as_float(two.x), values[1] = __int_as_float(two.y);
    } else {
#pragma unroll
        for (int i = 0; i < N; i += 4) {
            const float4 four = shared<float4>(offset + 4 * i);
            values[i] = four.x, values[i + 1] = four.y, values[i + 2] = four.z, values[i + 3] = four.w;
        }
    }
}

template <int N> DEVICE void write_floats(int offset, const float (&values)[N]) {
    u32 words[N];
#pragma unroll
    for (int i = 0; i < N; ++i) words[i] = __float_as_int(values[i]);
    write_words(offset, words);
}

// The full-size plane, and below it the two halved ones side by side. The tables' weights lie just before them.
template <class F> struct Planes {
    static_assert(F::CHANNELS == 1 || F::CHANNELS == 3);
    static constexpr bool HALVED = F::CHANNELS == 3;
    static constexpr int SPAN = HALVED ? 2 * SIDE : SIDE, ENTRIES = F::CHANNELS * SIDE * SIDE;

    template <int N> struct Run {
        float whole[N], halved[2][N / 2];
        DEVICE float at(int pixel, int plane) const { return plane ? halved[plane - 1][pixel / 2] : whole[pixel]; }
    };

    const Tile& tile;
    const Area area;
    const int width, height, rows;

    DEVICE explicit Planes(const Tile& tile)
        : tile(tile), area(tile.piece->areas[SCRATCH]), width(SPAN * groups_of(SPAN, tile.width)),
          height(SPAN * groups_of(SPAN, tile.height)), rows(HALVED ? height + height / 2 : height) {}

    template <class Weight, class Whole, class Halved>
    DEVICE void fill(const float* tables, Weight weight, Whole whole, Halved halved) const {
        const Area input = fetch<F>(tile, 0, tile.left, tile.top, tile.width, tile.height, 0, 0);
#pragma unroll 1
        for (int entry = threadIdx.x; entry < ENTRIES; entry += THREADS) {
            float point[] = {tables[entry]};
            weight(point);
            shared<float>(weight_at(entry)) = point[0];
        }
        await_fetches();
        if (width > tile.width) repeat_last_column(input);
        take_apart(input, whole, halved);
    }

    template <class Forward, class Step, class Inverse>
    DEVICE void transform(Forward forward, Step step, Inverse inverse) const {
        along_rows(forward);
#pragma unroll 1
        for (Loop2D item(width, rows / SIDE); item.next();) {
            const int x = item.column, y = item.row * SIDE, top = at(x, y);
            const int plane = !HALVED || y < height ? 0 : 2 * x < width ? 1 : 2;
            float column[SIDE];
#pragma unroll
            for (int i = 0; i < SIDE; ++i) column[i] = shared<float>(top + i * area.pitch);
            forward(column);
#pragma unroll
            for (int i = 0; i < SIDE; ++i) {
                float point[] = {column[i], shared<float>(weight_at((plane * SIDE + i) * SIDE + (x & (SIDE - 1))))};
                step(point);
                column[i] = point[0];
            }
            inverse(column);
#pragma unroll
            for (int i = 0; i < SIDE; ++i) shared<float>(top + i * area.pitch) = column[i];
        }
        __syncthreads();
        along_rows(inverse);
    }

    // Gives the run that the map loads.
    template <int N> DEVICE Run<N> run(int x, int y) const {
        Run<N> result;
        read_floats<N>(at(x, y), result.whole);
        if constexpr (HALVED) {
#pragma unroll
            for (int n = 0; n < 2; ++n) read_floats<N / 2>(halved_at(n, x, y), result.halved[n]);
        }
        return result;
    }

private:
    DEVICE int at(int x, int y) const { return area.start + y * area.pitch + 4 * x; }
    DEVICE int halved_at(int n, int x, int y) const { return at((n * width + x) >> 1, height + (y >> 1)); }
    DEVICE int weight_at(int entry) const { return area.start + 4 * (entry - ENTRIES); }

    DEVICE void repeat_last_column(Area input) const {
        using Bits = typename F::Bits;
#pragma unroll 1
        for (Loop2D item(width - tile.width, tile.height); item.next();) {
#pragma unroll
            for (int channel = 0; channel < F::CHANNELS; ++channel) {
                const int first = channel / F::INTERLEAVE * input.plane + channel % F::INTERLEAVE * F::SIZE;
                const int last = input.start + first + item.row * input.pitch + (tile.width - 1) * F::PIXEL;
                shared<Bits>(last + (item.column + 1) * F::PIXEL) = shared<Bits>(last);
            }
        }
        __syncthreads();
    }

    // A thread takes four pixels of two rows.
    template <class Whole, class Halved> DEVICE void take_apart(Area input, Whole whole, Halved halved) const {
#pragma unroll 1
        for (Loop2D item(width / 4, height / 2); item.next();) {
            const int x = 4 * item.column, y = 2 * item.row;
            float values[2][4][F::CHANNELS];
#pragma unroll
            for (int dy = 0; dy < 2; ++dy) {
                const int from = input.start + min(y + dy, tile.height - 1) * input.pitch + x * F::PIXEL;
#pragma unroll
                for (int plane = 0; plane < F::PLANES; ++plane) {
                    const auto read = read_values<F, 4 * F::INTERLEAVE>(from + plane * input.plane);
#pragma unroll
                    for (int i = 0; i < 4 * F::INTERLEAVE; ++i)
                        values[dy][i / F::INTERLEAVE][plane + i % F::INTERLEAVE] = as_float(read[i]);
                }
            }
            if constexpr (HALVED) {
                float sums[2][F::CHANNELS];
#pragma unroll
                for (int n = 0; n < 2; ++n) {
#pragma unroll
                    for (int c = 0; c < F::CHANNELS; ++c) {
                        const float left = values[0][2 * n][c] + values[1][2 * n][c];
                        sums[n][c] = left + (values[0][2 * n + 1][c] + values[1][2 * n + 1][c]);
                    }
                    halved(sums[n]);
                }
#pragma unroll
                for (int n = 0; n < 2; ++n) {
                    const float pair[] = {sums[0][n], sums[1][n]};
                    write_floats(halved_at(n, x, y), pair);
                }
            }
#pragma unroll
            for (int dy = 0; dy < 2; ++dy) {
                float four[4];
#pragma unroll
                for (int i = 0; i < 4; ++i) whole(values[dy][i]), four[i] = values[dy][i][0];
                write_floats(at(x, y + dy), four);
            }
        }
        __syncthreads();
    }

    // Neighbouring threads take neighbouring rows, which the pitch puts on different banks.
    template <class Pass> DEVICE void along_rows(Pass pass) const {
#pragma unroll 1
        for (Loop2D item(rows, width / SIDE); item.next();) {
            const int start = at(SIDE * item.row, item.column);
            float row[SIDE];
            read_floats<SIDE>(start, row);
            pass(row);
            write_floats(start, row);
        }
        __syncthreads();
    }
};
