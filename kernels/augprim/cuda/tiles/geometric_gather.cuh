// The map of a kernel that reads at computed positions: rotation, remapping, and resize by few taps.
// A footprint is the square of pixels that one position reads: from global memory, or from a box in shared memory.

// N values that were loaded one by one, each into a word of its own.
template <class F, int N> struct Unpacked {
    static constexpr int BYTES = N * F::SIZE;
    u32 word[N];

    DEVICE auto operator[](int i) const {
        const u32 level = word[i] ^ (u8)F::ZEROS;
        if constexpr (F::IS_BYTE) return Level{(int)level, __int_as_float(level | __float_as_int(BIAS))};
        else return Values<F, 1>{{word[i]}}[0];
    }
    DEVICE void insert(int i, u32 bits) { word[i] = bits; }
};

template <class F, int SIDE, class Row> struct Footprint {
    Row rows[F::PLANES][SIDE];

    DEVICE auto at(int channel, int dx, int dy) const {
        return rows[channel / F::INTERLEAVE][dy][dx * F::INTERLEAVE + channel % F::INTERLEAVE];
    }
};

// The modes of gathering. `FastMode` has no branch, so the loads of several pixels overlap; where its aligned words
// would reach past an end of the input, it reads elsewhere and fails. The pixel is then done again in `SafeMode`.
// A map that has a fill value passes its condition for using the gathered pixels through `is_visible`.
struct SafeMode {
    static constexpr bool IS_GUESS = false;  // a guess that fails is not worth storing
    static constexpr bool LOADS_AHEAD = false, IS_FENCED = false;
    bool failed;
    DEVICE bool is_visible(bool condition) const { return condition; }
    DEVICE float shortcut(bool, float value, float) const { return value; }
    DEVICE float unless_nan(float quick, float careful) const { return quick == quick ? quick : careful; }
};
struct FastMode : SafeMode {
    DEVICE float unless_nan(float quick, float) { return failed |= quick != quick, quick; }
};
// Maps each pixel twice, first only to load its footprint. So all loads stand before the arithmetic, and overlap.
template <class Result> struct AheadMode : FastMode {
    static constexpr bool LOADS_AHEAD = true;
    bool is_loaded;
    Result loaded;
    DEVICE float unless_nan(float quick, float careful) {
        return is_loaded ? FastMode::unless_nan(quick, careful) : quick;
    }
};
// The assembler may still move loads down to their uses. It cannot move them past a branch that depends on them all.
template <class Result> struct FencedMode : AheadMode<Result> {
    static constexpr bool IS_FENCED = true;
    static constexpr u32 RARE = 0x9E3779B9;  // the digest at which the branch is taken, and `SafeMode` does the work

    DEVICE u32 digest() const {
        u32 bits = 0;
#pragma unroll
        for (const auto& plane : this->loaded.rows)
#pragma unroll
            for (const auto& row : plane)
#pragma unroll
                for (const u32 word : row.word) bits ^= word;
        return bits;
    }
};
// Takes the condition to be false, so that the compiler drops the gathers. It fails where that is wrong.
struct FillMode : SafeMode {
    static constexpr bool IS_GUESS = true;
    DEVICE bool is_visible(bool condition) { return failed |= condition, false; }
    DEVICE float shortcut(bool is_needed, float value, float known) const { return is_needed ? value : known; }
};

// Reads nothing, and notes the position.
struct ProbeMode : SafeMode {
    int2 corner;
};
// Reads from a box of the input that lies in shared memory, and fails outside it.
struct BoxMode : SafeMode {
    static constexpr bool IS_GUESS = true;
};

// An input from which footprints of SIDE x SIDE pixels are gathered: by aligned loads of CHUNK bytes, or with a
// CHUNK of 0 value by value.
template <class F, int SIDE, int CHUNK> struct Gathered {
    static constexpr bool BY_WORDS = CHUNK > 0;
    static constexpr int COUNT = SIDE * F::INTERLEAVE;
    using Row = Either<BY_WORDS, Values<F, COUNT>, Unpacked<F, COUNT>>;
    using Result = Footprint<F, SIDE, Row>;

    u64 origin, first_word;
    u32 pitch, plane, lead;  // `lead` bytes come before `first_word`
    int last;                // from that word, the last offset at which `FastMode` can read a footprint
    int right, bottom;       // a footprint's last column and row, which repeat where the input is smaller
    bool can_be_fast;

    DEVICE Gathered(const Tile& tile, int input) {
        const View view = tile.piece->views[input];
        origin = tile.origin(input), pitch = view.pitch, plane = view.plane;
        right = min(view.width, (i64)SIDE) - 1, bottom = min(view.height, SIDE) - 1;
        lead = BY_WORDS ? -origin & (CHUNK - 1) : 0;
        first_word = in_register(origin + lead);
        const int words = BY_WORDS ? (view.extent - lead) & -CHUNK : view.extent;
        last = words - (F::PLANES - 1) * plane - (SIDE - 1) * pitch - Row::BYTES;
        can_be_fast = view.width >= SIDE && view.height >= SIDE && last >= 0;
    }

    DEVICE auto footprint(int x, int y, FastMode& mode) const {
        u32 corner = y * pitch + (x * F::PIXEL - lead);
        if constexpr (BY_WORDS) {
            mode.failed |= corner > (u32)last;
            corner = min(corner, (u32)last);
        }
        Result result;
#pragma unroll
        for (int line = 0; line < F::PLANES * SIDE; ++line)
            result.rows[line / SIDE][line % SIDE] = row(corner, line / SIDE * plane + line % SIDE * pitch);
        return result;
    }

    DEVICE Result footprint(int x, int y, AheadMode<Result>& mode) const {
        if (!mode.is_loaded) mode.loaded = footprint(x, y, (FastMode&)mode);
        return mode.loaded;
    }

    DEVICE auto footprint(int x, int y, SafeMode&) const {
        Result result = {};
#pragma unroll
        for (int line = 0; line < F::PLANES * SIDE; ++line) {
            const u32 start = line / SIDE * plane + (y + min(line % SIDE, bottom)) * pitch + x * F::PIXEL;
#pragma unroll
            for (int i = 0; i < COUNT; ++i) {
                const u32 offset = start + min(i / F::INTERLEAVE, right) * F::PIXEL + i % F::INTERLEAVE * F::SIZE;
                result.rows[line / SIDE][line % SIDE].insert(i, load<typename F::Bits>(origin + offset));
            }
        }
        return result;
    }

private:
    DEVICE Row row(u32 corner, u32 line) const {
        Row result = {};
        if constexpr (CHUNK == 16) {
            constexpr int CHUNKS = (Row::BYTES + CHUNK - 1) / CHUNK;
            const u32 offset = corner + line, skip = offset & (CHUNK - F::SIZE);
            const u64 address = first_word + (offset & ~15);
            uint4 chunks[CHUNKS + 1] = {};
#pragma unroll
            for (int n = 0; n <= CHUNKS; ++n)
                if (n < CHUNKS || skip > CHUNKS * CHUNK - Row::BYTES) chunks[n] = load<uint4>(address + n * CHUNK);
#pragma unroll
            for (int w = 0; w < Row::WORDS; ++w) {
                const uint4 chunk = shifted_bytes<F::SIZE>(chunks[w / 4], chunks[w / 4 + 1], skip);
                result.word[w] = w & 2 ? (w % 2 ? chunk.w : chunk.z) : (w % 2 ? chunk.y : chunk.x);
            }
        } else if constexpr (BY_WORDS) {
            const u32 offset = corner + line;
            const u64 address = first_word + (offset & ~3);
            u32 word[Row::WORDS + 1];
#pragma unroll
            for (int w = 0; w < Row::WORDS; ++w) word[w] = load<u32>(address + 4 * w);
            // Where the last word is not needed, any value serves, and one that is at hand saves an instruction.
            const u32 skip = offset & (4 - F::SIZE);
            word[Row::WORDS] = skip > 4 * Row::WORDS - Row::BYTES ? load<u32>(address + 4 * Row::WORDS) : skip;
#pragma unroll
            for (int w = 0; w < Row::WORDS; ++w) result.word[w] = __funnelshift_r(word[w], word[w + 1], offset * 8);
        } else {
            const u64 address = in_register(first_word + line) + corner;
#pragma unroll
            for (int i = 0; i < COUNT; ++i) result.insert(i, load<typename F::Bits>(address + i * F::SIZE));
        }
        return result;
    }
};

// Planes of levels take so many loads for a pixel that L1 cannot keep up, as it serves one line in a cycle. So the box
// that a tile reads is fetched, if it fits. It is guessed from eight pixels of the tile's rim.
template <class F, int SIDE> struct Boxed : Gathered<F, SIDE, 0> {
    static_assert(F::IS_BYTE && F::INTERLEAVE == 1);
    using Gathered<F, SIDE, 0>::footprint;
    using Result = Footprint<F, SIDE, Unpacked<F, SIDE>>;

    Area area;
    int left, top, reach_x, reach_y;  // the range of the corners of the footprints that the box holds
    bool is_fetched;

    DEVICE Boxed(const Tile& tile, int input) : Gathered<F, SIDE, 0>(tile, input) {}

    template <class Out, class Map> DEVICE void fetch_box(const Tile& tile, int input, Map map) {
        constexpr int RIM = 8, SLACK = 1;
        const int corners = tile.piece->areas[SCRATCH].start;
        if (threadIdx.x < RIM) {
            const int cell = threadIdx.x + threadIdx.x / 4;  // of 3 x 3, but for the middle
            typename Out::Stored unused[Out::PLANES][Out::INTERLEAVE];
            ProbeMode mode = {};
            map(cell % 3 * (tile.width - 1) / 2, cell / 3 * (tile.height - 1) / 2, unused, mode);
            shared<int2>(corners + 8 * threadIdx.x) = mode.corner;
        }
        __syncthreads();
        int2 low = shared<int2>(corners), high = low;
#pragma unroll
        for (int i = 1; i < RIM; ++i) {
            const int2 corner = shared<int2>(corners + 8 * i);
            low = {min(low.x, corner.x), min(low.y, corner.y)}, high = {max(high.x, corner.x), max(high.y, corner.y)};
        }
        const View view = tile.piece->views[input];
        left = max(low.x - SLACK, 0), reach_x = min(high.x + SLACK, (int)view.width - SIDE) - left;
        top = max(low.y - SLACK, 0), reach_y = min(high.y + SLACK, view.height - SIDE) - top;
        is_fetched = this->can_be_fast && reach_x + SIDE <= tile.piece->capacity && reach_y + SIDE <= tile.piece->lines;
        if (is_fetched) area = fetch<F>(tile, input, left, top, reach_x + SIDE, reach_y + SIDE, 0, 0);
        await_fetches();
    }

    DEVICE Result footprint(int x, int y, ProbeMode& mode) const { return mode.corner = {x, y}, Result{}; }

    DEVICE Result footprint(int x, int y, BoxMode& mode) const {
        const u32 column = min((u32)(x - left), (u32)reach_x), row = min((u32)(y - top), (u32)reach_y);
        mode.failed |= column != x - left || row != y - top;
        const int corner = area.start + row * area.pitch + column;
        Result result;
#pragma unroll
        for (int line = 0; line < F::PLANES * SIDE; ++line) {
            const int from = corner + line / SIDE * area.plane + line % SIDE * area.pitch;
#pragma unroll
            for (int i = 0; i < SIDE; ++i) result.rows[line / SIDE][line % SIDE].insert(i, shared<u8>(from + i));
        }
        return result;
    }
};

// The tile in the output itself, for a map that stores floats without passing through shared memory.
struct Unstaged {
    u64 corner;
    i64 pitch, plane;
    int height;
};

template <class F, int N, int STEP>
DEVICE void write_column(Area area, int x, int y, const typename F::Stored (&channels)[F::CHANNELS][N]) {
    const int offset = area.start + y * area.pitch + x * F::PIXEL;
#pragma unroll
    for (int c = 0; c < F::CHANNELS; ++c)
        write_strided<F>(offset + c * (F::PLANES > 1 ? area.plane : F::SIZE), STEP * area.pitch, channels[c]);
}

template <class F, int N, int STEP>
DEVICE void write_column(Unstaged area, int x, int y, const typename F::Stored (&channels)[F::CHANNELS][N]) {
    static_assert(F::SIZE == 4);
    u64 pixel = area.corner + y * area.pitch + x * F::PIXEL;
#pragma unroll
    for (int k = 0; k < N; ++k, pixel += STEP * area.pitch) {
#pragma unroll
        for (int c = 0; c < F::CHANNELS; ++c) {
            // Were the value made under the condition, its loads would be too, and would wait for those before them.
            const u32 bits = in_register((u32)__float_as_int(channels[c][k]));
            if (y + k * STEP < area.height) store(pixel + c * (F::PLANES > 1 ? area.plane : F::SIZE), bits);
        }
    }
}

// Maps N pixels, STEP rows apart. Returns whether this mode could do them.
template <class F, int N, int STEP, class Mode, class Target, class Map>
DEVICE bool map_column(Target area, int x, int y, Map map) {
    Mode mode = {};
    typename F::Stored channels[F::CHANNELS][N], pixel[F::PLANES][F::INTERLEAVE];
    Mode ahead[N] = {};
    if constexpr (Mode::LOADS_AHEAD) {
#pragma unroll
        for (int k = 0; k < N; ++k) map(x, y + k * STEP, pixel, ahead[k]), mode.failed |= ahead[k].failed;
        mode.is_loaded = true;
    }
    if constexpr (Mode::IS_FENCED) {
        u32 digest = 0;
#pragma unroll
        for (int k = 0; k < N; ++k) digest ^= ahead[k].digest();
        if (mode.failed | (digest == Mode::RARE)) return false;
    }
#pragma unroll
    for (int k = 0; k < N; ++k) {
        if constexpr (Mode::LOADS_AHEAD) mode.loaded = ahead[k].loaded;
        map(x, y + k * STEP, pixel, mode);
#pragma unroll
        for (int c = 0; c < F::CHANNELS; ++c) channels[c][k] = pixel[c / F::INTERLEAVE][c % F::INTERLEAVE];
    }
    if constexpr (Mode::IS_GUESS) {
        if (mode.failed) return false;
        // Else the next mode shares these addresses, and holds them in registers that its loads need.
        x = in_register(x), y = in_register(y), area.pitch = in_register(area.pitch);
    }
    write_column<F, N, STEP>(area, x, y, channels);
    return !mode.failed;
}

// Maps them in the first mode that can. `map(x, y, out, mode)` gives one pixel.
// `Mode` is tried if `can_be_fast`. With HAS_FILL, `FillMode` comes before it, for pixels that are all filled.
template <class F, int N, int STEP, bool HAS_FILL, class Mode, class Target, class Map>
DEVICE void map_in_some_mode(Target area, int x, int y, bool can_be_fast, Map map) {
    if constexpr (HAS_FILL)
        if (map_column<F, N, STEP, FillMode>(area, x, y, map)) return;
    if (can_be_fast && map_column<F, N, STEP, Mode>(area, x, y, map)) return;
#pragma unroll 1
    for (int k = 0; k < N; ++k) map_column<F, 1, STEP, SafeMode>(area, x, y + k * STEP, map);
}

// A warp takes a patch that is WIDTH pixels wide, since a compact one reads few cache lines however the map turns it,
// and POINTS such patches below each other at a time.
template <class F, int WIDTH, int POINTS, bool HAS_FILL, class Mode, class Map>
DEVICE void map_points(const Tile& tile, bool can_be_fast, Map map) {
    constexpr int HEIGHT = 32 / WIDTH;
    const Area area = tile.piece->areas[TARGET];
    Loop2D patch(groups_of(WIDTH, tile.width), groups_of(HEIGHT * POINTS, tile.height), threadIdx.x / 32, THREADS / 32);
#pragma unroll 1
    while (patch.next()) {
        const int x = patch.column * WIDTH + threadIdx.x % WIDTH;
        const int y = patch.row * HEIGHT * POINTS + threadIdx.x % 32 / WIDTH;
        if (x < tile.width) map_in_some_mode<F, POINTS, HEIGHT, HAS_FILL, Mode>(area, x, y, can_be_fast, map);
    }
    __syncthreads();
}
