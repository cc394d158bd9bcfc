// A separable resampling: down from global memory into shared memory, then across. Four output rows go together, as
// one float4, so each input is loaded and unpacked once for all four.

// The bits of a level, read as a float, are that level times 2^-149, and subnormals multiply at full speed. So levels
// need no conversion: the weights down carry 2^120, those across 2^29, and every rounding stays the same.
template <class F> constexpr float SCALE_DOWN = F::SIZE == 1 ? 0x1p120f : 1.0f;
template <class F> constexpr float SCALE_ACROSS = F::SIZE == 1 ? 0x1p29f : 1.0f;

DEVICE float operand(Level level) { return __int_as_float(level.value); }
DEVICE float operand(Half half) { return from_half(half.bits); }
DEVICE float operand(float value) { return value; }

// What a thread takes of each row: one aligned load where the pitch allows it, else two.
template <class F> struct Strip {
    using Chunk = typename Either<F::SIZE == 1, uint2, uint4>::Type;
    static constexpr int BYTES = sizeof(Chunk), COUNT = BYTES / F::SIZE;
    using Row = Values<F, COUNT>;

    float4 sums[COUNT] = {};

    // Adds `count` rows. Nothing outside low..high is read.
    DEVICE void add_rows(u64 address, u32 pitch, const float4* weights, int count, u64 low, u64 high) {
        const bool aligned = !((address | pitch) & (BYTES - 1));
        const auto reaches_out = [&](int row) {
            const u64 from = (address + (u64)row * pitch) & ~(u64)(BYTES - 1);
            return from < low || from + (aligned ? BYTES : 2 * BYTES) > high;
        };
        int first = 0;
#pragma unroll 1
        while (first < count && (reaches_out(first) || reaches_out(count - 1))) {
            const int row = reaches_out(first) ? first++ : --count;
            Row values = {};
#pragma unroll
            for (int i = 0; i < COUNT; ++i) {
                const u64 at = address + (u64)row * pitch + i * F::SIZE;
                if (at >= low && at < high) values.insert(i, load<typename F::Bits>(at));
            }
            add(values, __ldg(weights + row));
        }
        address += (u64)first * pitch, weights = settled(weights + first), count -= first;
        if (aligned) add_each<true>(address, pitch, weights, count);
        else add_each<false>(address, pitch, weights, count);
    }

private:
    // Loads run some rows ahead of the sums.
    template <bool ALIGNED> DEVICE void add_each(u64 address, u32 pitch, const float4* weights, int count) {
        constexpr int AHEAD = ALIGNED || F::SIZE == 1 ? 4 : 2;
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
                const Chunk chunk = ALIGNED ? low[slot] : spliced<F::SIZE>(low[slot], high[slot], skip);
                if constexpr (BYTES == 8) add(Row{{chunk.x, chunk.y}}, __ldg(weights + slot));
                else add(Row{{chunk.x, chunk.y, chunk.z, chunk.w}}, __ldg(weights + slot));
                request(slot, slot + AHEAD < count);
            }
        }
    }

    DEVICE void add(const Row& values, float4 weights) {
#pragma unroll
        for (int i = 0; i < COUNT; ++i) {
            const float value = operand(values[i]);
            add(sums[i].x, value, weights.x), add(sums[i].y, value, weights.y);
            add(sums[i].z, value, weights.z), add(sums[i].w, value, weights.w);
        }
    }

    // A NaN must not spread to a row of the group that gives it no weight.
    static DEVICE void add(float& sum, float value, float weight) {
        if (F::SIZE == 1 || weight != 0) sum = __fmaf_rn(value, weight, sum);
    }
};

// One spare place after every eight keeps both the writes of strips and reads at a regular step off the same banks.
DEVICE int spread(u32 index) { return 16 * (index + index / 8); }

// A line is four rows of one plane. The scratch area holds `lines` of them, each `capacity` pixels of input wide. If
// the tile's taps span more, it has no more values in those lines than threads, which keep their sums between parts.
template <class In, class Out> DEVICE void resample(const Tile& tile, Area result) {
    constexpr int STRIP = Strip<In>::COUNT, BYTES = Strip<In>::BYTES;
    const Area scratch = tile.piece->areas[SCRATCH];
    const Taps across = tile.piece->taps[0], down = tile.piece->taps[1];
    const u32 pitch = tile.piece->views[0].pitch, plane_bytes = tile.piece->views[0].plane;
    const u64 low = tile.origin(0), high = low + tile.piece->views[0].extent;
    const int* starts = tile.table<int>(across.starts) + tile.left;
    const int first_start = __ldg(starts), last_start = __ldg(starts + tile.width - 1);
    const int begin = min(first_start, last_start), end = max(first_start, last_start) + across.window;
    const int all_lines = groups_of(4, tile.height) * In::PLANES, capacity = tile.piece->capacity;

#pragma unroll 1
    for (int first_line = 0, lines; first_line < all_lines; first_line += lines) {
        lines = min(tile.piece->lines, all_lines - first_line);
        float4 total;
#pragma unroll 1
        for (int left = begin, pixels; left < end; left += pixels) {
            pixels = min(capacity, end - left);
            const u64 corner = low + left * In::PIXEL;
            const int lead = (corner & (BYTES - 1)) / In::SIZE;
#pragma unroll 1
            for (Walk item(groups_of(STRIP, lead + pixels * In::INTERLEAVE), lines); item.next();) {
                const u32 line = first_line + item.row, group = tile.top / 4 + line / In::PLANES;
                const u32 top = __ldg(tile.table<int>(down.starts) + group);
                const u32 offset = line % In::PLANES * plane_bytes + top * pitch;
                const float4* weights = tile.table<float4>(down.weights) + (u64)group * down.window;
                Strip<In> strip;
                const u64 address = corner - lead * In::SIZE + (offset + item.column * BYTES);
                strip.add_rows(address, pitch, weights, down.window, low, high);
                const int to = scratch.start + item.row * scratch.pitch + spread(item.column * STRIP);
#pragma unroll
                for (int i = 0; i < STRIP; ++i) shared<float4>(to + 16 * i) = strip.sums[i];
            }
            __syncthreads();
#pragma unroll 1
            for (Walk item(tile.width * In::INTERLEAVE, lines); item.next();) {
                const u32 x = (u32)item.column / In::INTERLEAVE, line = first_line + item.row;
                const int start = __ldg(starts + x) - left, first = max(-start, 0);
                const int count = min(across.window, pixels - start) - first;
                const u32 output = tile.left + x;
                const u64 place = ((u64)(output / 32) * across.window + first) * 32 + output % 32;
                const float* weights = settled(tile.table<float>(across.weights) + place);
                const int from = scratch.start + item.row * scratch.pitch;
                const int index = lead + (start + first - x) * In::INTERLEAVE + item.column;
                float4 sum = {0, 0, 0, 0};
#pragma unroll 4
                for (int tap = 0; tap < count; ++tap, weights += 32) {
                    const float4 rows = shared<float4>(from + spread(index + tap * In::INTERLEAVE));
                    const float weight = __ldg(weights);
                    sum.x = __fmaf_rn(rows.x, weight, sum.x), sum.y = __fmaf_rn(rows.y, weight, sum.y);
                    sum.z = __fmaf_rn(rows.z, weight, sum.z), sum.w = __fmaf_rn(rows.w, weight, sum.w);
                }
                if (left > begin) sum = {sum.x + total.x, sum.y + total.y, sum.z + total.z, sum.w + total.w};
                total = sum;
                const int row = line % In::PLANES * result.plane + line / In::PLANES * 4 * result.pitch;
                const int to = result.start + row + item.column * Out::SIZE;
                write_apart<Out, 4>(
                    to, result.pitch, {stored<Out>(sum.x), stored<Out>(sum.y), stored<Out>(sum.z), stored<Out>(sum.w)});
            }
            __syncthreads();
        }
    }
}
