// What a map reads besides its loads: tables that the block fills in shared memory, and strips of its inputs.

// A value for each level, at START in shared memory.
template <class F, int START> struct Curve {
    // `value(level)` gives what to store. A barrier must follow.
    template <class Value> static DEVICE void fill(Value value) {
#pragma unroll
        for (int first = 0; first < 256; first += THREADS) {
            const int level = first + threadIdx.x;
            const typename F::Stored entry[] = {value(level)};
            write_apart<F>(START + level * F::SIZE, 0, entry);
        }
    }

    static DEVICE auto at(int level) {
        const u32 bits = shared<typename F::Bits>(START + level * F::SIZE);
        if constexpr (F::SIZE == 1) return Level{(int)bits, __int_as_float(bits | __float_as_int(BIAS))};
        else return Values<F, 1>{bits}[0];
    }
};

// WORDS words for each column of a tile that is at most WIDTH wide, at START in shared memory.
template <int WORDS, int WIDTH, int START> struct Columns {
    template <int N> struct Words {
        u32 word[WORDS][N];
    };

    // `values(x, 0, words)` gives those of a column. A barrier must follow.
    template <class Values> static DEVICE void fill(Values values) {
#pragma unroll 1
        for (int x = threadIdx.x; x < WIDTH; x += THREADS) {
            u32 words[WORDS];
            values(x, 0, words);
#pragma unroll
            for (int w = 0; w < WORDS; ++w) shared<u32>(START + 4 * (w * WIDTH + x)) = words[w];
        }
    }

    template <int N> static DEVICE Words<N> at(int x) {
        Words<N> result;
#pragma unroll
        for (int w = 0; w < WORDS; ++w) {
            const auto run = read_aligned<Format<F32, 1, 1>, N>(START + 4 * (w * WIDTH + x));
#pragma unroll
            for (int k = 0; k < N; ++k) result.word[w][k] = run.word[k];
        }
        return result;
    }
};

// What a thread knows of the last row that it has mapped.
template <int WORDS> struct Steps {
    u32 last[WORDS] = {};
    bool is_first = true;

    DEVICE bool change_to(const int (&words)[WORDS]) {
        bool changed = is_first;
#pragma unroll
        for (int w = 0; w < WORDS; ++w) changed |= last[w] != words[w], last[w] = words[w];
        is_first = false;
        return changed;
    }
};

// WORDS words for each row of the tile, at START in shared memory.
template <int WORDS, int START> struct Rows {
    // `values(y, words)` gives those of a row. A barrier must follow.
    template <class Values> static DEVICE void fill(const Tile& tile, Values values) {
#pragma unroll 1
        for (int y = threadIdx.x; y < tile.height; y += THREADS) {
            u32 words[WORDS] = {};
            values(y, words);
            write_words(START + 4 * WORDS * y, words);
        }
    }

    static DEVICE auto at(int y) { return read_aligned<Format<F32, 1, 1>, WORDS>(START + 4 * WORDS * y); }
};

// An input that is read where it lies, through L1.
template <class F> struct Direct {
    u64 origin;
    u32 pitch, plane;
    int extent, width, height;

    DEVICE Direct(const Tile& tile, int input) {
        const View view = tile.piece->views[input];
        origin = tile.origin(input), pitch = view.pitch, plane = view.plane;
        extent = view.extent, width = view.width, height = view.height;
    }

    DEVICE u32 offset(int x, int y) const { return y * pitch + (u32)x * F::PIXEL; }
    DEVICE auto spot(int x, int y, int channel) const { return Values<F, 1>{bits(x, y, channel)}[0]; }

    DEVICE u32 bits(int x, int y, int channel) const {
        return load<typename F::Bits>(origin + (offset(x, y) + channel * (F::PLANES > 1 ? plane : F::SIZE)));
    }
};

// N pixels in row `dy` of the blocks, SIDE pixels a side, that lie next to each other from (x, y) on.
template <class F, int N, int SIDE> struct Strip : Run<F, N> {
    static constexpr int WORDS = N * F::PIXEL / 4;
    const Direct<F>& input;
    int x, y;

    DEVICE Strip(const Direct<F>& input, int x, int y, int dy) : input(input), x(x), y(min(y + dy, input.height - 1)) {}

    // Whether it lies inside its row, and its aligned words inside the input.
    DEVICE bool is_plain() const {
        const int offset = input.offset(x, y), last = input.extent - (F::PLANES - 1) * (int)input.plane - 4 * WORDS - 4;
        return (x >= 0) & (x <= input.width - N) & (offset >= 4) & (offset <= last);
    }

    DEVICE void read_words() {
#pragma unroll
        for (int plane = 0; plane < F::PLANES; ++plane) {
            const u64 address = input.origin + (input.offset(x, y) + plane * input.plane), first = address & ~3ull;
#pragma unroll
            for (int w = 0; w < WORDS; ++w) {
                u32& word = this->planes[plane].word[w];
                word = load<u32>(first + 4 * w);
                if constexpr (F::SIZE < 4) word = __funnelshift_r(word, load<u32>(first + 4 * w + 4), address * 8);
            }
        }
    }

    // A block that would cross the left or right edge stops at it.
    DEVICE void read_singly() {
#pragma unroll
        for (auto& values : this->planes) values = {};
#pragma unroll
        for (int i = 0; i < N * F::CHANNELS; ++i) {
            const int k = i / F::CHANNELS, c = i % F::CHANNELS;
            const int corner = max(min((int)((u32)x + k / SIDE * SIDE), input.width - SIDE), 0);
            const u32 bits = input.bits(min(corner + k % SIDE, input.width - 1), y, c);
            this->planes[c / F::INTERLEAVE].insert(k * F::INTERLEAVE + c % F::INTERLEAVE, bits);
        }
    }
};

// With one branch for them all, their loads overlap.
template <class... Strips> DEVICE void read_strips(Strips&... strips) {
    if ((strips.is_plain() & ...)) (strips.read_words(), ...);
    else (strips.read_singly(), ...);
}
