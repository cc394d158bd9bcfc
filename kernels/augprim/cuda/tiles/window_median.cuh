// The median of a window (a `Ranking` stage). A thread goes down the tile with one value, or two levels in 16-bit
// lanes, and keeps its window in registers.

// `along(tap, give)` gives the bits of a row's RESULTS, and `down(neighbour, give)` those of ROWS windows.
template <class F, int SIZE, int RESULTS, int ROWS, class Along, class Down>
DEVICE void rank(const Tile& tile, Area result, Along along, Down down) {
    constexpr int LANES = F::IS_BYTE ? 2 : 1;
    const Area input = fetch_with_border<F, SIZE / 2, Border::REPLICATE>(tile);
#pragma unroll 1
    for (Loop2D item(groups_of(LANES, tile.width * F::INTERLEAVE), F::PLANES); item.next();) {
        int from = input.start + item.row * input.plane + item.column * LANES * F::SIZE;
        int to = result.start + item.row * result.plane + item.column * LANES * F::SIZE;
        u32 rows[SIZE - 1 + ROWS][RESULTS];
        const auto tap = [&](int index) {
            const int at = from + index * F::PIXEL;
            if constexpr (F::IS_SHORT) return Values<F, 1>{{shared<u16>(at)}}[0];
            else if constexpr (LANES == 1) return shared<typename F::Stored>(at);
            else return (shared<u8>(at) + shared<u8>(at + 1) * 0x10000u) ^ (F::ZEROS & 0xFF00FF);
        };
        const auto put = [&](int y, u32 bits) {
            const int at = to + y * result.pitch;
            if constexpr (F::IS_SHORT) shared<u16>(at) = bits;
            else if constexpr (LANES == 1) shared<typename F::Stored>(at) = stored<F>(__int_as_float(bits));
            else shared<u16>(at) = __byte_perm(bits, 0, 0x20) ^ F::ZEROS;
        };
#pragma unroll
        for (int y = 0; y < SIZE - 1; ++y, from += input.pitch) along(tap, [&](int n, u32 bits) { rows[y][n] = bits; });
#pragma unroll 1
        for (int top = 0; top < tile.height; top += ROWS, to += ROWS * result.pitch) {
#pragma unroll
            for (int y = 0; y < ROWS; ++y, from += input.pitch)
                along(tap, [&](int n, u32 bits) { rows[SIZE - 1 + y][n] = bits; });
            down([&](int n, int y) { return (int)rows[y][n]; }, put);
#pragma unroll
            for (int y = 0; y < SIZE - 1; ++y) {
#pragma unroll
                for (int n = 0; n < RESULTS; ++n) rows[y][n] = rows[y + ROWS][n];
            }
        }
    }
    __syncthreads();
}
