// The input of a window filter.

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
