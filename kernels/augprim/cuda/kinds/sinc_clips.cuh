// What both ways of resampling are given. The structs are filled in by sinc_resampling.py.

struct Clip {
    i64 first_block, end_block, source, target, frames, channels, values;
    i64 team_bits;  // 2^team_bits threads share an output value
    double step;
};

struct Arguments {
    const Clip* clips;
    const float* table;
    i64 count, rounds;
    u64 source, target;
};
