// A map over boxes with strides. A thread takes RUN elements that follow each other in the box, across the ends of rows
// too, and moves them in one access wherever they are adjacent. elementwise.py fills in the structs up to `Arguments`.

struct View {
    i64 offset, bytes;
    i64 start;  // from `offset` to the box's first element: 0 unless a stride is negative
    i64 dense;  // whether the whole box lies end to end
};

struct Piece {
    i64 first_block, end_block, sample, elements;
    View views[VIEWS];
};

struct Axis {
    i64 extent, strides[VIEWS];
};

struct Arguments {
    u64 pieces, axes;
    u32 piece_count, rank, count, padding;
    u64 spilled_params;  // where the parameters are if `packed_params` cannot hold them, else 0
    u64 bases[VIEWS];
    u32 packed_params[INLINE_PARAMS];
};

// RUN values, packed as in memory. Indices must be constants once loops are unrolled, or it leaves the registers.
template <class T> struct Run {
    static constexpr int SIZE = sizeof(T), BYTES = RUN * SIZE, WORDS = BYTES / 4;
    using Bits = Unsigned<SIZE>;
    u32 word[WORDS] = {};

    DEVICE Bits bits(int k) const { return word[k * SIZE / 4] >> k * SIZE % 4 * 8; }
    DEVICE auto operator[](int k) const { return number(bits(k), T()); }
    // The bits of value `k` must be zero so far.
    DEVICE void insert(int k, Bits bits) { word[k * SIZE / 4] |= (u32)bits << k * SIZE % 4 * 8; }
    template <class V> DEVICE void set(int k, V value) { insert(k, bits_of(value, T())); }

    // Drops the first value and adds a last one, which a rolled loop can do.
    DEVICE void push(Bits bits) {
#pragma unroll
        for (int w = 0; w < WORDS; ++w) {
            const u32 next = w + 1 < WORDS ? word[(w + 1) % WORDS] : bits;
            word[w] = SIZE == 4 ? next : __funnelshift_r(word[w], next, 8 * SIZE);
        }
    }

    DEVICE void fetch_aligned(u64 address) {
        if constexpr (WORDS == 4) {
            assign(load<uint4>(address));
        } else if constexpr (WORDS == 2) {
            const uint2 all = load<uint2>(address);
            word[0] = all.x, word[1] = all.y;
        } else {
            word[0] = load<u32>(address);
        }
    }

    // Reads only inside `low..high`.
    DEVICE void fetch(u64 address, u64 low, u64 high) {
        if (address % BYTES == 0) return fetch_aligned(address);
        if constexpr (WORDS == 4) {
            const u64 chunk = address & ~15ull;
            if (chunk >= low && chunk + 32 <= high)
                return assign(shifted_bytes<SIZE>(load<uint4>(chunk), load<uint4>(chunk + 16), address & 15));
        }
#pragma unroll
        for (int k = 0; k < RUN; ++k) insert(k, load<Bits>(address + k * SIZE));
    }

    DEVICE void put_aligned(u64 address) const {
        static_assert(WORDS == 4, "a run of the output fills 16 bytes");
        store(address, uint4{word[0], word[1], word[2], word[3]});
    }

private:
    DEVICE void assign(uint4 all) { word[0] = all.x, word[1] = all.y, word[2] = all.z, word[3] = all.w; }
    template <class Integer> static DEVICE Integer number(Bits bits, Integer) { return bits; }
    static DEVICE float number(Bits bits, Half) { return from_half(bits); }
    static DEVICE float number(Bits bits, float) { return __int_as_float(bits); }
    template <class Integer> static DEVICE Bits bits_of(int value, Integer) { return value; }
    static DEVICE Bits bits_of(float value, Half) { return to_half(value); }
    static DEVICE Bits bits_of(float value, float) { return __float_as_int(value); }
};

// Where one view has an element of the box, and those that follow it.
template <int VIEW, int SIZE> struct Cursor {
    u64 address;
    i64 step;

    DEVICE Cursor(u64 origin, bool dense, const Axis* axes, i64 index) : origin(origin), axes(axes) {
        if (dense) address = origin + index * SIZE, step = SIZE, columns_left = RUN + 1;
        else seek(index);
    }

    DEVICE bool row_holds_a_run() const { return columns_left >= RUN; }

    // `index` is that of the element to which it moves.
    DEVICE void advance(i64 index) {
        address += step;
        if (--columns_left) return;
        if (--rows_left) address += to_next_row, columns_left = width;
        else seek(index);
    }

private:
    u64 origin;
    const Axis* axes;
    i64 to_next_row;
    int width, columns_left, rows_left;  // none counts further than a run can go

    DEVICE void seek(u64 index) {
        address = origin;
        const i64 columns = __ldg(&axes[0].extent), rows = __ldg(&axes[1].extent);
        const i64 x = take(0, index), y = take(1, index);
#pragma unroll 1
        for (int axis = 2; index; ++axis) take(axis, index);
        const i64 most = RUN + 1;
        step = __ldg(&axes[0].strides[VIEW]), to_next_row = __ldg(&axes[1].strides[VIEW]) - columns * step;
        width = min(columns, most), columns_left = min(columns - x, most), rows_left = min(rows - y, most);
    }

    // Moves along one axis by its share of `index`, and returns that share.
    DEVICE i64 take(int axis, u64& index) {
        const u64 extent = __ldg(&axes[axis].extent), rest = index < extent ? 0 : index / extent;
        const i64 share = index - rest * extent;
        address += share * __ldg(&axes[axis].strides[VIEW]), index = rest;
        return share;
    }
};

// A block's part of its piece. Runs are counted from an aligned address of the target, so the first may be partial.
struct Tile {
    const Arguments& arguments;
    const Piece* piece;
    const Axis* axes;
    i64 first;     // the index of the thread's run
    int from, to;  // the part of it that is in the box

    DEVICE explicit Tile(const Arguments& arguments) : arguments(arguments) {
        const Piece* pieces = (const Piece*)arguments.pieces;
        u32 low = 0;
        for (u32 high = arguments.piece_count - 1; low < high;) {
            const u32 middle = (low + high) / 2;
            if (blockIdx.x < __ldg(&pieces[middle].end_block)) high = middle;
            else low = middle + 1;
        }
        piece = pieces + low;
        axes = (const Axis*)arguments.axes + (u64)low * arguments.rank;
        const i64 lead = origin<VIEWS - 1>() / sizeof(Output) % RUN;
        first = ((blockIdx.x - __ldg(&piece->first_block)) * ROUNDS * THREADS + threadIdx.x) * RUN - lead;
    }

    // Whether all the thread's runs are whole and aligned in this view. Then they can all be in flight at once.
    template <int VIEW, class T> DEVICE bool is_plain() const {
        const bool whole = first >= 0 && first + ((ROUNDS - 1) * THREADS + 1) * RUN <= __ldg(&piece->elements);
        return SPAN == 1 && whole && __ldg(&piece->views[VIEW].dense) && plain_address<VIEW, T>(0) % Run<T>::BYTES == 0;
    }

    template <int VIEW, class T> DEVICE u64 plain_address(int round) const {
        return origin<VIEW>() + (first + round * THREADS * RUN) * (i64)sizeof(T);
    }

    // Goes on to that round's run, if there is one.
    DEVICE bool enter(int round) {
        // Read anew for each run: held in registers, the fields of these two would not leave enough for the work.
        piece = in_register(piece), axes = in_register(axes);
        if (round) first += THREADS * RUN;
        from = max(-first, 0ll), to = min(__ldg(&piece->elements) - first, (i64)RUN);
        return first < __ldg(&piece->elements);
    }

    DEVICE int parameter(int slot) const {
        const u32 index = slot * arguments.count + (arguments.count > 1 ? __ldg(&piece->sample) : 0);
        return arguments.spilled_params ? __ldg((const u32*)arguments.spilled_params + index)
                                        : arguments.packed_params[index];
    }

    template <int VIEW, class T> DEVICE Run<T> read() const {
        using Bits = typename Run<T>::Bits;
        auto at = cursor<VIEW, sizeof(T) * SPAN>();
        Run<T> run;
        if (SPAN <= PARTIALS && to - from == RUN && at.row_holds_a_run() && at.step) {
            const u64 low = origin<VIEW>(), high = low + __ldg(&piece->views[VIEW].bytes);
            if constexpr (SPAN == 1) run.fetch(at.address, low, high);
            else if constexpr (SPAN <= PARTIALS) run = sums(at.address, low, high);
        } else if (SPAN == 1 && at.row_holds_a_run() && !at.step) {
            const Bits bits = load<Bits>(at.address);
#pragma unroll
            for (int k = 0; k < RUN; ++k) run.insert(k, bits);
        } else {
            each(at, [&](bool inside, u64 address) {
                if constexpr (SPAN == 1) run.push(inside ? load<Bits>(address) : 0);
                else run.push(inside ? __float_as_int(sum(address)) : 0);
            });
        }
        return run;
    }

    template <class T> DEVICE void write(Run<T> run) const {
        auto at = cursor<VIEWS - 1, sizeof(T)>();
        if (to - from == RUN && at.row_holds_a_run() && at.address % 16 == 0) return run.put_aligned(at.address);
        each(at, [&](bool inside, u64 address) {
            if (inside) store(address, run.bits(0));
            run.push(0);
        });
    }

private:
    template <int VIEW> DEVICE u64 origin() const { return arguments.bases[VIEW] + __ldg(&piece->views[VIEW].offset); }

    template <int VIEW, int SIZE> DEVICE Cursor<VIEW, SIZE> cursor() const {
        const View& view = piece->views[VIEW];
        return Cursor<VIEW, SIZE>(origin<VIEW>() + __ldg(&view.start), __ldg(&view.dense), axes, first + from);
    }

    template <class At, class Visit> DEVICE void each(At& at, Visit visit) const {
#pragma unroll 1
        for (int k = 0; k < RUN; ++k) {
            if (from < k && k < to) at.advance(first + k);
            visit(from <= k && k < to, at.address);
        }
    }

    // Sums a run of elements that have a few values each.
    static DEVICE Run<float> sums(u64 address, u64 low, u64 high) {
        constexpr int COUNT = SPAN < PARTIALS ? SPAN : PARTIALS;
        Run<float> values[COUNT], run;
#pragma unroll
        for (int i = 0; i < COUNT; ++i) values[i].fetch(address + i * Run<float>::BYTES, low, high);
#pragma unroll
        for (int k = 0; k < RUN; ++k) {
            float total = -0.0f;
#pragma unroll
            for (int i = k * COUNT; i < (k + 1) * COUNT; ++i) total += values[i / RUN][i % RUN];
            run.set(k, total);
        }
        return run;
    }

    // Sums one element that has any number of values.
    static DEVICE float sum(u64 address) {
        float total = -0.0f;
#pragma unroll
        for (int first = 0; first < PARTIALS; ++first) {
            float partial = -0.0f;
            for (int i = first; i < SPAN; i += PARTIALS) partial += load<float>(address + 4ull * i);
            total += partial;
        }
        return total;
    }
};
