// Filtered resize (bicubic, Lanczos, antialiased) in floats, for what resize_tensor_core.cuh does not take.
// It sums down from global memory into shared memory, then across. Four output rows go together, as
// one float4, so each input is loaded and unpacked once for all four.

// The bits of a level, read as a float, are that level times 2^-149, and subnormals multiply at full speed. So levels
// need no conversion: the weights down carry 2^120, those across 2^29, and every rounding stays the same.
template <class F> constexpr bool AS_SUBNORMALS = F::IS_INTEGER && F::DEPTH != I16;
template <class F> constexpr float SCALE_DOWN = AS_SUBNORMALS<F> ? 0x1p120f : 1.0f;
template <class F> constexpr float SCALE_ACROSS = AS_SUBNORMALS<F> ? 0x1p29f : 1.0f;

// Fills the tables. Each group of outputs gets a window that lies inside the input, and each output a weight for
// every place in it. Taps beyond an edge are added to the edge's, so that the loops over a window need no clamp.
template <class Weight>
DEVICE void fill_windows(const TapArguments& arguments, float scale_across, float scale_down, Weight weight) {
    fill_taps(arguments, [&](const Axis& axis, int output) {
        const int window = axis.taps.window, group = output / axis.group, member = output % axis.group;
        const i64 lowest = min(axis.first_tap(output - member), axis.first_tap(output - member + axis.group - 1));
        const int start = min(axis.clamped(lowest), axis.limit + 1 - window);
        if (member == 0) ((int*)(arguments.tables + axis.taps.starts))[group] = start;

        // The weights that are read together lie side by side: a group's down, and a warp's across.
        const i64 stride = axis.is_down ? axis.group : 32;
        float* weights = (float*)(arguments.tables + axis.taps.weights) + output / stride * stride * window;
        weights += output % stride;

        const i64 first = axis.first_tap(output), end = first + axis.count;
        const double scale = (axis.is_down ? scale_down : scale_across) / axis.total(weight, output);
        i64 tap = first;
#pragma unroll 1
        for (int place = 0; place < window; ++place) {
            double sum = 0;
#pragma unroll 1
            for (; tap < end && axis.clamped(tap) <= start + place; ++tap) sum += axis.weigh(weight, output, tap);
            weights[place * stride] = sum * scale;
        }
    });
}

template <class F, class Value> DEVICE float operand(Value value) {
    if constexpr (AS_SUBNORMALS<F>) return __int_as_float(value.value);
    else return as_float(value);
}

// A NaN must not spread to an output whose window holds it but gives it no weight.
template <class F> DEVICE void add_tap(float& sum, float value, float weight) {
    if (F::IS_INTEGER || weight != 0) sum = __fmaf_rn(value, weight, sum);
}

// A thread's sums down a strip of columns. Each row takes one aligned load where the pitch allows it, else two.
template <class F> struct ColumnSums {
    using Chunk = Either<F::IS_BYTE, uint2, uint4>;
    static constexpr int BYTES = sizeof(Chunk), COUNT = BYTES / F::SIZE;
    using Row = Values<F, COUNT>;

    float4 sums[COUNT] = {};

    // Adds `count` rows, from `offset` on, of an input of `extent` bytes. Nothing outside it is read.
    DEVICE void add_rows(u64 origin, int extent, int offset, u32 pitch, const float4* weights, int count) {
        const auto is_near_an_end = [&](int at) { return at < BYTES || at > extent - 2 * BYTES; };
        // Always from the top down: a sum's bits must not depend on where its strip lies.
#pragma unroll 1
        for (int done; count > 0; count -= done, offset += done * pitch, weights += done) {
            if (is_near_an_end(offset)) {
                Row values = {};
#pragma unroll
                for (int i = 0; i < COUNT; ++i) {
                    const u32 at = offset + i * F::SIZE;
                    if (at < (u32)extent) values.insert(i, load<typename F::Bits>(origin + at));
                }
                add(values, __ldg(weights));
                done = 1;
                continue;
            }
#pragma unroll 1
            for (done = count; is_near_an_end(offset + (done - 1) * pitch);) --done;
            const u64 address = origin + (u32)offset;
            if ((address | pitch) & (BYTES - 1)) add_each<false>(address, pitch, weights, done);
            else add_each<true>(address, pitch, weights, done);
        }
    }

private:
    // Loads run some rows ahead of the sums.
    template <bool ALIGNED> DEVICE void add_each(u64 address, u32 pitch, const float4* weights, int count) {
        constexpr int AHEAD = ALIGNED || F::IS_BYTE ? 4 : 2;
        Chunk low[AHEAD] = {}, high[AHEAD] = {};
        u32 skip = address;
        const auto request = [&](int slot, bool exists) {
            const u64 from = ALIGNED ? address : address & ~(u64)(BYTES - 1);
            if (exists) low[slot] = load<Chunk>(from);
            if (exists && !ALIGNED) high[slot] = load<Chunk>(from + BYTES);
            address += pitch;
        };
#pragma unroll
        for (int slot = 0; slot < AHEAD; ++slot) request(slot, slot < count);
#pragma unroll 1
        for (; count > 0; count -= AHEAD, weights += AHEAD) {
#pragma unroll
            for (int slot = 0; slot < AHEAD; ++slot, skip += pitch) {
                if (slot >= count) return;
                const Chunk chunk = ALIGNED ? low[slot] : shifted_bytes<F::SIZE>(low[slot], high[slot], skip);
                if constexpr (BYTES == 8) add(Row{{chunk.x, chunk.y}}, __ldg(weights + slot));
                else add(Row{{chunk.x, chunk.y, chunk.z, chunk.w}}, __ldg(weights + slot));
                request(slot, slot + AHEAD < count);
            }
        }
    }

    DEVICE void add(const Row& values, float4 weights) {
#pragma unroll
        for (int i = 0; i < COUNT; ++i) {
            const float value = operand<F>(values[i]);
            add_tap<F>(sums[i].x, value, weights.x), add_tap<F>(sums[i].y, value, weights.y);
            add_tap<F>(sums[i].z, value, weights.z), add_tap<F>(sums[i].w, value, weights.w);
        }
    }
};

// Padding after every eight entries avoids bank conflicts, both in the writes of strips and in reads at a regular step.
DEVICE int spread(u32 index) { return 16 * (index + index / 8); }

// A line is four rows of one plane. The scratch area holds some lines, each of some pixels of the input.
struct Part {
    int first_line, lines, left, pixels;
    int lead;  // values that come before `left`, so that strips start at an aligned address
};

template <class In, class Out> struct FloatResizer {
    static constexpr int STRIP = ColumnSums<In>::COUNT, INTERLEAVE = In::INTERLEAVE, PLANES = In::PLANES;

    // The piece is read once, ahead of the rounds: the rows that stream through L1 would push it out.
    DEVICE FloatResizer(const Tile& tile, Area result)
        : tile(tile), result(result), scratch(tile.piece->areas[SCRATCH]), across(tile.piece->taps[0]),
          down(tile.piece->taps[1]), origin(tile.origin(0)), extent(tile.piece->views[0].extent),
          pitch(tile.piece->views[0].pitch), plane(tile.piece->views[0].plane) {}

    DEVICE void run() const {
        const int* starts = tile.table<int>(across.starts) + tile.left;
        const int first = __ldg(starts), last = __ldg(starts + tile.width - 1);
        const int begin = min(first, last), end = max(first, last) + across.window;
        const int lines = groups_of(4, tile.height) * PLANES;
        const int most_lines = tile.piece->lines, most_pixels = tile.piece->capacity;
        Part part;
#pragma unroll 1
        for (part.first_line = 0; part.first_line < lines; part.first_line += part.lines) {
            part.lines = min(most_lines, lines - part.first_line);
#pragma unroll 1
            for (part.left = begin; part.left < end; part.left += part.pixels) {
                part.pixels = min(most_pixels, end - part.left);
                part.lead = (origin + part.left * In::PIXEL) % ColumnSums<In>::BYTES / In::SIZE;
                sum_down(part);
                __syncthreads();
                const bool is_first = part.left == begin, is_last = part.left + part.pixels == end;
                // Whole pixels share their weights, but few of them would leave most warps idle.
                if (INTERLEAVE == 1 || 2 * tile.width * part.lines < THREADS) sum_across<1>(part, is_first, is_last);
                else sum_across<INTERLEAVE>(part, is_first, is_last);
                __syncthreads();
            }
        }
    }

private:
    const Tile& tile;
    const Area result, scratch;
    const Taps across, down;
    const u64 origin;
    const u32 extent, pitch, plane;

    DEVICE void sum_down(Part part) const {
        const int start = part.left * In::PIXEL - part.lead * In::SIZE;
#pragma unroll 1
        for (Loop2D item(groups_of(STRIP, part.lead + part.pixels * INTERLEAVE), part.lines); item.next();) {
            const u32 line = part.first_line + item.row, group = (u32)tile.top / 4 + line / PLANES;
            const u32 top = __ldg(tile.table<int>(down.starts) + group);
            const int offset = start + line % PLANES * plane + top * pitch + item.column * ColumnSums<In>::BYTES;
            const float4* weights = in_register(tile.table<float4>(down.weights) + (u64)group * (u32)down.window);
            ColumnSums<In> strip;
            strip.add_rows(origin, extent, offset, pitch, weights, down.window);
            const int to = scratch.start + item.row * scratch.pitch + spread(item.column * STRIP);
#pragma unroll
            for (int i = 0; i < STRIP; ++i) shared<float4>(to + 16 * i) = strip.sums[i];
        }
    }

    // A thread takes N values of one pixel. Where the taps span several parts, its sums wait behind the only line.
    template <int N> DEVICE void sum_across(Part part, bool is_first, bool is_last) const {
#pragma unroll 1
        for (Loop2D item(tile.width * (INTERLEAVE / N), part.lines); item.next();) {
            const u32 value = item.column * N, x = tile.left + value / INTERLEAVE, line = part.first_line + item.row;
            const int start = __ldg(tile.table<int>(across.starts) + x) - part.left, first = max(-start, 0);
            const int count = min(across.window, part.pixels - start) - first;
            const u64 place = ((u64)(x / 32) * (u32)across.window + first) * 32 + x % 32;
            const float* weights = in_register(tile.table<float>(across.weights) + place);
            const int from = scratch.start + item.row * scratch.pitch, waiting = from + scratch.pitch + 16 * value;
            int index = part.lead + (start + first) * INTERLEAVE + value % INTERLEAVE;
            float4 sums[N] = {};
#pragma unroll
            for (int i = 0; i < N; ++i)
                if (!is_first) sums[i] = shared<float4>(waiting + 16 * i);
#pragma unroll N > 1 ? 4 : 8
            for (int tap = 0; tap < count; ++tap, weights += 32, index += INTERLEAVE) {
                const float weight = __ldg(weights);
#pragma unroll
                for (int i = 0; i < N; ++i) {
                    const float4 rows = shared<float4>(from + spread(index + i));
                    float4& sum = sums[i];
                    add_tap<In>(sum.x, rows.x, weight), add_tap<In>(sum.y, rows.y, weight);
                    add_tap<In>(sum.z, rows.z, weight), add_tap<In>(sum.w, rows.w, weight);
                }
            }
            const int to = result.start + line % PLANES * result.plane + line / PLANES * 4 * result.pitch;
#pragma unroll
            for (int i = 0; i < N; ++i) {
                const float4 sum = sums[i];
                if (!is_last) shared<float4>(waiting + 16 * i) = sum;
                write_strided<Out, 4>(to + (value + i) * Out::SIZE, result.pitch,
                                    {stored<Out>(sum.x), stored<Out>(sum.y), stored<Out>(sum.z), stored<Out>(sum.w)});
            }
        }
    }
};
