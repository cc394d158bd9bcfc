// Filtered resize of bytes on tensor cores, as two products of byte matrices: down from global memory into shared
// memory, then across. A weight has 14 bits after the point and a sum down has 6, and each is split into two bytes.
// Sums of integers are exact, so no result depends on a tile or a layout.

constexpr int MMA_GROUP = 8;  // outputs in a group, which share a window
constexpr int MMA_INPUTS = 16;  // inputs of a window that one product takes
constexpr int UNIT = 1 << 14;
constexpr int LIFT = 256 << 6;  // keeps a sum down from being negative

// For each product of a group, a table has a pair of words for each lane: the high bytes of four weights, and the low.
// Across, a window is a run of pixels. Down, it is a list of rows, so that those between the taps are never read.
template <class Weight> DEVICE void fill_matrices(const TapArguments& arguments, Weight weight) {
    fill_taps(arguments, [&](const Axis& axis, int output) {
        const int window = axis.taps.window, group = output / MMA_GROUP, member = output % MMA_GROUP;
        const i64 one_end = axis.first_tap(output - member);
        const i64 other_end = axis.first_tap(output - member + MMA_GROUP - 1);
        const int start = axis.clamped(min(one_end, other_end)) & (axis.is_down ? ~0 : ~3);
        const int last = axis.clamped(max(one_end, other_end) + axis.count - 1);
        const bool apart = axis.is_down && MMA_GROUP * axis.count <= window;  // each output has places of its own
        const i64 first = axis.first_tap(output), end = first + axis.count;
        const auto place_of = [&](i64 tap) {
            return apart ? (tap - first) * MMA_GROUP + member : axis.clamped(tap) - start;
        };

        int* starts = (int*)(arguments.tables + axis.taps.starts);
        if (axis.is_down) {
#pragma unroll 1
            for (int place = member; place < window; place += MMA_GROUP)
                starts[(i64)group * window + place] =
                    apart ? axis.clamped(min(first + place / MMA_GROUP, end - 1)) : min(start + place, last);
        } else if (member == 0) {
            starts[group] = start;
        }

        // It is the running total that is rounded, so the weights add up to exactly one.
        u8* bytes = (u8*)(arguments.tables + axis.taps.weights) + (i64)group * window * 2 * MMA_GROUP + 32 * member;
        // Four places have their high bytes side by side, then their low ones.
        const auto four_at = [&](int place) {
            return (int2*)(bytes + place / MMA_INPUTS * 256 + place % MMA_INPUTS / 4 * 8);
        };
#pragma unroll 1
        for (int place = 0; place < window; place += 4) *four_at(place) = {0, 0};
        const double scale = UNIT / axis.total(weight, output);
        double sum = 0;
        u32 high = 0, low = 0;
        int given = 0, next = place_of(first);
#pragma unroll 1
        for (i64 tap = first; next < window; ++tap) {
            const int place = next;
            next = tap + 1 < end ? place_of(tap + 1) : window;
            sum += axis.weigh(weight, output, tap);
            if (next == place) continue;
            const int share = (int)floor(sum * scale + 0.5) - given;
            given += share;
            high |= (u32)(u8)((share + 128) >> 8) << place % 4 * 8, low |= (u32)(u8)share << place % 4 * 8;
            if (next / 4 != place / 4) *four_at(place) = {(int)high, (int)low}, high = low = 0;
        }
    });
}

// A line is eight rows of one plane. The scratch area holds the high bytes of each line's sums down, then the low.
template <class In, class Out> struct TensorCoreResizer {
    static_assert(In::IS_BYTE && Out::IS_BYTE && (In::CHANNELS == 1 || In::CHANNELS == 3 || In::INTERLEAVE == 4));

    DEVICE TensorCoreResizer(const Tile& tile, Area result)
        : tile(tile), result(result), scratch(tile.piece->areas[SCRATCH]), across(tile.piece->taps[0]),
          down(tile.piece->taps[1]), origin(tile.origin(0)), extent(tile.piece->views[0].extent),
          pitch(tile.piece->views[0].pitch), plane(tile.piece->views[0].plane),
          lines(groups_of(MMA_GROUP, tile.height) * In::PLANES) {}

    DEVICE void run() const {
        const int* starts = tile.table<int>(across.starts) + (u32)tile.left / MMA_GROUP;
        const int groups = groups_of(MMA_GROUP, tile.width), first = __ldg(starts), last = __ldg(starts + groups - 1);
        const int begin = min(first, last) * In::PIXEL & ~31;
        const int end = min(max(first, last) + across.window, (int)tile.piece->views[0].width) * In::PIXEL;
        // The warps take equal runs of strips, so that each meets few lines.
        const int strips = groups_of(STRIP, end - begin), share = groups_of(WARPS, strips * lines);
#pragma unroll 1
        for (int line = 0, from = threadIdx.x / 32 * share; line < lines && from + share > 0; ++line, from -= strips)
            if (from < strips) sum_down(line, begin, max(from, 0) * STRIP, min(from + share, strips) * STRIP);
        __syncthreads();
#pragma unroll 1
        for (int group = threadIdx.x / 32; group < groups; group += WARPS) {
            const int column = __ldg(starts + group) * In::PIXEL - begin;
            if (across.window == MMA_INPUTS) sum_across<1>(group, column);
            else if (across.window == 2 * MMA_INPUTS) sum_across<2>(group, column);
            else sum_across<ANY>(group, column);
        }
        __syncthreads();
    }

private:
    static constexpr int WARPS = THREADS / 32;
    static constexpr int WAYS = In::INTERLEAVE == 4 ? 4 : 3;
    static constexpr int STRIP = 64;                      // bytes of a row, of which a lane takes 8
    static constexpr int BUNDLE = WAYS / In::INTERLEAVE;  // lines that share the weights across, as channels do
    static constexpr int ANY = 0;                         // in place of a count of products that is compiled in
    enum Reading { ALIGNED, SHIFTED, CAREFUL };

    const Tile& tile;
    const Area result, scratch;
    const Taps across, down;
    const u64 origin;
    const u32 extent, pitch, plane;
    const int lines;
    const u32 eighth = threadIdx.x % 32 / 4, quarter = threadIdx.x % 4;  // a lane's place in `add_product`

    // A lane's part in a run of strips.
    struct Run {
        const uint4* rows;
        const uint2* weights;
        u32 offset;  // in the input's first row
        int to, end;  // in the scratch area
    };

    DEVICE void sum_down(u32 line, int begin, int from, int to) const {
        const u64 place = (u64)((u32)tile.top / MMA_GROUP + line / In::PLANES) * (u32)down.window;
        const u32 *rows = tile.table<u32>(down.starts) + place, offset = line % In::PLANES * plane + begin;
        const int sums = scratch.start + (line * 2 * MMA_GROUP + eighth) * scratch.pitch + 16 * quarter;
        const Run run = {(const uint4*)rows + quarter, tile.table<uint2>(down.weights) + 2 * place + threadIdx.x % 32,
                         offset + from + 8 * eighth, sums + from, sums + to};
        // Whichever way the rows go, the first and the last member of a group have its ends.
        const u32 top = min(__ldg(rows), __ldg(rows + MMA_GROUP - 1));
        const u32 bottom = max(__ldg(rows + down.window - MMA_GROUP), __ldg(rows + down.window - 1));
        // Registers hold the loads of one strip only, so the later strips are prefetched meanwhile.
#pragma unroll 1
        for (int at = threadIdx.x % 32; at < down.window; at += 32) {
            const u32 row = __ldg(rows + at) * pitch + offset;
#pragma unroll 1
            for (int x = from + STRIP; x < to && row + x < extent; x += 128) prefetch(origin + (row + x));
        }
        const bool is_aligned = !(((u32)origin | pitch | (In::PLANES > 1 ? plane : 0)) & 7);
        const int products = down.window / MMA_INPUTS;
        if (top * pitch + offset + from < (-origin & 7) || bottom * pitch + offset + to + 8 > extent) {
            sum_strips<ANY, CAREFUL>(run);
        } else if (is_aligned) {
            if (products == 1) sum_strips<1, ALIGNED>(run);
            else if (products == 2) sum_strips<2, ALIGNED>(run);
            else if (products == 3 && In::INTERLEAVE == 3) sum_strips<3, ALIGNED>(run);  // other layouts would spill
            else sum_strips<ANY, ALIGNED>(run);
        } else {
            if (products == 1) sum_strips<1, SHIFTED>(run);
            else if (products == 2) sum_strips<2, SHIFTED>(run);
            else sum_strips<ANY, SHIFTED>(run);
        }
    }

    // Each product sums every eighth column of a strip. With N of them, rows and weights stay in registers.
    template <int N, Reading READING> DEVICE void sum_strips(Run run) const {
        Products<N ? N : 1, READING> fixed(*this, run, 0);
#pragma unroll 1
        for (; run.to < run.end; run.to += STRIP, run.offset += STRIP) {
            int sums[8][4] = {};
            if constexpr (N != ANY) {
                fixed.read(run.offset).add_to(sums);
            } else {
                int done = 0;
#pragma unroll 1
                for (; READING != CAREFUL && (done + 2) * MMA_INPUTS <= down.window; done += 2)
                    Products<2, READING>(*this, run, done).read(run.offset).add_to(sums);
#pragma unroll 1
                for (; done * MMA_INPUTS < down.window; ++done)
                    Products<1, READING>(*this, run, done).read(run.offset).add_to(sums);
            }
            // The lane now has 16 columns of one row. Bytes 1 and 2 of each sum are kept.
            u32 high[4], low[4];
#pragma unroll
            for (int w = 0; w < 4; ++w) {
                u32 sum[4];
#pragma unroll
                for (int i = 0; i < 4; ++i) {
                    const int* parts = sums[w % 2 * 4 + i] + w / 2;
                    sum[i] = parts[0] * 256 + parts[2] + (LIFT * 256 + 128);
                }
                const u32 near = __byte_perm(sum[0], sum[1], 0x6251), far = __byte_perm(sum[2], sum[3], 0x6251);
                low[w] = __byte_perm(near, far, 0x5410), high[w] = __byte_perm(near, far, 0x7632);
            }
            write_words(run.to, high), write_words(run.to + MMA_GROUP * scratch.pitch, low);
        }
    }

    // A lane's four rows in each of N products, whose loads overlap.
    template <int N, Reading READING> struct Products {
        const TensorCoreResizer& input;
        u32 rows[4 * N];
        uint2 weights[N], values[4 * N];

        DEVICE Products(const TensorCoreResizer& input, const Run& run, int first) : input(input) {
#pragma unroll
            for (int n = 0; n < N; ++n) {
                const uint4 four = __ldg(run.rows + 4 * (first + n));
                const u32 each[] = {four.x, four.y, four.z, four.w};
#pragma unroll
                for (int i = 0; i < 4; ++i) rows[4 * n + i] = each[i] * input.pitch;
                weights[n] = __ldg(run.weights + 32 * (first + n));
            }
        }

        DEVICE Products& read(u32 offset) {
            const u64 column = in_register(input.origin + offset);
#pragma unroll
            for (int i = 0; i < 4 * N; ++i) {
                const u64 address = column + rows[i], from = address & ~7ull;
                if (READING == ALIGNED) values[i] = load<uint2>(address);
                else if (READING == SHIFTED || (from >= input.origin && from + 16 <= input.origin + input.extent))
                    values[i] = shifted_bytes<1>(load<uint2>(from), load<uint2>(from + 8), address);
                else values[i] = byte_by_byte(address);
            }
            return *this;
        }

        DEVICE uint2 byte_by_byte(u64 address) const {
            u64 bytes = 0;
#pragma unroll 1
            for (u64 at = min(address + 8, input.origin + input.extent); at > address; --at)
                bytes = bytes << 8 | load<u8>(at - 1);
            return {(u32)bytes, (u32)(bytes >> 32)};
        }

        DEVICE void add_to(int (&sums)[8][4]) const {
#pragma unroll
            for (int column = 0; column < 8; ++column) {
#pragma unroll
                for (int n = 0; n < N; ++n) {
                    const uint2* four = values + 4 * n;
                    const auto word = [&](int row) { return column < 4 ? four[row].x : four[row].y; };
                    const u32 pairs = column & 2 ? 0x7362 : 0x5140;
                    const u32 upper = __byte_perm(word(0), word(1), pairs);
                    const u32 lower = __byte_perm(word(2), word(3), pairs);
                    const u32 bytes = __byte_perm(upper, lower, column & 1 ? 0x7632 : 0x5410);
                    add_product(sums[column], weights[n], bytes ^ In::ZEROS);
                }
            }
        }
    };

    // A warp takes a group of pixels, WAYS channels or lines at a time. Its window starts at byte `column`.
    template <int N> DEVICE void sum_across(u32 group, int column) const {
        const u64 place = (u64)((u32)tile.left / MMA_GROUP + group) * (u32)across.window;
        const uint2* weights = tile.table<uint2>(across.weights) + 2 * place + threadIdx.x % 32;
        uint2 fixed[N ? N : 1];
#pragma unroll
        for (int n = 0; n < N; ++n) fixed[n] = __ldg(weights + 32 * n);
        int from = scratch.start + eighth * scratch.pitch + column + quarter * 4 * In::PIXEL;
        int to = result.start + 2 * quarter * result.pitch + (group * MMA_GROUP + eighth) * Out::PIXEL;
        const int next = BUNDLE == 1 ? 1 : In::PLANES > 1 ? result.plane : MMA_GROUP * result.pitch;
#pragma unroll 1
        for (int line = 0; line < lines; line += BUNDLE) {
            int sums[WAYS][2][4] = {};
#pragma unroll N ? N : 2
            for (int n = 0; n < (N ? N : across.window / MMA_INPUTS); ++n)
                add_columns(sums, N ? fixed[n] : __ldg(weights + 32 * n), from + n * MMA_INPUTS * In::PIXEL);
#pragma unroll
            for (int i = 0; i < WAYS; ++i) {
                int levels[2];
#pragma unroll
                for (int row = 0; row < 2; ++row) {
                    const int *high = sums[i][0] + row, *low = sums[i][1] + row;
                    const int sum = (high[0] * 256 + high[2] + low[0]) * 256 + low[2];
                    levels[row] = __float2int_rn(__fmaf_rn(sum, 1.0f / 64 / UNIT, -LIFT / 64));
                }
                if (In::CHANNELS > 1 || line + i < lines) write_strided<Out>(to + i * next, result.pitch, levels);
            }
            from += BUNDLE * 2 * MMA_GROUP * scratch.pitch, to += WAYS / In::CHANNELS * MMA_GROUP * result.pitch;
        }
    }

    DEVICE void add_columns(int (&sums)[WAYS][2][4], uint2 weights, int from) const {
        constexpr u32 FIRST_PICKS[] = {0x0630, 0x0741, 0x0052}, LAST_PICKS[] = {0x5210, 0x6210, 0x7410};
        const int next = BUNDLE == 1 ? 4 : 2 * MMA_GROUP * scratch.pitch;
#pragma unroll
        for (int half = 0; half < 2; ++half, from += MMA_GROUP * scratch.pitch) {
            if constexpr (WAYS == 4) {
                const uint4 four = shared<uint4>(from);
#pragma unroll
                for (int i = 0; i < 4; ++i) {
                    const u32 pairs = i & 2 ? 0x7362 : 0x5140;
                    const u32 left = __byte_perm(four.x, four.y, pairs), right = __byte_perm(four.z, four.w, pairs);
                    add_product(sums[i][half], weights, __byte_perm(left, right, i & 1 ? 0x7632 : 0x5410));
                }
            } else {
                const u32 word[] = {shared<u32>(from), shared<u32>(from + next), shared<u32>(from + 2 * next)};
#pragma unroll
                for (int i = 0; i < 3; ++i) {
                    const u32 first = __byte_perm(word[0], word[1], FIRST_PICKS[i]);
                    const u32 channel = __byte_perm(first, word[2], LAST_PICKS[i]);
                    add_product(sums[i][half], weights, BUNDLE == 1 ? channel : word[i]);
                }
            }
        }
    }
};
