// A few frames of one piece. Offsets and pitches count bytes.
struct Strip {
    i64 source, source_pitch, source_width, target, target_pitch, target_height, first, count;
};

struct Arguments {
    const Strip* strips;
    u64 constants, source, target, scratch;
    i64 strip_count, blocks;
};

template <class T> DEVICE T constant(const Arguments& arguments, i64 offset) {
    return __ldg((const T*)(arguments.constants + offset));
}
