// A few frames of one piece, for spectra and filter banks. Offsets and pitches count bytes.
struct FrameRange {
    i64 source, source_pitch, source_width, target, target_pitch, target_height, first, count;
};

struct Arguments {
    const FrameRange* ranges;
    u64 constants, source, target, scratch;
    i64 range_count, blocks;
};

template <class T> DEVICE T constant(const Arguments& arguments, i64 offset) {
    return __ldg((const T*)(arguments.constants + offset));
}
