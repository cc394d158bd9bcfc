// A block makes a small box of voxels, and a warp 8 x 2 x 2 of them. Under any rotation their taps then lie in few
// cache lines, which a row of 32 voxels would not. Reads go through L1. A warp writes floats in whole sectors.
// volume_gather.py fills in the structs.

struct View {
    i64 offset, pitch, slice_pitch, plane;
    int width, height, depth, left, top, front;
};

struct Piece {
    i64 end_block;
    u32 first_block, across, down;
    int sample;
    View views[INPUTS + 1];
};
constexpr int TARGET = INPUTS;

struct Arguments {
    const Piece* pieces;
    const u32* spilled;  // where the parameters are if `packed_params` cannot hold them
    u64 bases[INPUTS + 1];
    int piece_count, sample_count;
    u32 packed_params[INLINE_PARAMS];
};

// Reads cubes of voxels. Along an axis of one voxel, a cube's second layer is its first again.
template <int PIXEL> struct Input {
    u64 origin, plane;
    u32 pitch, slice_pitch, right, down, back;

    DEVICE Input(u64 base, const View& view)
        : origin(base + view.offset), plane(view.plane), pitch(view.pitch), slice_pitch(view.slice_pitch),
          right(view.width > 1 ? PIXEL : 0), down(view.height > 1 ? pitch : 0),
          back(view.depth > 1 ? slice_pitch : 0) {}

    template <class Word> DEVICE Word at(int channel_plane, int word, u32 x, u32 y, u32 z, int dx, int dy, int dz) const {
        const u32 offset = z * slice_pitch + y * pitch + x * PIXEL + (dx * right + dy * down + dz * back);
        return load<Word>(origin + channel_plane * plane + offset + word * sizeof(Word));
    }
};

struct Mode {
    DEVICE float unless_nan(float quick, float careful) const { return quick == quick ? quick : careful; }
};

// A thread's voxels: (x, y, z), and every second slice behind it up to `end`.
struct Walk {
    int x, y, z, end;

    DEVICE Walk(const Piece& piece) {
        const View& view = piece.views[TARGET];
        const u32 block = blockIdx.x - piece.first_block, row = block / piece.across, slab = row / piece.down;
        const int t = threadIdx.x;
        x = (block - row * piece.across) * BOX_WIDTH + (t & 7) + (t >> 5 & 1) * 8;
        y = (row - slab * piece.down) * BOX_HEIGHT + (t >> 3 & 1) + (t >> 6) * 2;
        z = slab * BOX_DEPTH + (t >> 4 & 1);
        end = x < view.width && y < view.height ? min((int)(slab + 1) * BOX_DEPTH, view.depth) : 0;
    }
};
static_assert(BOX_WIDTH == 16 && THREADS == BOX_WIDTH * BOX_HEIGHT * 2);
