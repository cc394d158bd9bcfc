// Any function of a window's pixels (a `Neighbourhood` stage). A thread takes one pixel at a time.

// The window's values as floats: row by row, pixel by pixel, channel by channel.
template <class F, int SIZE> struct Points {
    Area window;

    DEVICE float operator[](int index) const {
        const int channel = index % F::CHANNELS, column = index / F::CHANNELS % SIZE, row = index / F::CHANNELS / SIZE;
        const int plane = window.start + channel / F::INTERLEAVE * window.plane + row * window.pitch;
        Values<F, 1> value;
        value.word[0] = shared<typename F::Bits>(plane + column * F::PIXEL + channel % F::INTERLEAVE * F::SIZE);
        return as_float(value[0]);
    }
};

// `filter(tile, x, y, 0, points, out)` sets each channel of `out`.
template <class In, class Out, int SIZE, Border BORDER, class Filter>
DEVICE void each_neighbourhood(const Tile& tile, Area result, Filter filter) {
    const Area input = fetch_with_border<In, SIZE / 2, BORDER>(tile);
#pragma unroll 1
    for (Loop2D item(tile.width, tile.height); item.next();) {
        const int from = input.start + item.row * input.pitch + item.column * In::PIXEL;
        const int to = result.start + item.row * result.pitch + item.column * Out::PIXEL;
        typename Out::Stored out[Out::CHANNELS][1];
        filter(tile, item.column, item.row, 0, Points<In, SIZE>{{from, input.pitch, input.plane}}, out);
#pragma unroll
        for (int c = 0; c < Out::CHANNELS; ++c)
            write_strided<Out, 1>(to + c / Out::INTERLEAVE * result.plane + c % Out::INTERLEAVE * Out::SIZE, 0, out[c]);
    }
    __syncthreads();
}
