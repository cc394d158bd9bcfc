// The FFTs of a range of frames, in place. compiler/kinds/fft.py has the method and the tables.

DEVICE Complex times(Complex a, Complex b) {
    return {__fmaf_rn(a.re, b.re, -(a.im * b.im)), __fmaf_rn(a.im, b.re, a.re * b.im)};
}

// The frames' values of one point lie side by side. PITCH is odd, so a walk along a frame meets every bank too.
struct Frames {
    const Arguments& arguments;
    const FrameRange range;

    DEVICE Complex& point(int index, int frame) const {
        if constexpr (IN_SHARED) return shared<Complex>(8 * (index * PITCH + frame));
        else return ((Complex*)arguments.scratch)[(i64)blockIdx.x * SIZE + index];
    }

    DEVICE Complex factor(int offset) const {
        const uint2 bits = constant<uint2>(arguments, TABLES + offset);
        return {__int_as_float(bits.x), __int_as_float(bits.y)};
    }

    DEVICE float value_at(i64 at, bool reflect) const {
        if ((u64)at >= (u64)range.source_width) {
            if (!reflect) return 0;
            const i64 period = max(2 * range.source_width - 2, 1ll), phase = max(at, -at) % period;
            at = min(phase, period - phase);
        }
        return load<float>(arguments.source + range.source + 4 * at);
    }

    // Loads the frames and applies the window. Frames beyond the range are zero.
    DEVICE void weigh() const {
        const i64 step = constant<i64>(arguments, 8), first = constant<i64>(arguments, 0) + range.first * step;
        const int length = constant<i64>(arguments, 16);
        const bool reflect = constant<i64>(arguments, 24);
#pragma unroll 4
        for (u32 item = threadIdx.x; item < SIZE * FRAMES; item += THREADS) {
            const int index = item % SIZE, frame = item / SIZE, j = PACKED ? 2 * index : index;
            Complex weighed = {0, 0};
            if (j < length && frame < range.count) {
                const i64 at = first + frame * step + j;
                const float re = value_at(at, reflect);
                const float im = !PACKED ? re : j + 1 < length ? value_at(at + 1, reflect) : 0.0f;
                const Complex weight = factor(WEIGHTS + 8 * index);
                weighed = {re * weight.re, im * weight.im};
            }
            point(index, frame) = weighed;
        }
        __syncthreads();
    }

    template <int RADIX, int SPAN, bool BACKWARDS> DEVICE void pass() const {
        constexpr int APART = SPAN / RADIX;
        for (u32 item = threadIdx.x; item < SIZE / RADIX * FRAMES; item += THREADS) {
            const int frame = item % FRAMES, j = item / FRAMES % APART, first = item / FRAMES / APART * SPAN + j;
            Complex points[RADIX];
#pragma unroll
            for (int q = 0; q < RADIX; ++q) points[q] = point(first + q * APART, frame);
            if constexpr (!BACKWARDS) butterfly(points);
            if constexpr (APART > 1) {
#pragma unroll
                for (int q = 1; q < RADIX; ++q) points[q] = times(points[q], factor(TURNS + 8 * (SIZE / SPAN) * q * j));
            }
            if constexpr (BACKWARDS) butterfly(points);
#pragma unroll
            for (int q = 0; q < RADIX; ++q) point(first + q * APART, frame) = points[q];
        }
        __syncthreads();
    }

    DEVICE void filter() const {
        for (u32 item = threadIdx.x; item < SIZE * FRAMES; item += THREADS) {
            Complex& own = point(item / FRAMES, item % FRAMES);
            own = times(own, factor(8 * (item / FRAMES)));
        }
        __syncthreads();
    }

    DEVICE void keep(int bin, int frame, Complex value) const {
        const float power = __fmaf_rn(value.re, value.re, value.im * value.im);
        const i64 k = range.first + frame, x = TRANSPOSED ? bin : k, y = TRANSPOSED ? k : bin;
        store(arguments.target + range.target + y * range.target_pitch + 4 * x, SQUARED ? power : sqrtf(power));
    }

    // Neighbouring threads write neighbouring values.
    DEVICE void write() const {
        for (u32 item = threadIdx.x; item < RESULTS * FRAMES; item += THREADS) {
            const int k = TRANSPOSED ? item % RESULTS : item / FRAMES;
            const int frame = TRANSPOSED ? item / RESULTS : item % FRAMES;
            if (frame >= range.count) continue;
            if constexpr (PACKED) {
                const uint2 places = constant<uint2>(arguments, TABLES + 16 * k);
                const Complex a = point(places.x, frame), b = point(places.y, frame);
                const Complex even = {a.re + b.re, a.im - b.im};
                const Complex odd = times({a.im + b.im, b.re - a.re}, factor(16 * k + 8));
                keep(k, frame, {even.re + odd.re, even.im + odd.im});
                keep(SIZE - k, frame, {even.re - odd.re, even.im - odd.im});
            } else {
                keep(k, frame, point(k ? SIZE - k : 0, frame));
            }
        }
        __syncthreads();
    }
};
