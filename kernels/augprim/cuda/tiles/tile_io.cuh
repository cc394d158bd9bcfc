// A block's tile of the output, and the copies between global and shared memory that every schedule uses.
// The structs down to `Arguments` are filled in by launch_tables.py.

constexpr int TARGET = INPUTS, STAGED = INPUTS + 1, SCRATCH = INPUTS + 2;  // areas; the first is a view too

struct alignas(16) View {
    i64 offset, extent;  // `extent` bytes from `offset` on may be read
    i64 pitch, plane, width;
    int height, left, top, front;
};

// A rectangle in shared memory, in bytes.
struct alignas(16) Area {
    int start, pitch, plane;
};

// Where the taps of a resampling lie in the tables.
struct alignas(16) Taps {
    i64 starts, weights;
    int window, outputs;
};

struct alignas(16) Piece {
    u32 first_block, end_block, tiles_across;
    int sample, tile_width, tile_height, lines, capacity;
    View views[INPUTS + 1];
    Area areas[INPUTS + 3];
    Taps taps[2];
};

struct Arguments {
    u64 tables, hints;  // without hints, every piece has `hint_step` blocks; else that is the shift of a block's number
    u32 hint_step, count;
    u64 spilled_params;  // where the parameters are if `packed_params` cannot hold them, else 0
    u64 bases[INPUTS + 1];
    u32 packed_params[INLINE_PARAMS];
};

// Shares the cells of a 2D range among the block's threads, or its warps. Cells times columns stay under 2^29.
struct Loop2D {
    int column, row;

    DEVICE Loop2D(int columns, int rows, int first = threadIdx.x, int step = THREADS)
        : columns(columns), cells(columns * rows), cell(first), step(step),
          inverse(2147483648.0f * reciprocal(columns)) {}

    DEVICE bool next() {
        if (cell >= cells) return false;
        row = __umulhi(2 * cell + 1, inverse);
        column = cell - row * columns;
        cell += step;
        return true;
    }

private:
    int columns, cells, cell, step;
    u32 inverse;
};

struct Tile {
    const Arguments& arguments;
    const Piece* piece;
    i64 left;
    int top, width, height;

    DEVICE explicit Tile(const Arguments& arguments) : arguments(arguments) {
        const u32 block = blockIdx.x;
        piece = (const Piece*)arguments.tables;
        if (arguments.hints) {
            piece += __ldg((const u32*)arguments.hints + (block >> arguments.hint_step));
            while (block >= piece->end_block) ++piece;
        } else {
            piece += block / arguments.hint_step;
        }
        const u32 index = block - piece->first_block, row = index / piece->tiles_across;
        left = (i64)(index - row * piece->tiles_across) * piece->tile_width;
        top = row * piece->tile_height;
        width = min((i64)piece->tile_width, piece->views[TARGET].width - left);
        height = min(piece->tile_height, piece->views[TARGET].height - top);
    }

    DEVICE void mirror(bool across, bool down) {
        if (across) left = piece->views[TARGET].width - width - left;
        if (down) top = piece->views[TARGET].height - height - top;
    }

    DEVICE int parameter(int slot) const {
        const u32 index = slot * arguments.count + min((u32)piece->sample, arguments.count - 1);
        return arguments.spilled_params ? __ldg((const u32*)arguments.spilled_params + index)
                                        : arguments.packed_params[index];
    }

    DEVICE u64 origin(int view) const { return arguments.bases[view] + piece->views[view].offset; }
    template <class T> DEVICE const T* table(i64 offset) const { return (const T*)(arguments.tables + offset); }
};

// Gives each row of `bytes` to a team of threads, so that a row's arithmetic serves several chunks of each thread.
struct Team {
    int member, size, first, count;

    DEVICE Team(int rows, int bytes) {
        const int least = bytes > 768 ? 5 : bytes > 256 ? 4 : 3;
        const int shift = max(__clz(rows) - __clz(THREADS), least);
        size = 1 << shift, count = THREADS >> shift;
        member = threadIdx.x & (size - 1), first = threadIdx.x >> shift;
    }
};

// Starts to copy a rectangle that lies inside an input to (x, y) of its area, which it returns. The area's strides are
// congruent to the view's modulo 16, so whole aligned chunks land aligned, however the rows lie.
template <class F>
DEVICE Area fetch(const Tile& tile, int input, i64 left, int top, int width, int height, int x, int y) {
    const View view = tile.piece->views[input];
    const u64 low = tile.origin(input), high = low + view.extent, corner = low + top * view.pitch + left * F::PIXEL;
    Area area = tile.piece->areas[input];
    const int inset = y * area.pitch + x * F::PIXEL, bytes = width * F::PIXEL;
    area.start += ((int)corner - inset) & 15;
    const u64 end = corner + (F::PLANES - 1) * view.plane + (u32)(height - 1) * (u64)view.pitch + bytes;
    const bool at_an_end = (corner & ~15ull) < low || ((end + 15) & ~15ull) > high;
    const Team team(height * F::PLANES, bytes);
#pragma unroll 1
    for (int line = team.first; line < height * F::PLANES; line += team.count) {
        const u32 y = (u32)line / F::PLANES, plane = (u32)line % F::PLANES;
        const u64 row = corner + plane * (u64)view.plane + y * (u64)view.pitch;
        const int to = area.start + inset + plane * area.plane + y * area.pitch;
        int head = -(int)(row & 15), tail = bytes;
        if (at_an_end) {
            // A chunk that would pass an end of the input is read value by value.
            if (row + head < low) head += 16;
            if (((row + bytes + 15) & ~15ull) > high) tail -= (row + bytes) & 15;
#pragma unroll 1
            for (int i = team.member * F::SIZE; i < 16; i += team.size * F::SIZE) {
                using Bits = typename F::Bits;
                if (i < min(head, bytes)) shared<Bits>(to + i) = load<Bits>(row + i);
                if (tail + i >= 0 && tail + i < bytes) shared<Bits>(to + tail + i) = load<Bits>(row + (tail + i));
            }
        }
        u64 from = row + (head + 16 * team.member);
#pragma unroll 1
        for (int at = to + head + 16 * team.member; at < to + tail; at += 16 * team.size, from += 16 * team.size)
            start_copy(at, from);
    }
    return area;
}

DEVICE void await_fetches() {
    finish_copies();
    __syncthreads();
}

// Writes the target's area out: whole aligned chunks first, then what is left at both ends of each row.
template <class F> DEVICE void store_tile(const Tile& tile) {
    const View view = tile.piece->views[TARGET];
    const Area area = tile.piece->areas[TARGET];
    const u64 corner = tile.origin(TARGET) + tile.top * view.pitch + tile.left * F::PIXEL;
    const int bytes = tile.width * F::PIXEL;
    const bool is_skewed = (corner | (tile.height > 1 ? view.pitch : 0) | (F::PLANES > 1 ? view.plane : 0)) & 15;
    const Team team(tile.height * F::PLANES, bytes);
#pragma unroll 1
    for (int line = team.first; line < tile.height * F::PLANES; line += team.count) {
        const u32 y = (u32)line / F::PLANES, plane = (u32)line % F::PLANES;
        const u64 row = corner + plane * (u64)view.plane + y * (u64)view.pitch;
        const int skip = -(int)row & 15, start = area.start + plane * area.plane + y * area.pitch;
        const int last = start + bytes - skip - 16, step = 16 * team.size;
        int from = start + 16 * team.member;
        u64 to = row + (skip + 16 * team.member);
        if (is_skewed) {
#pragma unroll 1
            for (; from <= last; from += step, to += step)
                store(to, shifted_bytes<F::SIZE>(shared<uint4>(from), shared<uint4>(from + 16), skip));
        } else {
#pragma unroll 1
            for (; from <= last; from += step, to += step) store(to, shared<uint4>(from));
        }
    }
    if (!is_skewed && bytes % 16 == 0) return;

    // A thread takes two values at each end, so that a row's arithmetic serves four stores.
    constexpr int ROW_THREADS = 8 / F::SIZE;
    const int place = threadIdx.x % ROW_THREADS * F::SIZE;
#pragma unroll 1
    for (int line = threadIdx.x / ROW_THREADS; line < tile.height * F::PLANES; line += THREADS / ROW_THREADS) {
        const u32 y = (u32)line / F::PLANES, plane = (u32)line % F::PLANES;
        const u64 row = corner + plane * (u64)view.plane + y * (u64)view.pitch;
        const int from = area.start + plane * area.plane + y * area.pitch;
        const int head = min(-(int)row & 15, bytes), tail = head + ((bytes - head) & ~15);
#pragma unroll
        for (int half = 0; half < 16; half += 8) {
            const int at = place + half;
            if (at < head) store(row + at, shared<typename F::Bits>(from + at));
            if (tail + at < bytes) store(row + tail + at, shared<typename F::Bits>(from + tail + at));
        }
    }
}
