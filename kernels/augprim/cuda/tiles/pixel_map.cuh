// The loop of a map, from the loaded areas to the target's; then the lookup tables and row segments that it may read.

// Reverses the order of the pixels.
template <class F, int N> DEVICE Values<F, N> reversed(const Values<F, N>& values) {
    constexpr int PIXELS = N / F::INTERLEAVE;
    Values<F, N> result;
#pragma unroll
    for (int w = 0; w < result.WORDS; ++w) {
        // `from` is where byte `i` of this word comes from; `pair` selects that byte and the next.
        const auto from = [&](int i) { return (PIXELS - 1 - 2 * ((4 * w + i) / F::PIXEL)) * F::PIXEL + 4 * w + i; };
        const auto word = [&](int i) { return values.word[from(i) / 4]; };
        const auto pair = [&](int i) { return from(i) % 4 + 16 * (from(i + 1) % 4); };
        const auto half = [&](int i) { return __byte_perm(word(i), word(i + 1), pair(i) + 0x40); };
        u32& out = result.word[w];
        if constexpr (F::SIZE == 4) out = word(0);
        else if constexpr (F::PIXEL > 1 && F::PIXEL % 2) out = __byte_perm(half(0), half(2), 0x5410);
        else out = __byte_perm(word(0), word(2), pair(0) + 256 * pair(2) + 0x4400);
    }
    return result;
}

// The pixels that `load` reads for this tile.
template <class F> struct Loaded {
    const Tile& tile;
    Area area;
    bool mirror_x, mirror_y;

    template <int N> DEVICE Pixels<F, N> run(int x, int y) const {
        constexpr int VALUES = N * F::INTERLEAVE, WIDE = widest_access(N * F::PIXEL);
        const int column = mirror_x ? tile.width - N - x : x, row = mirror_y ? max(tile.height - 1 - y, 0) : y;
        const int offset = area.start + row * area.pitch + column * F::PIXEL;
        const int strides = N * F::PIXEL | area.pitch | (F::PLANES > 1 ? area.plane : 0);
        Pixels<F, N> result;
        if ((area.start | strides | (mirror_x ? tile.width * F::PIXEL : 0)) & (WIDE - 1)) {
            result = read_pixels<F, N>(offset, area.plane);
        } else {
#pragma unroll
            for (int p = 0; p < F::PLANES; ++p) result.planes[p] = read_aligned<F, VALUES>(offset + p * area.plane);
        }
        if constexpr (N > 1) {
#pragma unroll
            for (auto& values : result.planes)
                if (mirror_x) values = reversed(values);
        }
        return result;
    }
};

// `source` is where the tile's pixels lie before they are mirrored.
template <class F>
DEVICE Loaded<F> fetch_loaded(const Tile& source, int input, bool mirror_x, bool mirror_y, int shift_x, int shift_y) {
    const i64 left = source.left + shift_x;
    const int top = source.top + shift_y;
    return {source, fetch<F>(source, input, left, top, source.width, source.height, 0, 0), mirror_x, mirror_y};
}

template <class F, int N, class Map> DEVICE void map_run(Area area, int x, int y, Map map) {
    typename F::Stored out[F::PLANES][N * F::INTERLEAVE];
    map(x, y, out);
    const int offset = area.start + y * area.pitch + x * F::PIXEL;
#pragma unroll
    for (int p = 0; p < F::PLANES; ++p) write_words(offset + p * area.plane, packed<F>(out[p]).word);
}

// A thread takes N pixels of a row at a time. `map(x, y, out)` gives them.
template <class F, int N, class Map> DEVICE void map_runs(const Tile& tile, Map map) {
    const Area area = tile.piece->areas[TARGET];
#pragma unroll 1
    for (Loop2D run(groups_of(N, tile.width), tile.height); run.next();)
        map_run<F, N>(area, run.column * N, run.row, map);
    __syncthreads();
}

// The same, but a thread keeps to its columns and takes rows that follow each other. A row has at most THREADS runs.
template <class F, int N, class Map> DEVICE void map_runs_down(const Tile& tile, Map map) {
    const Area area = tile.piece->areas[TARGET];
    const u32 columns = groups_of(N, tile.width), band = threadIdx.x / columns;
    const int x = (threadIdx.x - band * columns) * N, rows = groups_of(THREADS / columns, tile.height);
    const int first = band * rows, end = min(first + rows, tile.height);
#pragma unroll 1
    for (int y = first; y < end; ++y) map_run<F, N>(area, x, y, map);
    __syncthreads();
}

// A lookup table with a value for each level, at START in shared memory.
template <class F, int START> struct Lookup {
    // `value(level)` gives what to store. A barrier must follow.
    template <class Value> static DEVICE void fill(Value value) {
#pragma unroll
        for (int first = 0; first < 256; first += THREADS) {
            const int level = first + threadIdx.x;
            const typename F::Stored entry[] = {value(level)};
            write_strided<F>(START + level * F::SIZE, 0, entry);
        }
    }

    static DEVICE auto at(int level) {
        const u32 bits = shared<typename F::Bits>(START + level * F::SIZE);
        if constexpr (F::IS_BYTE) return Level{(int)bits, __int_as_float(bits | __float_as_int(BIAS))};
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

// The keys of the last row that a thread has mapped. Its cached values hold until they change.
template <int WORDS> struct CacheKeys {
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

// An input that is read from global memory, through L1.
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
    DEVICE auto direct_read(int x, int y, int channel) const { return Values<F, 1>{bits(x, y, channel)}[0]; }

    DEVICE u32 bits(int x, int y, int channel) const {
        return load<typename F::Bits>(origin + (offset(x, y) + channel * (F::PLANES > 1 ? plane : F::SIZE)));
    }
};

// N pixels in row `dy` of the footprints, SIDE pixels a side, that lie next to each other from (x, y) on.
template <class F, int N, int SIDE> struct Segment : Pixels<F, N> {
    static constexpr int WORDS = N * F::PIXEL / 4;
    const Direct<F>& input;
    int x, y;

    DEVICE Segment(const Direct<F>& input, int x, int y, int dy)
        : input(input), x(x), y(min(y + dy, input.height - 1)) {}

    // Whether the segment lies inside its row, and its aligned words inside the input.
    DEVICE bool is_inside() const {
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

    // A footprint that would cross the left or right edge stops at it.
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

// Reads all segments under one branch, so that their loads overlap.
template <class... Segments> DEVICE void read_segments(Segments&... segments) {
    if ((segments.is_inside() & ...)) (segments.read_words(), ...);
    else (segments.read_singly(), ...);
}
