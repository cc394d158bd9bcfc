// Finds where sound begins and ends; a block takes a span. compiler/kinds/silence.py has the method, and silence.py
// beside this file fills in the structs.

struct Clip {
    i64 first_block, end_block, source, target, frames, window, divisor, span, sample;
};

struct Arguments {
    const Clip* clips;
    const float* spilled;  // the parameters, if each sample has its own
    i64 count, samples;
    u64 source, target, slots;
    float parameters[2];
};

// A span's slot: the sum of its squares, that of the end which a middle takes, and its largest window.
enum Field { WHOLE, END, PEAK, FIELDS };

// Shared memory has the head and the tail, with a gap after each thread's run, then two turns of both scans.
constexpr int STAGE_BYTES = 4 * (RUN + 1) * THREADS, SCANS = 2 * STAGE_BYTES;

DEVICE u64 slot(const Arguments& arguments, const Clip& clip, i64 span, Field field) {
    return arguments.slots + 8 * (FIELDS * (clip.first_block + span) + field);
}

DEVICE double square(float value) { return (double)value * (double)value; }
DEVICE double larger(double a, double b) { return a > b ? a : b; }  // a NaN in `a` gives `b`

// Every thread gets the sum, or else the largest, of all the threads' values.
template <bool SUM> DEVICE double of_all_threads(double value) {
#pragma unroll
    for (int distance = 16; distance; distance /= 2) {
        const double other = __shfl_xor_sync(~0u, value, distance);
        value = SUM ? value + other : larger(value, other);
    }
    __syncthreads();
    if (threadIdx.x % 32 == 0) shared<double>(SCANS + 8 * (threadIdx.x / 32)) = value;
    __syncthreads();
    value = shared<double>(SCANS);
#pragma unroll
    for (int warp = 1; warp < THREADS / 32; ++warp) {
        const double other = shared<double>(SCANS + 8 * warp);
        value = SUM ? value + other : larger(value, other);
    }
    return value;
}

// Gives 0 before the clip, and NaN after it, so that no window past its end counts.
DEVICE float frame_at(const Arguments& arguments, const Clip& clip, i64 frame) {
    if ((u64)frame < (u64)clip.frames) return load<float>(arguments.source + clip.source + 4 * frame);
    return frame < 0 ? 0.0f : __int_as_float(0x7FC00000);
}

DEVICE double middle_of(const Arguments& arguments, const Clip& clip, i64 span) {
    if (clip.window <= clip.span) return 0;
    const i64 partial = span - clip.window / (RUN * THREADS);
    double total = 0;
    for (i64 earlier = max(partial, (i64)0) + threadIdx.x; earlier < span; earlier += THREADS)
        total += load<double>(slot(arguments, clip, earlier, earlier == partial ? END : WHOLE));
    return of_all_threads<true>(total);
}

DEVICE double& scanned(int turn, int direction, int thread) {
    return shared<double>(SCANS + 8 * ((2 * turn + direction) * THREADS + thread));
}

// Sums the windows that end at this thread's run of frames. Those past the span are 0.
DEVICE void windows(const Arguments& arguments, const Clip& clip, i64 span, double (&sums)[RUN]) {
    const int thread = threadIdx.x, segment = (int)min(clip.window, clip.span);
    const double middle = middle_of(arguments, clip, span);
#pragma unroll
    for (int k = 0; k < RUN; ++k) {
        const int place = k * THREADS + thread, at = 4 * (place + place / RUN);
        shared<float>(at) = frame_at(arguments, clip, span * clip.span + place);
        shared<float>(STAGE_BYTES + at) = frame_at(arguments, clip, span * clip.span + place - clip.window);
    }
    __syncthreads();

    // Bit k says that place k of the run starts a segment; the run after this one has bit RUN.
    const int offset = RUN * thread % segment, own = 4 * (RUN + 1) * thread;
    u32 starts = 0;
    for (int k = offset ? segment - offset : 0; k <= RUN; k += segment) starts |= 1u << k;
    float heads[RUN], tails[RUN];
    double head = 0, tail = 0;
#pragma unroll
    for (int k = 0; k < RUN; ++k) {
        const int back = RUN - 1 - k;
        heads[k] = shared<float>(own + 4 * k), tails[back] = shared<float>(STAGE_BYTES + own + 4 * back);
        head = (starts >> k & 1 ? 0.0 : head) + square(heads[k]);
        tail = (starts >> back & 2 ? 0.0 : tail) + square(tails[back]);
    }

    // How many threads before this one share its last segment, and how many after it its first.
    const int before = (offset + RUN - 1) % segment / RUN;
    const int after = min((segment - 1 - offset) / RUN, THREADS - 1 - thread);
    int turn = 0;
    for (int distance = 1;; distance *= 2, turn ^= 1) {
        scanned(turn, 0, thread) = head, scanned(turn, 1, thread) = tail;
        __syncthreads();
        if (distance == THREADS) break;
        if (distance <= before) head += scanned(turn, 0, thread - distance);
        if (distance <= after) tail += scanned(turn, 1, thread + distance);
    }
    head = scanned(turn, 0, max(thread - 1, 0)), tail = scanned(turn, 1, min(thread + 1, THREADS - 1));

#pragma unroll
    for (int k = RUN - 1; k >= 0; --k) {
        if (starts >> k & 2) tail = 0;
        sums[k] = tail + middle;
        tail += square(tails[k]);
    }
#pragma unroll
    for (int k = 0; k < RUN; ++k) {
        head = (starts >> k & 1 ? 0.0 : head) + square(heads[k]);
        sums[k] = RUN * thread + k < clip.span ? sums[k] + head : 0.0;
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) sums(const Arguments arguments) {
    const Clip clip = clip_of_block(arguments.clips, arguments.count);
    if (clip.window <= clip.span) return;
    const i64 span = blockIdx.x - clip.first_block;
    const int cut = RUN * THREADS - (int)(clip.window % (RUN * THREADS));
    double whole = 0, end = 0;
#pragma unroll
    for (int k = 0; k < RUN; ++k) {
        const int place = k * THREADS + threadIdx.x;
        const double energy = square(frame_at(arguments, clip, span * clip.span + place));
        whole += energy, end += place < cut ? 0.0 : energy;
    }
    whole = of_all_threads<true>(whole), end = of_all_threads<true>(end);
    if (threadIdx.x) return;
    store(slot(arguments, clip, span, WHOLE), whole);
    store(slot(arguments, clip, span, END), end);
}

extern "C" __global__ void __launch_bounds__(THREADS) peaks(const Arguments arguments) {
    const Clip clip = clip_of_block(arguments.clips, arguments.count);
    const i64 span = blockIdx.x - clip.first_block;
    double found[RUN], peak = 0;
    windows(arguments, clip, span, found);
#pragma unroll
    for (int k = 0; k < RUN; ++k) peak = larger(found[k], peak);
    peak = of_all_threads<false>(peak);
    if (threadIdx.x == 0) store(slot(arguments, clip, span, PEAK), peak);
}

// `outermost` finds the last frame whose window reaches the threshold, or with a `sign` of -1 the first; else NOWHERE.
constexpr i64 NOWHERE = -(1ll << 40);

DEVICE i64 outermost(const Arguments& arguments, const Clip& clip, double threshold, int sign) {
    i64 best = NOWHERE;
    for (i64 span = threadIdx.x; span < clip.end_block - clip.first_block; span += THREADS)
        if (load<double>(slot(arguments, clip, span, PEAK)) >= threshold) best = max(best, sign * span);
    best = (i64)of_all_threads<false>((double)best);
    if (best == NOWHERE) return NOWHERE;
    const i64 span = sign * best;
    double found[RUN];
    windows(arguments, clip, span, found);
    best = NOWHERE;
#pragma unroll
    for (int k = 0; k < RUN; ++k)
        if (found[k] >= threshold) best = max(best, sign * (span * clip.span + RUN * (int)threadIdx.x + k));
    return sign * (i64)of_all_threads<false>((double)best);
}

extern "C" __global__ void __launch_bounds__(THREADS) finish(const Arguments arguments) {
    const Clip clip = arguments.clips[blockIdx.x];
    float ratio = arguments.parameters[0], reference = arguments.parameters[1];
    if (arguments.samples > 1) {
        ratio = __ldg(arguments.spilled + clip.sample);
        reference = __ldg(arguments.spilled + arguments.samples + clip.sample);
    }
    double level = square(reference) * (double)clip.divisor;
    if (reference == 0) {
        for (i64 span = threadIdx.x; span < clip.end_block - clip.first_block; span += THREADS)
            level = larger(load<double>(slot(arguments, clip, span, PEAK)), level);
        level = of_all_threads<false>(level);
    }
    // Only silence is below the square of the least float32.
    const double threshold = larger(square(ratio) * level, 0x1p-298);
    const i64 first = outermost(arguments, clip, threshold, -1), last = outermost(arguments, clip, threshold, 1);
    if (threadIdx.x) return;
    const i64 begin = max(first - clip.window + 1, (i64)0);
    store(arguments.target + clip.target, (int)begin);
    store(arguments.target + clip.target + 4, last == NOWHERE ? 0 : (int)(last - begin + 1));
}
